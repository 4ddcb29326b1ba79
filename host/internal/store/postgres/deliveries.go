package postgres

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

const (
	sentSecond  = `floor(date_part('epoch', m.timestamp))::bigint`
	liveThrough = `(` + sentSecond + ` + m.ttl_seconds)`
	refColumns  = `m.rowid, m.delivery_id, m.message_id, m.destination_agent_id, coalesce(m.channel_id, ''), m.priority, m.state, m.content_bytes`
	allPending  = `messages m LEFT JOIN macp_host_messages x ON x.message_id = m.message_id WHERE m.pending`
	withExtras  = `
		LEFT JOIN macp_host_messages x ON x.message_id = m.message_id
		LEFT JOIN macp_host_retries r ON r.delivery_id = m.delivery_id`
)

var selectDeliveries = `SELECT ` + refColumns + `, m.destination_type, m."to", m.content_type, m.type, m.content,
	m.from_json, m.context_json, m.ack_json, m.sequence_number, ` + millisOf("m.timestamp") + `, m.ttl_seconds,
	` + tables.ExtrasColumns + `, coalesce(r.attempts, 0)
	FROM messages m` + withExtras + ` WHERE `

func (t *tx) Pending(query store.PendingQuery, visit func(*store.Delivery) bool) error {
	m := t.mailbox(query.AgentID)
	entries := slices.Collect(m.queue.Select(query))
	for i, e := range entries {
		if e.Row == nil {
			t.needRows(m, entries[i:])
		}
		if t.err != nil || !visit(e.Delivery(e.Row)) {
			break
		}
	}
	return t.err
}

// needRows reads ahead, since the visitor will likely want more than the first.
func (t *tx) needRows(m *mailbox, entries []*queue.Item) {
	const maxBytes, rest = 1 << 20, 1024
	var bytes int64
	for _, e := range entries {
		if e.Row == nil && bytes < maxBytes {
			t.wanted.rows, bytes = append(t.wanted.rows, e), bytes+e.Bytes+rest
		}
	}
	m.rowBytes += bytes
	t.need(true)
}

// Ref locks the mailbox of a delivery that is pending. The others no longer change.
func (t *tx) Ref(deliveryID string) (*store.Ref, error) {
	// It is nearly always the caller's own.
	if !t.readOnly && t.running.actor != "" {
		if e := t.mailbox(t.running.actor).byID[deliveryID]; e != nil {
			return new(e.Ref), t.err
		}
	}
	const query = `SELECT ` + refColumns + ` FROM messages m WHERE m.delivery_id = ?`
	ref, err := tables.First(t, query, []any{deliveryID}, tables.RefDest)
	if ref == nil || !ref.Pending() || t.readOnly {
		return ref, err
	}
	if e := t.mailbox(ref.AgentID).byID[deliveryID]; e != nil {
		return new(e.Ref), t.err
	}
	return tables.First(t, query, []any{deliveryID}, tables.RefDest)
}

func (t *tx) Delivery(deliveryID string) (*store.Delivery, error) {
	if !t.readOnly {
		_, _ = t.Ref(deliveryID) // for its lock; an error sticks
	}
	return tables.First(t, selectDeliveries+`m.delivery_id = ?`, []any{deliveryID}, tables.DeliveryDest)
}

var selectCopies = func() string {
	reached := func(level string) string {
		return `(SELECT ` + millisOf("timestamp") + ` FROM ack_states WHERE delivery_id = m.delivery_id AND ack_level = '` + level + `')`
	}
	// The sum keeps the planner from walking the table in order.
	return `SELECT ` + refColumns + `, m.from_json, m.ttl_seconds, ` + reached("queued") + `, ` + reached("received") + `, ` + reached("processed") + `
		FROM messages m WHERE m.message_id = ? ORDER BY m.rowid + 0`
}()

// Copies keeps two senders from both finding an id unused.
func (t *tx) Copies(messageID string) ([]store.Copy, error) {
	t.Lock(tables.Scope{Kind: tables.OfMessage, ID: messageID})
	return tables.Collect(t, selectCopies, []any{messageID}, tables.CopyDest)
}

// gapTime is how long a missing position is waited for. It may be another host's, and not yet committed.
const gapTime = 2 * time.Second

