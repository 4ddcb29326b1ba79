package postgres

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// deliveries implements store.Deliveries.
type deliveries struct {
	*tx
	queue.Reader
}

func (t *tx) Deliveries() store.Deliveries { return &t.deliveries }

// These fragments read a row m of messages.
const (
	sentSecond  = `floor(date_part('epoch', m.timestamp))::bigint`
	liveThrough = `(` + sentSecond + ` + m.ttl_seconds)`
	refColumns  = `m.rowid, m.delivery_id, m.message_id, m.destination_agent_id, coalesce(m.channel_id, ''),
		m.priority, m.state, m.content_bytes`
	allPending = `messages m LEFT JOIN macp_host_messages x ON x.message_id = m.message_id WHERE m.pending`
	withExtras = tables.WithRouting + `
		LEFT JOIN macp_host_retries r ON r.delivery_id = m.delivery_id`
)

var (
	selectDeliveries = `
		SELECT ` + refColumns + `, m.destination_type, m."to", m.content_type, m.type, m.content,
			m.from_json, m.context_json, m.ack_json, m.sequence_number, ` + millisOf("m.timestamp") + `, m.ttl_seconds,
			` + tables.ExtrasColumns + `, coalesce(r.attempts, 0), ` + tables.RoutingColumns + `
		FROM messages m` + withExtras

	// The "+ 0" keeps the planner from walking the whole table in order.
	selectCopies = `
		SELECT ` + refColumns + `, m.ttl_seconds,
			` + ackTime("queued") + `, ` + ackTime("received") + `, ` + ackTime("processed") + `,
			m.from_json, ` + tables.RoutingColumns + `
		FROM messages m` + tables.WithRouting + `
		WHERE m.message_id = ? ORDER BY m.rowid + 0`
)

// ackTime returns the expression for the time at which the delivery m reached an acknowledgement level.
func ackTime(level string) string {
	return `(SELECT ` + millisOf("timestamp") + ` FROM ack_states
		WHERE delivery_id = m.delivery_id AND ack_level = '` + level + `')`
}

// Preload asks for all the locks, sessions and mailboxes at once, so that they take one round trip.
func (t *deliveries) Preload(agentIDs []string) {
	missing := false
	for _, id := range agentIDs {
		t.wantLock(sessionScope(id), shared)
		t.wantLock(queueScope(id), exclusive)
		if _, known := t.sessions[id]; !known {
			t.wanted.sessions = append(t.wanted.sessions, id)
			missing = true
		}
		if t.mailboxes[id] == nil {
			t.wanted.mailboxes = append(t.wanted.mailboxes, id)
			missing = true
		}
	}
	if missing {
		t.fetchOrPostpone()
	}
}

func (t *deliveries) Pending(query store.PendingQuery, visit func(*store.Delivery) bool) error {
	m := t.mailbox(query.AgentID)
	items := slices.Collect(m.queue.Select(query))
	for i, item := range items {
		if item.Row == nil {
			t.loadRows(m, items[i:])
		}
		if t.err != nil || !visit(item.Delivery(item.Row)) {
			break
		}
	}
	return t.err
}

// loadRows loads the first item's row. It also reads ahead, since the visitor will likely want more.
func (t *deliveries) loadRows(m *mailbox, items []*queue.Item) {
	const (
		maxBytes    = 1 << 20
		rowOverhead = 1024
	)
	var size int64
	for _, item := range items {
		if item.Row == nil && size < maxBytes {
			t.wanted.rows = append(t.wanted.rows, item)
			size += item.Bytes + rowOverhead
		}
	}
	m.rowBytes += size
	t.fetchOrPostpone()
}

// Ref locks the recipient's mailbox if the delivery is pending. A finished delivery no longer changes.
func (t *deliveries) Ref(deliveryID string) (*store.Ref, error) {
	// The delivery is nearly always in the caller's own mailbox.
	if !t.readOnly && t.running.actor != "" {
		if item := t.mailbox(t.running.actor).byID[deliveryID]; item != nil {
			return new(item.Ref), t.err
		}
	}
	const query = `SELECT ` + refColumns + ` FROM messages m WHERE m.delivery_id = ?`
	ref, err := tables.First(t.tx, query, []any{deliveryID}, tables.RefDest)
	if ref == nil || !ref.Pending() || t.readOnly {
		return ref, err
	}
	if item := t.mailbox(ref.AgentID).byID[deliveryID]; item != nil {
		return new(item.Ref), t.err
	}
	// Another host finished the delivery before the mailbox was locked.
	return tables.First(t.tx, query, []any{deliveryID}, tables.RefDest)
}

func (t *deliveries) Get(deliveryID string) (*store.Delivery, error) {
	if !t.readOnly {
		// Ref takes the lock.
		if _, err := t.Ref(deliveryID); err != nil {
			return nil, err
		}
	}
	return tables.FirstDelivery(t.tx, selectDeliveries+` WHERE m.delivery_id = ?`, deliveryID)
}

func (t *deliveries) Queued(agentID, deliveryID string) (*store.QueueItem, error) {
	if item := t.mailbox(agentID).byID[deliveryID]; item != nil {
		return &item.QueueItem, t.err
	}
	return nil, t.err
}

// OfMessage locks the message id, so that two senders cannot both find it unused.
func (t *deliveries) OfMessage(messageID string) ([]store.Copy, error) {
	t.Lock(tables.Scope{Kind: tables.OfMessage, ID: messageID})
	return tables.Collect(t.tx, selectCopies, []any{messageID}, tables.CopyDest)
}

