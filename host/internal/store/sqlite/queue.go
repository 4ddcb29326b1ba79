package sqlite

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// queue is an agent's pending deliveries, in memory. The protocol's indexes
// cannot count or order a queue without reading all of it, and one more index
// would slow every write.
type queue struct {
	// levels holds each priority in order of sequence.
	levels [abi.Interrupt + 1][]*entry
	length int64
	// These are bounds, which get loose as entries leave.
	maxBytes    int64
	liveThrough int64
	maxHeldMs   int64
}

type entry struct {
	store.Ref
	sequence int64
	// liveThrough is the last whole second in which it is live.
	liveThrough int64
	replyTo     string
	attempts    int
	// heldMs is when its retry is due, or 0 if it has no row in macp_host_retries.
	heldMs int64
	// row is the whole delivery, if this process stored it and there was room.
	row *store.Delivery
}

func newQueue() *queue { return &queue{liveThrough: math.MaxInt64} }

func (t *tx) queue(agentID string) (*queue, error) {
	if q := t.cache.queues[agentID]; q != nil {
		return q, t.err
	}
	t.saveMessages()
	entries, err := collect(t, `
		SELECT `+refColumns+`, `+sequence+`, `+liveThrough+`, ifnull(x.reply_to, ''), ifnull(r.attempts, 0), ifnull(r.not_before_ms, 0)
		FROM messages m`+withExtras+` WHERE m.destination_agent_id = ? AND m.state IN ('queued', 'surfaced')
		  AND typeof(m.delivery_id) = 'text'`,
		[]any{agentID}, func(e *entry) []any {
			return append(refDest(&e.Ref), &e.sequence, &e.liveThrough, &e.replyTo, &e.attempts, &e.heldMs)
		})
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.Position, b.Position))
	})
	q := newQueue()
	t.cache.queues[agentID] = q
	for _, e := range entries {
		t.cache.push(q, &e)
	}
	return q, err
}

func (c *cache) push(q *queue, e *entry) {
	q.levels[e.Priority] = append(q.levels[e.Priority], e)
	q.length++
	q.maxBytes, q.liveThrough, q.maxHeldMs = max(q.maxBytes, e.Bytes), min(q.liveThrough, e.liveThrough), max(q.maxHeldMs, e.heldMs)
	c.pending[e.DeliveryID] = e
	if c.bytes+rowBytes(e.row) > maxCachedBytes {
		e.row = nil
	}
	c.bytes += rowBytes(e.row)
}

func (c *cache) remove(e *entry) {
	q := c.queues[e.AgentID]
	level := q.levels[e.Priority]
	if i := slices.Index(level, e); i == 0 {
		level[0], q.levels[e.Priority] = nil, level[1:]
	} else {
		q.levels[e.Priority] = slices.Delete(level, i, i+1)
	}
	if q.length--; q.length == 0 {
		*q = *newQueue()
	}
	delete(c.pending, e.DeliveryID)
	c.bytes -= rowBytes(e.row)
}

func rowBytes(d *store.Delivery) int64 {
	if d == nil {
		return 0
	}
	const rest = 512
	return d.Bytes + int64(len(d.ContextJSON)) + rest
}

// inOrder yields entries by priority, then sequence.
func (q *queue) inOrder() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, level := range slices.Backward(q.levels[:]) {
			for _, e := range level {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// matches leaves the size to the caller.
func (e *entry) matches(query *store.PendingQuery) bool {
	return e.liveThrough >= query.Now.Unix() && (e.Priority >= query.MinPriority || query.OrReplies && e.replyTo != "") &&
		(query.ReplyTo == "" || e.replyTo == query.ReplyTo) && (!query.Due || e.heldMs <= query.Now.UnixMilli())
}

func (e *entry) larger(query *store.PendingQuery) bool {
	return query.MaxBytes > 0 && e.Bytes > query.MaxBytes && e.Priority < abi.Interrupt
}

func (t *tx) Queue(agentID string, now time.Time) (store.Queue, error) {
	q, err := t.queue(agentID)
	summary, next := store.Queue{Live: q.length, MaxBytes: q.maxBytes}, q.liveThrough
	for priority, level := range q.levels {
		summary.ByPriority[priority] = int64(len(level))
	}
	if next < now.Unix() {
		next, q.liveThrough = math.MaxInt64, math.MaxInt64
		for e := range q.inOrder() {
			if q.liveThrough = min(q.liveThrough, e.liveThrough); e.liveThrough < now.Unix() {
				summary.Live, summary.Lapsed = summary.Live-1, true
				summary.ByPriority[e.Priority]--
			} else {
				next = min(next, e.liveThrough)
			}
		}
	}
	if summary.Live > 0 {
		summary.NextLapse = time.Unix(next+1, 0)
	}
	return summary, err
}

func (t *tx) Pending(query store.PendingQuery, visit func(*store.Delivery) bool) error {
	q, err := t.queue(query.AgentID)
	entries := q.inOrder()
	if query.NewestFirst {
		entries = slices.Values(slices.SortedFunc(entries, func(a, b *entry) int { return cmp.Compare(b.sequence, a.sequence) }))
	}
	for e := range entries {
		if !e.matches(&query) || e.larger(&query) {
			continue
		}
		d := e.row
		if d == nil {
			if d, err = t.deliveryWhere(`m.rowid = ?`, e.Position); d == nil {
				break
			}
		}
		d = new(*d)
		d.State, d.Attempts = e.State, e.attempts
		if query.Limit--; !visit(d) || query.Limit == 0 {
			break
		}
	}
	return err
}

func (t *tx) refsWhere(agentID string, keep func(*entry) bool) (refs []store.Ref, err error) {
	q, err := t.queue(agentID)
	for e := range q.inOrder() {
		if keep(e) {
			refs = append(refs, e.Ref)
		}
	}
	return refs, err
}

func (t *tx) Larger(query store.PendingQuery) ([]store.Ref, error) {
	return t.refsWhere(query.AgentID, func(e *entry) bool { return e.larger(&query) && e.matches(&query) })
}

func (t *tx) Lapsed(agentID string, now time.Time) ([]store.Ref, error) {
	return t.refsWhere(agentID, func(e *entry) bool { return e.liveThrough < now.Unix() })
}

func (t *tx) Weakest(agentID string, now time.Time) (*store.Ref, error) {
	q, err := t.queue(agentID)
	for _, level := range q.levels {
		for _, e := range level {
			if e.State == store.Queued && e.liveThrough >= now.Unix() {
				return new(e.Ref), err
			}
		}
	}
	return nil, err
}

func (t *tx) NextRetry(agentID string, now time.Time) (next time.Time, err error) {
	q, err := t.queue(agentID)
	if q.maxHeldMs <= now.UnixMilli() {
		return next, err
	}
	soonest := q.maxHeldMs
	for e := range q.inOrder() {
		if e.heldMs > now.UnixMilli() {
			soonest = min(soonest, e.heldMs)
		}
	}
	return time.UnixMilli(soonest), err
}
