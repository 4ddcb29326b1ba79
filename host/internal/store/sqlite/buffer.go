package sqlite

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// New rows and state changes are buffered, and written many to a statement. Rows of audit_log
// and ack_states wait for the commit. Changes to messages are flushed before any statement reads
// that table. So a delivery that is polled at once is inserted in its final state, with no update.
//
// The statements say OR FAIL because any failure rolls back the transaction,
// and OR ABORT would have SQLite journal each statement's pages.
var (
	insertMessages = newBulkInsert(`INSERT OR FAIL INTO messages (rowid, delivery_id, message_id, channel_id, from_json,
		destination_type, "to", content_type, priority, type, content, sequence_number, context_json, ack_json,
		timestamp, ttl_seconds, state, destination_agent_id, created_at)`, "")
	insertExtras = newBulkInsert(`INSERT OR REPLACE INTO macp_host_messages (message_id, reply_to, notify_on_failure,
		default_ttl, overflowed, conversation, sent_from, asker, asked_from)`, "")
	insertCounters = newBulkInsert(`INSERT OR FAIL INTO sequence_counters (destination_key, next_sequence)`,
		`ON CONFLICT DO UPDATE SET next_sequence = excluded.next_sequence`)
	insertAcks  = newBulkInsert(`INSERT OR IGNORE INTO ack_states (delivery_id, ack_level, timestamp)`, "")
	insertAudit = newBulkInsert(`INSERT OR FAIL INTO audit_log (event_type, message_id, delivery_id, agent_id, channel_id,
		reason_code, timestamp, metadata_json)`, "")
	updateState = newBulk(`UPDATE OR FAIL messages SET state = ? WHERE rowid IN (…)`, "?")
)

// buffer holds what a transaction has yet to write.
type buffer struct {
	messages     []*store.Delivery
	stateChanges []stateChange
	acks         []ack
	audit        []store.AuditEvent
}

// stateChange is a new state for a row that is in the table.
type stateChange struct {
	position         int64
	messageID, state string
}

type ack struct {
	deliveryID, level string
	at                time.Time
}

// reset returns an empty buffer that reuses the capacity of the longer lists.
func (b *buffer) reset() buffer {
	if cap(b.acks)+cap(b.audit) > 8*maxGroup {
		return buffer{}
	}
	return buffer{acks: b.acks[:0], audit: b.audit[:0]}
}

func (t *tx) Audit(e store.AuditEvent) {
	t.audited = append(t.audited, e.Type)
	t.audit = append(t.audit, e)
}

func (t *tx) bufferMessage(d *store.Delivery) {
	t.writes++
	t.messages = append(t.messages, d)
}

// bufferState relies on the buffered rows having consecutive positions.
func (t *tx) bufferState(ref store.Ref, state string) {
	t.writes++
	if len(t.messages) > 0 && ref.Position >= t.messages[0].Position {
		t.messages[ref.Position-t.messages[0].Position].State = state
	} else {
		t.stateChanges = append(t.stateChanges, stateChange{ref.Position, ref.MessageID, state})
	}
}

// hasChangesTo reports whether the buffer has rows or state changes of a message.
func (b *buffer) hasChangesTo(messageID string) bool {
	return slices.ContainsFunc(b.messages, func(d *store.Delivery) bool { return d.MessageID == messageID }) ||
		slices.ContainsFunc(b.stateChanges, func(m stateChange) bool { return m.messageID == messageID })
}

// flushMessages writes the buffered changes to the messages table.
func (t *tx) flushMessages() {
	if len(t.messages)+len(t.stateChanges) == 0 {
		return
	}
	t.writeStateChanges()
	t.writeMessages()
	t.messages = nil
	t.stateChanges = nil
}

// writeStateChanges keeps the changes in order. Consecutive changes to the same state share a statement.
func (t *tx) writeStateChanges() {
	for changes := t.stateChanges; len(changes) > 0; {
		n := slices.IndexFunc(changes, func(c stateChange) bool { return c.state != changes[0].state })
		if n < 0 {
			n = len(changes)
		}
		runBulk(t, updateState, changes[:n], func(values []any, c *stateChange) []any {
			if len(values) == 0 {
				values = append(values, c.state)
			}
			return append(values, c.position)
		})
		changes = changes[n:]
	}
}

// writeMessages inserts the buffered deliveries, and updates their recipients' sequence counters.
func (t *tx) writeMessages() {
	var lastOfRecipient, withExtras []*store.Delivery
	var times timeFormatter
	var encoder tables.EnvelopeEncoder
	runBulk(t, insertMessages, t.messages, func(values []any, row **store.Delivery) []any {
		d := *row
		t.newest.message = d.Position
		if t.cache.sequences[d.AgentID] == d.Sequence+1 {
			lastOfRecipient = append(lastOfRecipient, d)
		}
		if d.HasExtras() {
			withExtras = append(withExtras, d)
		}
		envelope := encoder.Encode(d)
		return append(values, d.Position, d.DeliveryID, d.MessageID, tables.OrNull(d.ChannelID), envelope.From, d.DestinationType, d.To,
			d.ContentType, int64(d.Priority), d.Type, d.Content, d.Sequence, envelope.Context, envelope.Ack,
			times.of(d.SentAt), d.TTLSeconds, d.State, d.AgentID, times.inSeconds(d.SentAt))
	})
	runBulk(t, insertExtras, withExtras, func(values []any, row **store.Delivery) []any {
		d := *row
		return append(values, d.MessageID, d.ReplyTo, d.NotifyOnFailure, d.DefaultTTL, d.Overflowed,
			d.Routing.Name, string(d.Routing.SentFrom), d.Routing.Asker, string(d.Routing.AskedFrom))
	})
	runBulk(t, insertCounters, lastOfRecipient, func(values []any, d **store.Delivery) []any {
		return append(values, (*d).AgentID, (*d).Sequence+1)
	})
}

// flush writes the whole buffer.
func (t *tx) flush() {
	t.flushMessages()
	var times timeFormatter
	runBulk(t, insertAcks, t.acks, func(values []any, a *ack) []any {
		return append(values, a.deliveryID, a.level, times.of(a.at))
	})
	lastAuditID := runBulk(t, insertAudit, t.audit, func(values []any, e *store.AuditEvent) []any {
		code, metadata := e.Columns()
		return append(values, e.Type, tables.OrNull(e.MessageID), tables.OrNull(e.DeliveryID), tables.OrNull(e.AgentID),
			tables.OrNull(e.ChannelID), code, times.of(e.At), metadata)
	})
	if lastAuditID != 0 {
		t.newest.audit = lastAuditID
	}
	t.conn.spareBuffer = t.reset()
	t.buffer = buffer{}
}

// timeFormatter formats the times of consecutive rows, which mostly fall in the same millisecond.
type timeFormatter struct {
	ms, second int64
	// These hold strings, which are converted to an interface value only once.
	msText, secondText any
}

func (f *timeFormatter) of(at time.Time) any {
	if f.msText == nil || f.ms != at.UnixMilli() {
		f.ms = at.UnixMilli()
		f.msText = store.FormatTime(at)
	}
	return f.msText
}

// inSeconds formats a time for created_at.
func (f *timeFormatter) inSeconds(at time.Time) any {
	if f.secondText == nil || f.second != at.Unix() {
		f.second = at.Unix()
		f.secondText = at.UTC().Format(time.DateTime)
	}
	return f.secondText
}