// gapTimeout is how long Since stops at a missing position, which another host may be about to commit.
const gapTimeout = 2 * time.Second

func (t *deliveries) Since(position int64, limit int, visit func(*store.Delivery) bool) error {
	fromTheEnd := position < 0
	if fromTheEnd {
		offset := -position
		position = 0
		_, err := tables.One(t.tx, `SELECT rowid FROM messages ORDER BY rowid DESC LIMIT 1 OFFSET ?`, []any{offset}, &position)
		if err != nil {
			return err
		}
	}
	var row tables.DeliveryRow
	return t.Visit(selectDeliveries+` WHERE m.rowid > ? ORDER BY m.rowid`, []any{position}, row.Dest(), func() bool {
		d := row.Delivery()
		followsGap := d.Position != position+1
		if !fromTheEnd && followsGap && time.Since(d.SentAt).Abs() < gapTimeout {
			return false
		}
		position = d.Position
		limit--
		return visit(new(*d)) && limit > 0
	})
}

// Insert does not set d.Position, which the server assigns.
func (t *deliveries) Insert(d *store.Delivery) {
	m := t.mailboxForWrite(d.AgentID)
	d.Sequence = m.nextSequence
	d.Bytes = int64(len(d.Content))
	d.SentAt = toMillis(d.SentAt)
	d.Attempts = 0
	d.Turn = store.Turn{}
	m.nextSequence++
	item := queue.NewItem(new(*d))
	pending := d.Pending()
	if pending {
		m.add(item)
		m.rowBytes += item.RowBytes()
	}
	t.log = append(t.log, write{insert: item.Row})
	t.undo = append(t.undo, func() {
		m.nextSequence--
		if pending {
			m.remove(item)
		}
	})
}

func (t *deliveries) SetState(ref store.Ref, state string) {
	m := t.mailboxForWrite(ref.AgentID)
	t.log = append(t.log, write{deliveryID: ref.DeliveryID, state: state})
	item := m.byID[ref.DeliveryID]
	if item == nil {
		return
	}
	oldState := item.State
	item.State = state
	finished := !item.Pending()
	if finished {
		m.remove(item)
	}
	if finished && item.RetryAtMs != 0 {
		t.Write(`DELETE FROM macp_host_retries WHERE delivery_id = ?`, ref.DeliveryID)
	}
	t.undo = append(t.undo, func() {
		item.State = oldState
		if finished {
			m.add(item)
		}
	})
}

func (t *deliveries) ExtendTTL(ref store.Ref, ttlSeconds int64) {
	t.Lock(tables.Scope{Kind: tables.OfMessage, ID: ref.MessageID})
	m := t.mailboxForWrite(ref.AgentID)
	item := m.byID[ref.DeliveryID]
	if item == nil {
		return
	}
	t.Write(`UPDATE messages SET ttl_seconds = ? WHERE delivery_id = ?`, ttlSeconds, ref.DeliveryID)
	t.Write(tables.KeepDefaultTTL, ref.MessageID)
	oldTTL := item.TTLSeconds
	m.queue.SetTTL(item, ttlSeconds)
	t.undo = append(t.undo, func() { m.queue.SetTTL(item, oldTTL) })
}

func (t *deliveries) RecordAck(deliveryID, level string, now time.Time) {
	t.acks = append(t.acks, ack{deliveryID, level, now})
}

func (t *deliveries) PutRetry(ref store.Ref, attempts int, notBefore time.Time) {
	m := t.mailboxForWrite(ref.AgentID)
	item := m.byID[ref.DeliveryID]
	if item == nil {
		return
	}
	t.Write(`
		INSERT INTO macp_host_retries VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (delivery_id) DO UPDATE SET attempts = ?3, not_before_ms = ?4`,
		ref.AgentID, ref.DeliveryID, attempts, notBefore.UnixMilli())
	oldAttempts := item.Attempts
	oldRetryAtMs := item.RetryAtMs
	m.queue.SetRetry(item, attempts, notBefore.UnixMilli())
	t.undo = append(t.undo, func() { m.queue.SetRetry(item, oldAttempts, oldRetryAtMs) })
}

func (t *deliveries) PutTurn(ref store.Ref, turn store.Turn) {
	m := t.mailboxForWrite(ref.AgentID)
	item := m.byID[ref.DeliveryID]
	if item == nil {
		return
	}
	t.Write(tables.PutTurn, tables.TurnArgs(ref.DeliveryID, turn)...)
	oldTurn := item.Turn
	m.queue.SetTurn(item, turn)
	t.undo = append(t.undo, func() { m.queue.SetTurn(item, oldTurn) })
}

func (t *deliveries) AgentsWithOverdue(all bool, now time.Time) ([]string, error) {
	const query = `
		SELECT DISTINCT m.destination_agent_id FROM ` + allPending + ` AND ` + liveThrough + ` < ?
			AND (? OR ` + tables.IsHosted + ` OR x.notify_on_failure OR ` + tables.DefaultTTL + `)`
	return tables.Strings(t.tx, query, now.Unix(), all)
}

func (t *deliveries) Lost(agentID string, since time.Time) ([]store.Ref, error) {
	const query = `
		SELECT ` + refColumns + ` FROM messages m
		WHERE m.lost AND m.destination_agent_id = ? AND m.timestamp >= ?
			AND NOT EXISTS (SELECT FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id)
		ORDER BY m.sequence_number`
	t.Lock(queueScope(agentID))
	return tables.Collect(t.tx, query, []any{agentID, since.Truncate(time.Second)}, tables.RefDest)
}
