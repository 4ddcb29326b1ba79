package postgres

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// write is an entry in a transaction's log: a statement, a new delivery, or a delivery's new state.
type write struct {
	query string
	args  []any

	insert            *store.Delivery
	deliveryID, state string
}

type ack struct {
	deliveryID, level string
	at                time.Time
}

func (t *tx) Audit(e store.AuditEvent) { t.audit = append(t.audit, e) }

// addWrites keeps the statements in order. None of them reads a new delivery or a state, so those follow, many to a statement.
func (b *batch) addWrites(log []write) {
	var rows []*store.Delivery
	states := map[string]string{}
	for _, w := range log {
		switch {
		case w.query != "":
			b.add(w.query, w.args...)
		case w.insert != nil:
			rows = append(rows, w.insert)
		default:
			states[w.deliveryID] = w.state
		}
	}
	b.insertMessages(rows, states)
	var ids, values []string
	for id, state := range states {
		ids = append(ids, id)
		values = append(values, state)
	}
	if ids != nil {
		b.add(`UPDATE messages m SET state = (?2::text[])[array_position(?1::text[], m.delivery_id)]
			WHERE m.delivery_id = ANY (?1)`, ids, values)
	}
}

// insertMessages takes the rows' own states out of states.
const insertMessages = `
	INSERT INTO messages (delivery_id, message_id, channel_id, from_json, destination_type, "to", content_type, priority, type, content,
		sequence_number, context_json, ack_json, timestamp, ttl_seconds, state, destination_agent_id, created_at, content_bytes)
	SELECT a, b, nullif(c, ''), d, e, f, g, h, i, j, k, l, m, n, o, p, q, to_char(n, 'YYYY-MM-DD HH24:MI:SS'), r
	FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::bigint[], ?::text[], ?::text[],
		?::bigint[], ?::text[], ?::text[], ?::timestamptz[], ?::bigint[], ?::text[], ?::text[], ?::bigint[])
		u (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)`

// insertMessages inserts each row in its latest state, and removes that row's entry from states.
func (b *batch) insertMessages(rows []*store.Delivery, states map[string]string) {
	if len(rows) == 0 {
		return
	}
	type row = *store.Delivery
	type envelope = store.EnvelopeColumns
	envelopes := column(rows, new(tables.EnvelopeEncoder).Encode)
	takeState := func(d row) string {
		if state, ok := states[d.DeliveryID]; ok {
			delete(states, d.DeliveryID)
			return state
		}
		return d.State
	}
	b.add(insertMessages,
		column(rows, func(d row) string { return d.DeliveryID }),
		column(rows, func(d row) string { return d.MessageID }),
		column(rows, func(d row) string { return d.ChannelID }),
		column(envelopes, func(e envelope) string { return e.From }),
		column(rows, func(d row) string { return d.DestinationType }),
		column(rows, func(d row) string { return d.To }),
		column(rows, func(d row) string { return d.ContentType }),
		column(rows, func(d row) int64 { return int64(d.Priority) }),
		column(rows, func(d row) string { return d.Type }),
		column(rows, func(d row) string { return d.Content }),
		column(rows, func(d row) int64 { return d.Sequence }),
		column(envelopes, func(e envelope) string { return e.Context }),
		column(envelopes, func(e envelope) string { return e.Ack }),
		column(rows, func(d row) time.Time { return d.SentAt }),
		column(rows, func(d row) int64 { return d.TTLSeconds }),
		column(rows, takeState),
		column(rows, func(d row) string { return d.AgentID }),
		column(rows, func(d row) int64 { return d.Bytes }))
	b.insertExtras(rows)
}

// insertExtras stores the fields that the protocol's table has no columns for.
func (b *batch) insertExtras(rows []*store.Delivery) {
	type row = *store.Delivery
	var extras []row
	for _, d := range rows {
		// The copies of a message are consecutive, and share one row of extras.
		if d.HasExtras() && (extras == nil || extras[len(extras)-1].MessageID != d.MessageID) {
			extras = append(extras, d)
		}
	}
	if extras == nil {
		return
	}
	b.add(`
		INSERT INTO macp_host_messages SELECT * FROM unnest(?::text[], ?::text[], ?::boolean[], ?::boolean[], ?::boolean[],
			?::text[], ?::text[], ?::text[], ?::text[])
		ON CONFLICT DO NOTHING`,
		column(extras, func(d row) string { return d.MessageID }),
		column(extras, func(d row) string { return d.ReplyTo }),
		column(extras, func(d row) bool { return d.NotifyOnFailure }),
		column(extras, func(d row) bool { return d.DefaultTTL }),
		column(extras, func(d row) bool { return d.Overflowed }),
		column(extras, func(d row) string { return d.Routing.Name }),
		column(extras, func(d row) string { return string(d.Routing.SentFrom) }),
		column(extras, func(d row) string { return d.Routing.Asker }),
		column(extras, func(d row) string { return string(d.Routing.AskedFrom) }))
}

// toMillis truncates a time to the protocol's precision.
func toMillis(t time.Time) time.Time { return time.UnixMilli(t.UnixMilli()) }

func (b *batch) insertAcks(acks []ack) {
	if len(acks) > 0 {
		b.add(`INSERT INTO ack_states SELECT * FROM unnest(?::text[], ?::text[], ?::timestamptz[]) ON CONFLICT DO NOTHING`,
			column(acks, func(a ack) string { return a.deliveryID }), column(acks, func(a ack) string { return a.level }),
			column(acks, func(a ack) time.Time { return toMillis(a.at) }))
	}
}

func auditType(e store.AuditEvent) string { return e.Type }

func (b *batch) insertAudit(events []store.AuditEvent) {
	if len(events) == 0 {
		return
	}
	type event = store.AuditEvent
	codes := make([]string, len(events))
	metadata := make([]string, len(events))
	for i := range events {
		codes[i], metadata[i] = events[i].Columns()
	}
	b.add(`INSERT INTO audit_log (event_type, message_id, delivery_id, agent_id, channel_id, reason_code, timestamp, metadata_json)
		SELECT a, nullif(b, ''), nullif(c, ''), nullif(d, ''), nullif(e, ''), f, g, h
		FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::text[], ?::timestamptz[], ?::text[])
			u (a, b, c, d, e, f, g, h)`,
		column(events, auditType), column(events, func(e event) string { return e.MessageID }),
		column(events, func(e event) string { return e.DeliveryID }), column(events, func(e event) string { return e.AgentID }),
		column(events, func(e event) string { return e.ChannelID }), codes,
		column(events, func(e event) time.Time { return toMillis(e.At) }), metadata)
}
