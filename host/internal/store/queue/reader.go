package queue

import (
	"math"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Reader is a store's function that loads an agent's queue. It implements the methods of
// store.Deliveries that need nothing but the queue.
type Reader func(agentID string) (*Queue, error)

func (load Reader) Queue(agentID string, now time.Time) (store.Queue, error) {
	q, err := load(agentID)
	if err != nil {
		return store.Queue{}, err
	}
	summary := store.Queue{Live: q.length, InTurn: q.inTurn, MaxBytes: q.maxBytes}
	for priority, level := range q.levels {
		summary.ByPriority[priority] = int64(len(level))
	}
	firstToExpire := q.minLiveThrough
	if firstToExpire < now.Unix() {
		// Some items may be overdue. Count them, and tighten the queue's bound on the way.
		firstToExpire = math.MaxInt64
		q.minLiveThrough = math.MaxInt64
		for item := range q.All() {
			if item.InTurn() {
				continue // SetTurn loosens the bound again when the turn stops
			}
			q.minLiveThrough = min(q.minLiveThrough, item.LiveThrough)
			if item.isLive(now) {
				firstToExpire = min(firstToExpire, item.LiveThrough)
				continue
			}
			summary.HasOverdue = true
			summary.Live--
			summary.ByPriority[item.Priority]--
		}
	}
	if summary.Size() > 0 {
		summary.NextExpiry = time.Unix(firstToExpire+1, 0)
	}
	return summary, nil
}

func (load Reader) Oversized(query store.PendingQuery) (refs []store.Ref, err error) {
	q, err := load(query.AgentID)
	if err != nil {
		return nil, err
	}
	for item := range q.All() {
		if item.isOversized(&query) && item.matches(&query) {
			refs = append(refs, item.Ref)
		}
	}
	return refs, nil
}

func (load Reader) Overdue(agentID string, now time.Time) (overdue []store.Overdue, err error) {
	q, err := load(agentID)
	if err != nil {
		return nil, err
	}
	for item := range q.All() {
		if item.isLive(now) {
			continue
		}
		overdue = append(overdue, store.Overdue{
			Ref:             item.Ref,
			SentAt:          time.Unix(item.LiveThrough-item.TTLSeconds, 0),
			DefaultTTL:      item.DefaultTTL,
			NotifyOnFailure: item.NotifyOnFailure,
			Overflowed:      item.Overflowed,
		})
	}
	return overdue, nil
}

func (load Reader) NextToEvict(agentID string, now time.Time) (*store.Ref, error) {
	q, err := load(agentID)
	if err != nil {
		return nil, err
	}
	for _, level := range q.levels {
		for _, item := range level {
			if item.State == store.Queued && item.isLive(now) {
				return new(item.Ref), nil
			}
		}
	}
	return nil, nil
}

func (load Reader) NextRetry(agentID string, now time.Time) (time.Time, error) {
	q, err := load(agentID)
	if err != nil || q.maxRetryAtMs <= now.UnixMilli() {
		return time.Time{}, err
	}
	soonest := q.maxRetryAtMs
	for item := range q.All() {
		if item.RetryAtMs > now.UnixMilli() {
			soonest = min(soonest, item.RetryAtMs)
		}
	}
	return time.UnixMilli(soonest), nil
}

func (load Reader) Waking(agentID string, now time.Time) (due []*store.QueueItem, next time.Time, err error) {
	q, err := load(agentID)
	if err != nil || q.minWakeAtMs == 0 {
		return nil, next, err
	}
	if q.minWakeAtMs > now.UnixMilli() {
		return nil, time.UnixMilli(q.minWakeAtMs), nil
	}
	q.minWakeAtMs = 0
	for item := range q.All() {
		if !item.Waiting() {
			continue
		}
		q.noteWait(item) // also for one that is due, since the transaction that wakes it may be undone
		if at := time.UnixMilli(item.Turn.WakeAtMs); !at.After(now) {
			due = append(due, &item.QueueItem)
		} else if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return due, next, nil
}
