// Package queue holds an agent's pending deliveries in memory, where a store can
// count and order them without a query.
package queue

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Queue is one agent's pending deliveries. It is not safe for concurrent use.
type Queue struct {
	// levels holds the items of each priority, in order of sequence number.
	levels [abi.Interrupt + 1][]*Item
	length int64
	// inTurn counts the items that are in a turn, and bySender counts the items of each sender.
	inTurn   int64
	bySender map[string]int64
	// lines holds the items of each conversation, in order of sequence number. It is nil until it is first needed.
	lines map[store.Conversation][]*store.QueueItem

	// These are bounds over all items. They are not tightened when an item leaves.
	maxBytes       int64
	minLiveThrough int64
	maxRetryAtMs   int64
	// minWakeAtMs is 0 if no turn waits.
	minWakeAtMs int64
}

// Item is a pending delivery.
type Item struct {
	store.QueueItem
	// LiveThrough is the last whole second, in Unix time, in which the delivery is live.
	LiveThrough     int64
	TTLSeconds      int64
	NotifyOnFailure bool
	DefaultTTL      bool
	Overflowed      bool
	// Row is the whole delivery, if the store has it in memory.
	Row *store.Delivery
}

// NewItem returns the item for a delivery that is being inserted.
func NewItem(row *store.Delivery) *Item {
	return &Item{
		QueueItem: store.QueueItem{
			Ref:       row.Ref,
			Placement: store.Placement{SenderID: row.From.AgentID, Routing: row.Routing},
			Sequence:  row.Sequence,
			ReplyTo:   row.ReplyTo,
		},
		LiveThrough:     row.SentAt.Unix() + row.TTLSeconds,
		TTLSeconds:      row.TTLSeconds,
		NotifyOnFailure: row.NotifyOnFailure,
		DefaultTTL:      row.DefaultTTL,
		Overflowed:      row.Overflowed,
		Row:             row,
	}
}

// Delivery returns a copy of the item's row, with the item's current state, attempts, turn and TTL.
func (item *Item) Delivery(row *store.Delivery) *store.Delivery {
	d := new(*row)
	d.State = item.State
	d.Attempts = item.Attempts
	d.Turn = item.Turn
	d.TTLSeconds = item.TTLSeconds
	return d
}

// RowBytes estimates the memory that Row takes.
func (item *Item) RowBytes() int64 {
	if item.Row == nil {
		return 0
	}
	const overhead = 512
	size := overhead
	for _, tag := range item.Row.RelevanceTags {
		size += len(tag)
	}
	for _, reference := range item.Row.SourceReferences {
		size += len(reference)
	}
	return item.Bytes + int64(size)
}

func (item *Item) isLive(now time.Time) bool { return item.LiveThrough >= now.Unix() || item.InTurn() }

// matches reports whether the item passes every filter of the query except MaxBytes.
func (item *Item) matches(query *store.PendingQuery) bool {
	switch {
	case !item.isLive(query.Now), item.Waiting():
		return false
	case query.ReplyTo != "" && item.ReplyTo != query.ReplyTo:
		return false
	case query.Only != nil && !query.Only(&item.QueueItem):
		return false
	case query.Due && item.RetryAtMs > query.Now.UnixMilli():
		return false
	}
	return item.Priority >= query.MinPriority || (query.OrReplies && item.ReplyTo != "")
}

// isOversized reports whether the query's MaxBytes leaves the item out.
func (item *Item) isOversized(query *store.PendingQuery) bool {
	return query.MaxBytes > 0 && item.Bytes > query.MaxBytes && item.Priority < abi.Interrupt
}

func bySequence(a, b *Item) int { return inOrderSent(&a.QueueItem, &b.QueueItem) }

func inOrderSent(a, b *store.QueueItem) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Position, b.Position))
}

// Of returns a queue of the items, which may be in any order.
func Of(items []Item) *Queue {
	q := &Queue{minLiveThrough: math.MaxInt64}
	slices.SortFunc(items, func(a, b Item) int { return bySequence(&a, &b) })
	for _, item := range items {
		q.Add(&item)
	}
	return q
}

// Add inserts an item at its place in the order.
func (q *Queue) Add(item *Item) {
	level := q.levels[item.Priority]
	i, _ := slices.BinarySearchFunc(level, item, bySequence)
	q.levels[item.Priority] = slices.Insert(level, i, item)
	q.length++
	q.index(item)
	q.maxBytes = max(q.maxBytes, item.Bytes)
	q.minLiveThrough = min(q.minLiveThrough, item.LiveThrough)
	q.maxRetryAtMs = max(q.maxRetryAtMs, item.RetryAtMs)
}

// Remove removes an item, which must be in the queue.
func (q *Queue) Remove(item *Item) {
	level := q.levels[item.Priority]
	if i := slices.Index(level, item); i == 0 {
		// This is the usual case, and it need not move the other items.
		level[0] = nil
		q.levels[item.Priority] = level[1:]
	} else {
		q.levels[item.Priority] = slices.Delete(level, i, i+1)
	}
	q.length--
	q.unindex(item)
	if q.length == 0 {
		*q = Queue{minLiveThrough: math.MaxInt64}
	}
}

// SetRetry sets an item's count of failures, and the time at which its retry is due.
func (q *Queue) SetRetry(item *Item, attempts int, retryAtMs int64) {
	item.Attempts = attempts
	item.RetryAtMs = retryAtMs
	q.maxRetryAtMs = max(q.maxRetryAtMs, retryAtMs)
}

// SetTTL changes how long an item lives.
func (q *Queue) SetTTL(item *Item, ttlSeconds int64) {
	item.LiveThrough += ttlSeconds - item.TTLSeconds
	item.TTLSeconds = ttlSeconds
	q.minLiveThrough = min(q.minLiveThrough, item.LiveThrough)
}

// All yields the items by priority, the highest first, and then by sequence number.
func (q *Queue) All() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for _, level := range slices.Backward(q.levels[:]) {
			for _, item := range level {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// Select yields the items that store.Deliveries.Pending visits for a query.
func (q *Queue) Select(query store.PendingQuery) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		items := q.All()
		if query.NewestFirst {
			items = slices.Values(slices.SortedFunc(items, func(a, b *Item) int { return bySequence(b, a) }))
		}
		count := 0
		for item := range items {
			if item.Priority < query.MinPriority && !query.OrReplies && !query.NewestFirst {
				return // the rest have a lower priority still
			}
			if !item.matches(&query) || item.isOversized(&query) {
				continue
			}
			count++
			if !yield(item) || count == query.Limit {
				return
			}
		}
	}
}
