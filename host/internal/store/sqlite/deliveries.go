package sqlite

import (
	"math"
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

// These fragments read a row m of messages. Another program may have stored anything there,
// and one such row must not fail a query. So numbers are cast and bounded, and an unreadable
// timestamp falls back on the time at which the row was created.
const (
	ttl         = `max(0, min(CAST(m.ttl_seconds AS INTEGER), 1000000000000))`
	priority    = `max(0, min(CAST(m.priority AS INTEGER), 3))`
	liveThrough = `(coalesce(unixepoch(m.timestamp), unixepoch(m.created_at), 0) + ` + ttl + `)`
	sequence    = `CAST(m.sequence_number AS INTEGER)`

	refColumns = `m.rowid, ifnull(m.delivery_id, ''), m.message_id, m.destination_agent_id, ifnull(m.channel_id, ''),
		` + priority + `, m.state, octet_length(m.content)`
	// allPending is for queries that must not read contents. They may use only the columns of
	// the index, and the columns that are stored before the content.
	allPending = `messages m INDEXED BY macp_host_pending LEFT JOIN macp_host_messages x ON x.message_id = m.message_id
		WHERE m.state IN ('queued', 'surfaced') AND typeof(m.delivery_id) = 'text'`
	withExtras = tables.WithRouting + `
		LEFT JOIN macp_host_retries r ON r.agent_id = m.destination_agent_id AND r.delivery_id = m.delivery_id`
)

var (
	sentAt = `coalesce(` + millisOf("m.timestamp") + `, ` + millisOf("m.created_at") + `, 0)`

	selectDeliveries = `
		SELECT ` + refColumns + `, m.destination_type, m."to", m.content_type, m.type, m.content,
			m.from_json, m.context_json, m.ack_json, ` + sequence + `, ` + sentAt + `, ` + ttl + `,
			` + tables.ExtrasColumns + `, ifnull(r.attempts, 0), ` + tables.RoutingColumns + `
		FROM messages m` + withExtras

	selectCopies = `
		SELECT ` + refColumns + `, ` + ttl + `,
			` + ackTime("queued") + `, ` + ackTime("received") + `, ` + ackTime("processed") + `,
			m.from_json, ` + tables.RoutingColumns + `
		FROM messages m` + tables.WithRouting + `
		WHERE m.message_id = ? ORDER BY m.rowid`
)

// ackTime returns the expression for the time at which the delivery m reached an acknowledgement level.
func ackTime(level string) string {
	return `(SELECT ` + millisOf("timestamp") + ` FROM ack_states
		WHERE delivery_id = m.delivery_id AND ack_level = '` + level + `')`
}

// loadQueue returns an agent's pending deliveries, from the cache if it can. The protocol's indexes
// cannot count or order them without reading them all, and one more index would slow every write.
// After an error, the queue is incomplete but not nil.
func (t *tx) loadQueue(agentID string) (*queue.Queue, error) {
	if q := t.cache.queues[agentID]; q != nil {
		return q, t.err
	}
	const query = `
		SELECT ` + refColumns + `, ` + sequence + `, ` + liveThrough + `, ` + ttl + `, ` + tables.ExtrasColumns + `,
			ifnull(r.attempts, 0), ifnull(r.not_before_ms, 0), m.from_json, ` + tables.RoutingColumns + `
		FROM messages m` + withExtras + `
		WHERE m.destination_agent_id = ? AND m.state IN ('queued', 'surfaced') AND typeof(m.delivery_id) = 'text'`
	t.flushMessages()
	items, err := tables.Collect(t, query, []any{agentID}, tables.ItemDest)
	q := queue.Of(items)
	t.cache.queues[agentID] = q
	for item := range q.All() {
		t.cache.pending[item.DeliveryID] = item
	}
	return q, err
}

// Preload does nothing, because a query costs no round trip here.
func (*deliveries) Preload([]string) {}

func (t *deliveries) Pending(query store.PendingQuery, visit func(*store.Delivery) bool) error {
	q, err := t.loadQueue(query.AgentID)
	if err != nil {
		return err
	}
	for item := range q.Select(query) {
		row := item.Row
		if row == nil {
			row, err = t.getWhere(`m.rowid = ?`, item.Position)
		}
		if row == nil || !visit(item.Delivery(row)) {
			break
		}
	}
	return err
}

func (t *deliveries) getWhere(condition string, arg any) (*store.Delivery, error) {
	t.flushMessages()
	return tables.FirstDelivery(t.tx, selectDeliveries+` WHERE `+condition, arg)
}

func (t *deliveries) Get(deliveryID string) (*store.Delivery, error) {
	return t.getWhere(`m.delivery_id = ?`, deliveryID)
}

func (t *deliveries) Ref(deliveryID string) (*store.Ref, error) {
	if item := t.cache.pending[deliveryID]; item != nil {
		return new(item.Ref), t.err
	}
	const query = `SELECT ` + refColumns + ` FROM messages m WHERE m.delivery_id = ?`
	t.flushMessages()
	return tables.First(t.tx, query, []any{deliveryID}, tables.RefDest)
}

func (t *deliveries) Queued(agentID, deliveryID string) (*store.QueueItem, error) {
	_, err := t.loadQueue(agentID)
	if item := t.cache.pending[deliveryID]; item != nil && item.AgentID == agentID {
		return &item.QueueItem, err
	}
	return nil, err
}

func (t *deliveries) OfMessage(messageID string) ([]store.Copy, error) {
	// The caller is usually a send that checks its new id, and then the buffer need not be written.
	if t.hasChangesTo(messageID) {
		t.flushMessages()
	}
	return tables.Collect(t.tx, selectCopies, []any{messageID}, tables.CopyDest)
}

func (t *deliveries) Since(position int64, limit int, visit func(*store.Delivery) bool) error {
	t.flushMessages()
	if position < 0 {
		offset := -position
		position = 0
		_, err := t.one(`SELECT rowid FROM messages ORDER BY rowid DESC LIMIT 1 OFFSET ?`, []any{offset}, &position)
		if err != nil {
			return err
		}
	}
	var row tables.DeliveryRow
	return t.Scan(selectDeliveries+` WHERE m.rowid > ? ORDER BY m.rowid`, []any{position}, row.Dest(), func() bool {
		limit--
		return visit(new(*row.Delivery())) && limit > 0
	})
}

func (t *deliveries) Insert(d *store.Delivery) {
	q, _ := t.loadQueue(d.AgentID) // errors are sticky
	d.Position = t.nextPosition()
	d.Sequence = t.nextSequence(d.AgentID)
	d.Bytes = int64(len(d.Content))
	d.SentAt = time.UnixMilli(d.SentAt.UnixMilli()) // as it will be read back
	d.Attempts = 0
	d.Turn = store.Turn{}
	row := new(*d)
	t.bufferMessage(row)
	if d.Pending() {
		t.cache.push(q, queue.NewItem(row))
	}
}

// nextPosition allocates the rowid of a new delivery.
func (t *deliveries) nextPosition() int64 {
	if t.cache.position == 0 {
		t.cache.position, _ = tables.PositionUpTo(t.tx, math.MaxInt64) // errors are sticky
	}
	t.cache.position++
	return t.cache.position
}

// nextSequence allocates the sequence number of an agent's new delivery.
func (t *deliveries) nextSequence(agentID string) int64 {
	next := t.cache.sequences[agentID]
	if next == 0 {
		const query = `SELECT CAST(next_sequence AS INTEGER) FROM sequence_counters WHERE destination_key = ?`
		stored := int64(1)
		_, _ = t.one(query, []any{agentID}, &stored) // errors are sticky
		next = stored
	}
	t.cache.sequences[agentID] = next + 1
	return next
}

func (t *deliveries) SetState(ref store.Ref, state string) {
	t.bufferState(ref, state)
	item := t.cache.pending[ref.DeliveryID]
	mayHaveRetry := item == nil || item.RetryAtMs != 0
	if state != store.Surfaced && mayHaveRetry {
		t.Write(`DELETE FROM macp_host_retries WHERE agent_id = ? AND delivery_id = ?`, ref.AgentID, ref.DeliveryID)
	}
	if item == nil {
		return
	}
	item.State = state
	if !item.Pending() {
		t.cache.remove(item)
	}
}

func (t *deliveries) ExtendTTL(ref store.Ref, ttlSeconds int64) {
	t.flushMessages()
	t.Write(`UPDATE messages SET ttl_seconds = ? WHERE rowid = ?`, ttlSeconds, ref.Position)
	t.Write(tables.KeepDefaultTTL, ref.MessageID)
	if item := t.cache.pending[ref.DeliveryID]; item != nil {
		t.cache.queues[ref.AgentID].SetTTL(item, ttlSeconds)
	}
}

func (t *deliveries) RecordAck(deliveryID, level string, now time.Time) {
	t.acks = append(t.acks, ack{deliveryID, level, now})
}

func (t *deliveries) PutRetry(ref store.Ref, attempts int, notBefore time.Time) {
	t.Write(`INSERT OR REPLACE INTO macp_host_retries VALUES (?, ?, ?, ?)`,
		ref.AgentID, ref.DeliveryID, attempts, notBefore.UnixMilli())
	if item := t.cache.pending[ref.DeliveryID]; item != nil {
		t.cache.queues[ref.AgentID].SetRetry(item, attempts, notBefore.UnixMilli())
	}
}

func (t *deliveries) PutTurn(ref store.Ref, turn store.Turn) {
	t.Write(tables.PutTurn, tables.TurnArgs(ref.DeliveryID, turn)...)
	if item := t.cache.pending[ref.DeliveryID]; item != nil {
		t.cache.queues[ref.AgentID].SetTurn(item, turn)
	}
}

func (t *deliveries) AgentsWithOverdue(all bool, now time.Time) ([]string, error) {
	const query = `
		SELECT DISTINCT m.destination_agent_id FROM ` + allPending + ` AND ` + liveThrough + ` < ?
			AND (? OR ` + tables.IsHosted + ` OR x.notify_on_failure OR ` + tables.DefaultTTL + `)`
	t.flushMessages()
	return tables.Strings(t.tx, query, now.Unix(), all)
}

func (t *deliveries) Lost(agentID string, since time.Time) ([]store.Ref, error) {
	// The query compares whole seconds, because other programs may not write fractions.
	query := `
		SELECT ` + refColumns + ` FROM messages m
		WHERE m.destination_agent_id = ? AND m.state IN ('dropped', 'expired') AND m.delivery_id NOT NULL
			AND ` + sentAt + ` / 1000 >= ?
			AND NOT EXISTS (SELECT 1 FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id)
		ORDER BY m.sequence_number`
	t.flushMessages()
	return tables.Collect(t.tx, query, []any{agentID, since.Unix()}, tables.RefDest)
}
