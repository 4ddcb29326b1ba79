package sqlite

import (
	"cmp"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// New rows and new states are held back, and written many to a statement. Rows of
// audit_log and ack_states wait for the commit. What is for messages is saved before
// any statement reads that table; until then, a delivery that is handed out at once
// is written once, and not inserted and updated.
//
// The statements say OR FAIL because any failure rolls back the transaction,
// and OR ABORT would have SQLite journal each statement's pages.
var (
	insertMessages = newBulkInsert(`INSERT OR FAIL INTO messages (rowid, delivery_id, message_id, channel_id, from_json, destination_type, "to",
		content_type, priority, type, content, sequence_number, context_json, ack_json, timestamp, ttl_seconds, state, destination_agent_id, created_at)`, "")
	insertCounters = newBulkInsert(`INSERT OR FAIL INTO sequence_counters (destination_key, next_sequence)`,
		`ON CONFLICT DO UPDATE SET next_sequence = excluded.next_sequence`)
	insertAcks  = newBulkInsert(`INSERT OR IGNORE INTO ack_states (delivery_id, ack_level, timestamp)`, "")
	insertAudit = newBulkInsert(`INSERT OR FAIL INTO audit_log (event_type, message_id, delivery_id, agent_id, channel_id, reason_code, timestamp, metadata_json)`, "")
	updateState = newBulk(`UPDATE OR FAIL messages SET state = ? WHERE rowid IN (…)`, "?")
)

// held is what a transaction has yet to write.
type held struct {
	messages []*store.Delivery
	moves    []move
	acks     []ack
	audit    []store.AuditEvent
}

// move is a new state for a row that is in the table.
type move struct {
	position         int64
	messageID, state string
}

type ack struct {
	deliveryID, level string
	at                time.Time
}

// emptied keeps the room of the longer lists, for the next transaction.
func (h *held) emptied() held {
	if cap(h.acks)+cap(h.audit) > 8*maxGroup {
		return held{}
	}
	return held{acks: h.acks[:0], audit: h.audit[:0]}
}

func (t *tx) Audit(e store.AuditEvent) {
	t.audited, t.audit = append(t.audited, e.Type), append(t.audit, e)
}

func (t *tx) holdMessage(d *store.Delivery) {
	t.writes++
	t.messages = append(t.messages, d)
}

// holdState relies on held rows having consecutive positions.
func (t *tx) holdState(ref store.Ref, state string) {
	if t.writes++; len(t.messages) > 0 && ref.Position >= t.messages[0].Position {
		t.messages[ref.Position-t.messages[0].Position].State = state
	} else {
		t.moves = append(t.moves, move{ref.Position, ref.MessageID, state})
	}
}

// holdsAnyOf reports whether the table is behind on a message.
func (h *held) holdsAnyOf(messageID string) bool {
	return slices.ContainsFunc(h.messages, func(d *store.Delivery) bool { return d.MessageID == messageID }) ||
		slices.ContainsFunc(h.moves, func(m move) bool { return m.messageID == messageID })
}

func (t *tx) saveMessages() {
	if len(t.messages)+len(t.moves) == 0 {
		return
	}
	for moves := t.moves; len(moves) > 0; {
		alike := slices.IndexFunc(moves, func(m move) bool { return m.state != moves[0].state })
		if alike < 0 {
			alike = len(moves)
		}
		runBulk(t, updateState, moves[:alike], func(values []any, m *move) []any {
			if len(values) == 0 {
				values = append(values, m.state)
			}
			return append(values, m.position)
		})
		moves = moves[alike:]
	}
	var last []*store.Delivery // of each recipient
	var stamp stamps
	var encoder tables.EnvelopeEncoder
	runBulk(t, insertMessages, t.messages, func(values []any, row **store.Delivery) []any {
		d := *row
		if t.newest.message = d.Position; t.cache.sequences[d.AgentID] == d.Sequence+1 {
			last = append(last, d)
		}
		envelope := encoder.Encode(d)
		return append(values, d.Position, d.DeliveryID, d.MessageID, tables.OrNull(d.ChannelID), envelope.From, d.DestinationType, d.To,
			d.ContentType, int64(d.Priority), d.Type, d.Content, d.Sequence, envelope.Context, envelope.Ack,
			stamp.of(d.SentAt), d.TTLSeconds, d.State, d.AgentID, stamp.inSeconds(d.SentAt))
	})
	runBulk(t, insertCounters, last, func(values []any, d **store.Delivery) []any { return append(values, (*d).AgentID, (*d).Sequence+1) })
	t.messages, t.moves = nil, nil
}

// flush writes all that is held.
func (t *tx) flush() {
	t.saveMessages()
	var stamp stamps
	runBulk(t, insertAcks, t.acks, func(values []any, a *ack) []any { return append(values, a.deliveryID, a.level, stamp.of(a.at)) })
	t.newest.audit = cmp.Or(runBulk(t, insertAudit, t.audit, func(values []any, e *store.AuditEvent) []any {
		code, metadata := e.Columns()
		return append(values, e.Type, tables.OrNull(e.MessageID), tables.OrNull(e.DeliveryID), tables.OrNull(e.AgentID), tables.OrNull(e.ChannelID),
			code, stamp.of(e.At), metadata)
	}), t.newest.audit)
	t.conn.spareHeld, t.held = t.emptied(), held{}
}

// stamps formats the times of a run of rows, most of which share their millisecond.
type stamps struct {
	ms, s        int64
	exact, whole any
}

func (s *stamps) of(at time.Time) any {
	if s.exact == nil || s.ms != at.UnixMilli() {
		s.ms, s.exact = at.UnixMilli(), store.FormatTime(at)
	}
	return s.exact
}

// inSeconds is the form of created_at.
func (s *stamps) inSeconds(at time.Time) any {
	if s.whole == nil || s.s != at.Unix() {
		s.s, s.whole = at.Unix(), at.UTC().Format(time.DateTime)
	}
	return s.whole
}
