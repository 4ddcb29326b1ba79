package queue

import (
	"math"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Reader loads an agent's queue, or an empty one with an error. Its methods
// are those of a store.Tx that need nothing else.
type Reader func(agentID string) (*Queue, error)

func (load Reader) Queue(agentID string, now time.Time) (store.Queue, error) {
	q, err := load(agentID)
	summary, next := store.Queue{Live: q.length, MaxBytes: q.maxBytes}, q.liveThrough
	for priority, level := range q.levels {
		summary.ByPriority[priority] = int64(len(level))
	}
	if next < now.Unix() {
		next, q.liveThrough = math.MaxInt64, math.MaxInt64
		for e := range q.All() {
			if q.liveThrough = min(q.liveThrough, e.LiveThrough); e.LiveThrough < now.Unix() {
				summary.Live, summary.HasOverdue = summary.Live-1, true
				summary.ByPriority[e.Priority]--
			} else {
				next = min(next, e.LiveThrough)
			}
		}
	}
	if summary.Live > 0 {
		summary.NextExpiry = time.Unix(next+1, 0)
	}
	return summary, err
}

func (load Reader) Larger(query store.PendingQuery) (refs []store.Ref, err error) {
	q, err := load(query.AgentID)
	for e := range q.All() {
		if e.larger(&query) && e.matches(&query) {
			refs = append(refs, e.Ref)
		}
	}
	return refs, err
}

func (load Reader) Lapsed(agentID string, now time.Time) (lapsed []store.Overdue, err error) {
	q, err := load(agentID)
	for e := range q.All() {
		if e.LiveThrough < now.Unix() {
			sentAt := time.Unix(e.LiveThrough-e.TTLSeconds, 0)
			lapsed = append(lapsed, store.Overdue{Ref: e.Ref, SentAt: sentAt, DefaultTTL: e.DefaultTTL, NotifyOnFailure: e.NotifyOnFailure, Overflowed: e.Overflowed})
		}
	}
	return lapsed, err
}

func (load Reader) Weakest(agentID string, now time.Time) (*store.Ref, error) {
	q, err := load(agentID)
	for _, level := range q.levels {
		for _, e := range level {
			if e.State == store.Queued && e.LiveThrough >= now.Unix() {
				return new(e.Ref), err
			}
		}
	}
	return nil, err
}

func (load Reader) NextRetry(agentID string, now time.Time) (next time.Time, err error) {
	q, err := load(agentID)
	if q.maxHeldMs <= now.UnixMilli() {
		return next, err
	}
	soonest := q.maxHeldMs
	for e := range q.All() {
		if e.HeldMs > now.UnixMilli() {
			soonest = min(soonest, e.HeldMs)
		}
	}
	return time.UnixMilli(soonest), err
}
