// Package queue is an agent's pending deliveries in memory, where a store can
// count and order them without a query.
package queue

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Queue is not safe for concurrent use.
type Queue struct {
	// levels holds each priority in order of sequence.
	levels [abi.Interrupt + 1][]*Item
	length int64
	// These are bounds, which get loose as entries leave.
	maxBytes    int64
	liveThrough int64
	maxHeldMs   int64
}

// Item is a pending delivery.
type Item struct {
	store.Ref
	Sequence int64
	// LiveThrough is the last whole second in which it is live.
	LiveThrough     int64
	TTLSeconds      int64
	ReplyTo         string
	NotifyOnFailure bool
	DefaultTTL      bool
	Overflowed      bool
	Attempts        int
	// HeldMs is when its retry is due, or 0 if it has no row in macp_host_retries.
	HeldMs int64
	// Row is the whole delivery, if the store has it at hand.
	Row *store.Delivery
}

// NewEntry is for a delivery that is being stored.
func NewEntry(row *store.Delivery) *Item {
	return &Item{
		Ref: row.Ref, Sequence: row.Sequence, LiveThrough: row.SentAt.Unix() + row.TTLSeconds, TTLSeconds: row.TTLSeconds,
		ReplyTo: row.ReplyTo, NotifyOnFailure: row.NotifyOnFailure, DefaultTTL: row.DefaultTTL, Overflowed: row.Overflowed, Row: row,
	}
}

// Delivery returns a copy of the entry's row, brought up to date.
func (e *Item) Delivery(row *store.Delivery) *store.Delivery {
	d := new(*row)
	d.State, d.Attempts, d.TTLSeconds = e.State, e.Attempts, e.TTLSeconds
	return d
}

// RowBytes is about the memory that Row takes.
func (e *Item) RowBytes() int64 {
	if e.Row == nil {
		return 0
	}
	const rest = 512
	return e.Bytes + int64(len(e.Row.ContextJSON)) + rest
}

func bySequence(a, b *Item) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Position, b.Position))
}

// Of makes a queue of entries in any order.
func Of(entries []Item) *Queue {
	q := &Queue{liveThrough: math.MaxInt64}
	slices.SortFunc(entries, func(a, b Item) int { return bySequence(&a, &b) })
	for _, e := range entries {
		q.Add(&e)
	}
	return q
}

// Add puts an entry in its place.
func (q *Queue) Add(e *Item) {
	level := q.levels[e.Priority]
	i, _ := slices.BinarySearchFunc(level, e, bySequence)
	q.levels[e.Priority] = slices.Insert(level, i, e)
	q.length++
	q.maxBytes, q.liveThrough, q.maxHeldMs = max(q.maxBytes, e.Bytes), min(q.liveThrough, e.LiveThrough), max(q.maxHeldMs, e.HeldMs)
}

// Remove takes out an entry that is in the queue.
func (q *Queue) Remove(e *Item) {
	level := q.levels[e.Priority]
	if i := slices.Index(level, e); i == 0 {
		level[0], q.levels[e.Priority] = nil, level[1:]
	} else {
		q.levels[e.Priority] = slices.Delete(level, i, i+1)
	}
	if q.length--; q.length == 0 {
		*q = Queue{liveThrough: math.MaxInt64}
	}
}

// Hold sets an entry's retry.
func (q *Queue) Hold(e *Item, attempts int, untilMs int64) {
	e.Attempts, e.HeldMs, q.maxHeldMs = attempts, untilMs, max(q.maxHeldMs, untilMs)
}

// SetTTL changes how long an entry lives.
func (q *Queue) SetTTL(e *Item, ttlSeconds int64) {
	e.LiveThrough += ttlSeconds - e.TTLSeconds
	e.TTLSeconds = ttlSeconds
	q.liveThrough = min(q.liveThrough, e.LiveThrough)
}

// All yields entries by priority, then sequence.
func (q *Queue) All() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for _, level := range slices.Backward(q.levels[:]) {
			for _, e := range level {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// Select yields what store.Deliveries.Pending is to visit.
func (q *Queue) Select(query store.PendingQuery) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		entries, left := q.All(), query.Limit
		if query.NewestFirst {
			entries = slices.Values(slices.SortedFunc(entries, func(a, b *Item) int { return bySequence(b, a) }))
		}
		for e := range entries {
			if !e.matches(&query) || e.larger(&query) {
				continue
			}
			if left--; !yield(e) || left == 0 {
				return
			}
		}
	}
}

// matches leaves the size to the caller.
func (e *Item) matches(query *store.PendingQuery) bool {
	return e.LiveThrough >= query.Now.Unix() && (e.Priority >= query.MinPriority || query.OrReplies && e.ReplyTo != "") &&
		(query.ReplyTo == "" || e.ReplyTo == query.ReplyTo) && (!query.Due || e.HeldMs <= query.Now.UnixMilli())
}

func (e *Item) larger(query *store.PendingQuery) bool {
	return query.MaxBytes > 0 && e.Bytes > query.MaxBytes && e.Priority < abi.Interrupt
}