func (t *tx) Since(position int64, limit int, visit func(*store.Delivery) bool) error {
	fromTheEnd := position < 0
	if fromTheEnd {
		back := -position
		position = 0
		_, _ = tables.One(t, `SELECT rowid FROM messages ORDER BY rowid DESC LIMIT 1 OFFSET ?`, []any{back}, &position) // an error sticks
	}
	var d store.Delivery
	return t.Visit(selectDeliveries+`m.rowid > ? ORDER BY m.rowid`, []any{position}, tables.DeliveryDest(&d), func() bool {
		if !fromTheEnd && d.Position != position+1 && time.Since(d.SentAt).Abs() < gapTime {
			return false
		}
		position, limit = d.Position, limit-1
		return visit(new(d)) && limit > 0
	})
}

// Insert leaves Position to the server.
func (t *tx) Insert(d *store.Delivery) {
	m := t.changing(d.AgentID)
	d.Sequence, d.Bytes, d.SentAt, d.Attempts = m.next, int64(len(d.Content)), stamp(d.SentAt), 0
	e, pending := queue.NewEntry(new(*d)), d.Pending()
	if m.next++; pending {
		m.add(e)
		m.rowBytes += e.RowBytes()
	}
	t.log, t.undo = append(t.log, write{insert: e.Row}), append(t.undo, func() {
		if m.next--; pending {
			m.remove(e)
		}
	})
}

func (t *tx) SetState(ref store.Ref, state string) {
	m := t.changing(ref.AgentID)
	e := m.byID[ref.DeliveryID]
	t.log = append(t.log, write{deliveryID: ref.DeliveryID, state: state})
	if e == nil {
		return
	}
	was := e.State
	e.State = state
	finished := !e.Pending()
	if finished {
		m.remove(e)
	}
	if finished && e.HeldMs != 0 {
		t.Write(`DELETE FROM macp_host_retries WHERE delivery_id = ?`, ref.DeliveryID)
	}
	t.undo = append(t.undo, func() {
		if e.State = was; finished {
			m.add(e)
		}
	})
}

func (t *tx) Extend(ref store.Ref, ttlSeconds int64) {
	t.Lock(tables.Scope{Kind: tables.OfMessage, ID: ref.MessageID})
	m := t.changing(ref.AgentID)
	e := m.byID[ref.DeliveryID]
	if e == nil {
		return
	}
	t.Write(`UPDATE messages SET ttl_seconds = ? WHERE delivery_id = ?`, ttlSeconds, ref.DeliveryID)
	t.Write(tables.KeepDefaultTTL, ref.MessageID)
	was := e.TTLSeconds
	m.queue.SetTTL(e, ttlSeconds)
	t.undo = append(t.undo, func() { m.queue.SetTTL(e, was) })
}

func (t *tx) PutRetry(ref store.Ref, attempts int, notBefore time.Time) {
	m := t.changing(ref.AgentID)
	e := m.byID[ref.DeliveryID]
	if e == nil {
		return
	}
	t.Write(`INSERT INTO macp_host_retries VALUES (?1, ?2, ?3, ?4) ON CONFLICT (delivery_id) DO UPDATE SET attempts = ?3, not_before_ms = ?4`,
		ref.AgentID, ref.DeliveryID, attempts, notBefore.UnixMilli())
	hadAttempts, wasHeld := e.Attempts, e.HeldMs
	m.queue.Hold(e, attempts, notBefore.UnixMilli())
	t.undo = append(t.undo, func() { m.queue.Hold(e, hadAttempts, wasHeld) })
}

func (t *tx) WithLapsedMail(all bool, now time.Time) ([]string, error) {
	return tables.Strings(t, `SELECT DISTINCT m.destination_agent_id FROM `+allPending+` AND `+liveThrough+` < ?
		AND (? OR `+tables.IsHosted+` OR x.notify_on_failure OR `+tables.DefaultTTL+`)`, now.Unix(), all)
}

func (t *tx) Lost(agentID string, since time.Time) ([]store.Ref, error) {
	t.Lock(tables.Scope{Kind: tables.OfQueue, ID: agentID})
	return tables.Collect(t, `SELECT `+refColumns+` FROM messages m WHERE m.lost AND m.destination_agent_id = ? AND m.timestamp >= ?
		AND NOT EXISTS (SELECT FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id) ORDER BY m.sequence_number`,
		[]any{agentID, since.Truncate(time.Second)}, tables.RefDest)
}
