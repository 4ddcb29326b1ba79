package sqlite

import (
	"math"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// Another program may have stored anything in a row of messages, and one such
// row must not fail a query. So numbers are cast and bounded, and an unreadable
// timestamp falls back on the time at which the row was made.
const (
	ttl         = `max(0, min(CAST(m.ttl_seconds AS INTEGER), 1000000000000))`
	liveThrough = `(coalesce(unixepoch(m.timestamp), unixepoch(m.created_at), 0) + ` + ttl + `)`
	sequence    = `CAST(m.sequence_number AS INTEGER)`

	refColumns = `m.rowid, ifnull(m.delivery_id, ''), m.message_id, m.destination_agent_id, ifnull(m.channel_id, ''),
		max(0, min(CAST(m.priority AS INTEGER), 3)), m.state, octet_length(m.content)`
	// allPending is for queries that must not read contents. They may use the columns of the index, and those before the content.
	allPending = `messages m INDEXED BY macp_host_pending LEFT JOIN macp_host_messages x ON x.message_id = m.message_id
		WHERE m.state IN ('queued', 'surfaced') AND typeof(m.delivery_id) = 'text'`
	withExtras = `
		LEFT JOIN macp_host_messages x ON x.message_id = m.message_id
		LEFT JOIN macp_host_retries r ON r.agent_id = m.destination_agent_id AND r.delivery_id = m.delivery_id`
)

var (
	sentAt           = `coalesce(` + millisOf("m.timestamp") + `, ` + millisOf("m.created_at") + `, 0)`
	selectDeliveries = `SELECT ` + refColumns + `, m.destination_type, m."to", m.content_type, m.type, m.content,
		m.from_json, m.context_json, m.ack_json, ` + sequence + `, ` + sentAt + `, ` + ttl + `,
		` + tables.ExtrasColumns + `, ifnull(r.attempts, 0)
		FROM messages m` + withExtras + ` WHERE `
)

func (t *tx) deliveryWhere(condition string, arg any) (*store.Delivery, error) {
	t.saveMessages()
	return tables.First(t, selectDeliveries+condition, []any{arg}, tables.DeliveryDest)
}

func (t *tx) Delivery(deliveryID string) (*store.Delivery, error) {
	return t.deliveryWhere(`m.delivery_id = ?`, deliveryID)
}

func (t *tx) Ref(deliveryID string) (*store.Ref, error) {
	if e := t.cache.pending[deliveryID]; e != nil {
		return new(e.Ref), t.err
	}
	t.saveMessages()
	return tables.First(t, `SELECT `+refColumns+` FROM messages m WHERE m.delivery_id = ?`, []any{deliveryID}, tables.RefDest)
}

var selectCopies = func() string {
	reached := func(level string) string {
		return `(SELECT ` + millisOf("timestamp") + ` FROM ack_states WHERE delivery_id = m.delivery_id AND ack_level = '` + level + `')`
	}
	return `SELECT ` + refColumns + `, m.from_json, ` + ttl + `, ` + reached("queued") + `, ` + reached("received") + `, ` + reached("processed") + `
		FROM messages m WHERE m.message_id = ? ORDER BY m.rowid`
}()

func (t *tx) Copies(messageID string) ([]store.Copy, error) {
	// Mostly this is a send that checks its new id, and what is held can stay so.
	if t.holdsAnyOf(messageID) {
		t.saveMessages()
	}
	return tables.Collect(t, selectCopies, []any{messageID}, tables.CopyDest)
}

func (t *tx) Since(position int64, limit int, visit func(*store.Delivery) bool) error {
	t.saveMessages()
	if position < 0 {
		back := -position
		position = 0
		if _, err := t.one(`SELECT rowid FROM messages ORDER BY rowid DESC LIMIT 1 OFFSET ?`, []any{back}, &position); err != nil {
			return err
		}
	}
	var d store.Delivery
	return t.Scan(selectDeliveries+`m.rowid > ? ORDER BY m.rowid`, []any{position}, tables.DeliveryDest(&d), func() bool {
		limit--
		return visit(new(d)) && limit > 0
	})
}

func (t *tx) Insert(d *store.Delivery) {
	q, _ := t.queue(d.AgentID)
	c := t.cache
	if c.position == 0 {
		c.position, _ = t.PositionUpTo(math.MaxInt64)
	}
	if d.Sequence = c.sequences[d.AgentID]; d.Sequence == 0 {
		d.Sequence = 1
		_, _ = t.one(`SELECT CAST(next_sequence AS INTEGER) FROM sequence_counters WHERE destination_key = ?`, []any{d.AgentID}, &d.Sequence)
	}
	c.position++
	c.sequences[d.AgentID] = d.Sequence + 1
	// The time as it will read back.
	d.Position, d.Bytes, d.SentAt, d.Attempts = c.position, int64(len(d.Content)), time.UnixMilli(d.SentAt.UnixMilli()), 0
	row := new(*d)
	t.holdMessage(row)
	if d.HasExtras() {
		t.Write(`INSERT OR REPLACE INTO macp_host_messages VALUES (?, ?, ?, ?, ?)`, d.MessageID, d.ReplyTo, d.NotifyOnFailure, d.DefaultTTL, d.Overflowed)
	}
	if d.Pending() {
		c.push(q, queue.NewEntry(row))
	}
}

func (t *tx) SetState(ref store.Ref, state string) {
	t.holdState(ref, state)
	e := t.cache.pending[ref.DeliveryID]
	if state != store.Surfaced && (e == nil || e.HeldMs != 0) {
		t.Write(`DELETE FROM macp_host_retries WHERE agent_id = ? AND delivery_id = ?`, ref.AgentID, ref.DeliveryID)
	}
	if e != nil {
		if e.State = state; !e.Pending() {
			t.cache.remove(e)
		}
	}
}

func (t *tx) Extend(ref store.Ref, ttlSeconds int64) {
	t.saveMessages()
	t.Write(`UPDATE messages SET ttl_seconds = ? WHERE rowid = ?`, ttlSeconds, ref.Position)
	t.Write(tables.KeepDefaultTTL, ref.MessageID)
	if e := t.cache.pending[ref.DeliveryID]; e != nil {
		t.cache.queues[ref.AgentID].SetTTL(e, ttlSeconds)
	}
}

func (t *tx) PutRetry(ref store.Ref, attempts int, notBefore time.Time) {
	t.Write(`INSERT OR REPLACE INTO macp_host_retries VALUES (?, ?, ?, ?)`, ref.AgentID, ref.DeliveryID, attempts, notBefore.UnixMilli())
	if e := t.cache.pending[ref.DeliveryID]; e != nil {
		t.cache.queues[ref.AgentID].Hold(e, attempts, notBefore.UnixMilli())
	}
}

func (t *tx) WithLapsedMail(all bool, now time.Time) ([]string, error) {
	t.saveMessages()
	return tables.Strings(t, `SELECT DISTINCT m.destination_agent_id FROM `+allPending+` AND `+liveThrough+` < ?
		AND (? OR `+tables.IsHosted+` OR x.notify_on_failure OR `+tables.DefaultTTL+`)`, now.Unix(), all)
}

func (t *tx) Lost(agentID string, since time.Time) ([]store.Ref, error) {
	t.saveMessages()
	// Whole seconds, because other programs may not write fractions.
	return tables.Collect(t, `SELECT `+refColumns+` FROM messages m
		WHERE m.destination_agent_id = ? AND m.state IN ('dropped', 'expired') AND m.delivery_id NOT NULL AND `+sentAt+` / 1000 >= ?
		  AND NOT EXISTS (SELECT 1 FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id)
		ORDER BY m.sequence_number`, []any{agentID, since.Unix()}, tables.RefDest)
}
