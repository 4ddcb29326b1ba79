package tables

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
)

// Each store has its own queries for mail. These say where their columns go.

// DefaultTTL is store.Delivery's, for a row m of messages and its row x of macp_host_messages, if it has one.
const DefaultTTL = `coalesce(x.default_ttl, m.ttl_seconds = 3600)`

// ExtrasColumns is what a delivery and an entry have from macp_host_messages.
const ExtrasColumns = `coalesce(x.reply_to, ''), coalesce(x.notify_on_failure, false), coalesce(x.overflowed, false), ` + DefaultTTL

// IsHosted is true of a row m of messages that is for a plugin.
const IsHosted = `m.destination_agent_id IN (SELECT agent_id FROM macp_host_agents)`

// KeepDefaultTTL notes, for a message whose TTL is extended, that its sender chose none.
const KeepDefaultTTL = `INSERT INTO macp_host_messages VALUES (?, '', false, true, false) ON CONFLICT (message_id) DO UPDATE SET default_ttl = true`

// RefDest is how each of the others starts.
func RefDest(r *store.Ref) []any {
	return []any{&r.Position, &r.DeliveryID, &r.MessageID, &r.AgentID, &r.ChannelID, (*int)(&r.Priority), &r.State, &r.Bytes}
}

func DeliveryDest(d *store.Delivery) []any {
	return append(RefDest(&d.Ref), &d.DestinationType, &d.To, &d.ContentType, &d.Type, &d.Content,
		&d.FromJSON, &d.ContextJSON, &d.AckJSON, &d.Sequence, Millis(&d.SentAt), &d.TTLSeconds,
		&d.ReplyTo, &d.NotifyOnFailure, &d.Overflowed, &d.DefaultTTL, &d.Attempts)
}

func EntryDest(e *queue.Item) []any {
	return append(RefDest(&e.Ref), &e.Sequence, &e.LiveThrough, &e.TTLSeconds, &e.ReplyTo, &e.NotifyOnFailure, &e.Overflowed, &e.DefaultTTL, &e.Attempts, &e.HeldMs)
}

func CopyDest(c *store.Copy) []any {
	return append(RefDest(&c.Ref), &c.FromJSON, &c.TTLSeconds, Millis(&c.QueuedAt), Millis(&c.ReceivedAt), Millis(&c.ProcessedAt))
}

func GlanceDest(g *store.DeliverySummary) []any {
	return append(RefDest(&g.Ref), &g.From, &g.Type, &g.Text, Millis(&g.SentAt))
}

func StepDest(s *store.Step) []any { return []any{Millis(&s.At), &s.What, &s.Detail} }

func (t Tx) Receipt(senderID, key string, now time.Time) (result json.RawMessage, err error) {
	_, err = One(t.locked(Scope{ofReceipt, senderID + "/" + key}), `SELECT result_json FROM macp_host_receipts WHERE sender_id = ? AND idempotency_key = ? AND until_s >= ?`,
		[]any{senderID, key, now.Unix()}, Raw(&result))
	return result, err
}

func (t Tx) PutReceipt(senderID, key string, result json.RawMessage, until time.Time) {
	t.locked(Scope{ofReceipt, senderID + "/" + key}).Write(`INSERT INTO macp_host_receipts VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (sender_id, idempotency_key) DO UPDATE SET result_json = ?3, until_s = ?4`, senderID, key, string(result), until.Unix())
}
