package sqlite

import (
	"cmp"
	"math/bits"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// New rows are held back, and inserted many to a statement. Those of audit_log
// and ack_states wait for the commit. Those of messages are saved before any
// statement reads that table; until then, a delivery that is handed out at once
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
)

func (t *tx) Audit(e store.AuditEvent) {
	code, metadata := e.Columns()
	t.audited = append(t.audited, e.Type)
	t.audit = append(t.audit, e.Type, tables.OrNull(e.MessageID), tables.OrNull(e.DeliveryID), tables.OrNull(e.AgentID), tables.OrNull(e.ChannelID),
		code, store.FormatTime(e.At), metadata)
}

func (t *tx) RecordAck(deliveryID, level string, now time.Time) {
	t.acks = append(t.acks, deliveryID, level, store.FormatTime(now))
}

func (t *tx) holdMessage(d *store.Delivery) {
	t.writes++
	t.messages = append(t.messages, d)
}

// heldMessage relies on held rows having consecutive positions.
func (t *tx) heldMessage(position int64) *store.Delivery {
	if len(t.messages) == 0 || position < t.messages[0].Position {
		return nil
	}
	return t.messages[position-t.messages[0].Position]
}

func (t *tx) saveMessages() {
	var rows, counters []any
	for _, d := range t.messages {
		rows = append(rows, d.Position, d.DeliveryID, d.MessageID, tables.OrNull(d.ChannelID), d.FromJSON, d.DestinationType, d.To,
			d.ContentType, int64(d.Priority), d.Type, d.Content, d.Sequence, d.ContextJSON, d.AckJSON,
			store.FormatTime(d.SentAt), d.TTLSeconds, d.State, d.AgentID, d.SentAt.UTC().Format(time.DateTime))
		if next := t.cache.sequences[d.AgentID]; next == d.Sequence+1 {
			counters = append(counters, d.AgentID, next)
		}
		t.newest.message = d.Position
	}
	t.messages = nil
	insertMessages.run(t, rows)
	insertCounters.run(t, counters)
}

// flush inserts all that is held.
func (t *tx) flush() {
	t.saveMessages()
	insertAcks.run(t, t.acks)
	t.newest.audit = cmp.Or(insertAudit.run(t, t.audit), t.newest.audit)
	t.acks, t.audit = nil, nil
}

// bulkInsert has a statement for 1, 2, 4 … 32 rows.
type bulkInsert struct {
	columns    int
	statements [6]string
}

func newBulkInsert(head, tail string) *bulkInsert {
	b := &bulkInsert{columns: 1 + strings.Count(head, ",")}
	row := ", (?" + strings.Repeat(", ?", b.columns-1) + ")"
	for i := range b.statements {
		b.statements[i] = strings.TrimSpace(head + " VALUES" + strings.Repeat(row, 1<<i)[1:] + " " + tail)
	}
	return b
}

// run returns the rowid of the last row, or 0 if there are none. It does not
// count as a write, since the rows were counted or are undone where they are held.
func (b *bulkInsert) run(t *tx, values []any) (rowid int64) {
	for len(values) > 0 {
		size := min(bits.Len(uint(len(values)/b.columns)), len(b.statements)) - 1
		n := b.columns << size
		if result := t.exec(b.statements[size], values[:n]...); result != nil {
			rowid, _ = result.LastInsertId()
		}
		values = values[n:]
	}
	return rowid
}
