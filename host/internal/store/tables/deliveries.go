package tables

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
)

// Each store has its own queries for deliveries. This file has the SQL fragments that those
// queries share, and says where their columns go. In the fragments, m is a row of messages,
// x is its row of macp_host_messages and u its row of macp_host_turns, if it has those.

const (
	// DefaultTTL is the expression for store.Delivery.DefaultTTL.
	DefaultTTL = `coalesce(x.default_ttl, m.ttl_seconds = 3600)`

	// ExtrasColumns selects the fields that a delivery and a queue item take from macp_host_messages.
	ExtrasColumns = `coalesce(x.reply_to, ''), coalesce(x.notify_on_failure, false), coalesce(x.overflowed, false), ` + DefaultTTL

	// RoutingColumns selects a store.Routing and a store.Turn.
	RoutingColumns = `coalesce(x.conversation, ''), coalesce(x.sent_from, ''), coalesce(x.asker, ''), coalesce(x.asked_from, ''),
		coalesce(u.conversation, ''), coalesce(u.host, ''), coalesce(u.joined, false), coalesce(u.wake_ms, 0), coalesce(u.resumed, false)`

	// WithRouting joins x and u.
	WithRouting = `
		LEFT JOIN macp_host_messages x ON x.message_id = m.message_id
		LEFT JOIN macp_host_turns u ON u.delivery_id = m.delivery_id`

	// PutTurn takes the arguments of TurnArgs.
	PutTurn = `
		INSERT INTO macp_host_turns VALUES (?1, ?2, ?3, ?4, ?5, ?6)
		ON CONFLICT (delivery_id) DO UPDATE SET conversation = ?2, host = ?3, joined = ?4, wake_ms = ?5, resumed = ?6`

	// IsHosted is the condition that the recipient is a plugin.
	IsHosted = `m.destination_agent_id IN (SELECT agent_id FROM macp_host_agents)`

	// KeepDefaultTTL records, for a message whose TTL is being extended, that its sender chose no TTL.
	KeepDefaultTTL = `
		INSERT INTO macp_host_messages (message_id, reply_to, notify_on_failure, default_ttl) VALUES (?, '', false, true)
		ON CONFLICT (message_id) DO UPDATE SET default_ttl = true`
)

// TurnArgs returns the arguments of PutTurn.
func TurnArgs(deliveryID string, t store.Turn) []any {
	return []any{deliveryID, string(t.Conversation), t.Host, t.Joined, t.WakeAtMs, t.Resumed}
}

// RefDest returns where the columns of a Ref go. Every row about a delivery starts with these columns.
func RefDest(r *store.Ref) []any {
	return []any{&r.Position, &r.DeliveryID, &r.MessageID, &r.AgentID, &r.ChannelID, (*int)(&r.Priority), &r.State, &r.Bytes}
}

// DeliveryRow receives a delivery as it is stored. It can be reused for each row of a query.
type DeliveryRow struct {
	delivery store.Delivery
	columns  store.EnvelopeColumns
}

// Dest returns where each column goes.
func (r *DeliveryRow) Dest() []any {
	d := &r.delivery
	dest := append(RefDest(&d.Ref), &d.DestinationType, &d.To, &d.ContentType, &d.Type, &d.Content,
		&r.columns.From, &r.columns.Context, &r.columns.Ack, &d.Sequence, Millis(&d.SentAt), &d.TTLSeconds,
		&d.ReplyTo, &d.NotifyOnFailure, &d.Overflowed, &d.DefaultTTL, &d.Attempts)
	return appendRouting(dest, &d.Routing, &d.Turn)
}

// appendRouting adds the destinations of RoutingColumns.
func appendRouting(dest []any, r *store.Routing, t *store.Turn) []any {
	return append(dest, &r.Name, conversation(&r.SentFrom), &r.Asker, conversation(&r.AskedFrom),
		conversation(&t.Conversation), &t.Host, &t.Joined, &t.WakeAtMs, &t.Resumed)
}

// appendPlacement adds the destinations of m.from_json and RoutingColumns.
func appendPlacement(dest []any, p *store.Placement) []any {
	return appendRouting(append(dest, senderID{&p.SenderID}), &p.Routing, &p.Turn)
}

func conversation(into *store.Conversation) *string { return (*string)(into) }

// Delivery decodes the row. The result is valid until the next row is read.
func (r *DeliveryRow) Delivery() *store.Delivery {
	r.delivery.Envelope = decodeEnvelope(r.columns, r.delivery.Bytes)
	return &r.delivery
}

// FirstDelivery returns the first row of a query for deliveries, or nil.
func FirstDelivery(c Conn, query string, args ...any) (*store.Delivery, error) {
	row, err := First(c, query, args, (*DeliveryRow).Dest)
	if err != nil || row == nil {
		return nil, err
	}
	return row.Delivery(), nil
}

// ItemDest returns where the columns of a queue item go.
func ItemDest(item *queue.Item) []any {
	dest := append(RefDest(&item.Ref), &item.Sequence, &item.LiveThrough, &item.TTLSeconds,
		&item.ReplyTo, &item.NotifyOnFailure, &item.Overflowed, &item.DefaultTTL, &item.Attempts, &item.RetryAtMs)
	return appendPlacement(dest, &item.Placement)
}

// CopyDest returns where the columns of a Copy go.
func CopyDest(c *store.Copy) []any {
	dest := append(RefDest(&c.Ref), &c.TTLSeconds, Millis(&c.QueuedAt), Millis(&c.ReceivedAt), Millis(&c.ProcessedAt))
	return appendPlacement(dest, &c.Placement)
}

// SummaryDest returns where the columns of a DeliverySummary go.
func SummaryDest(s *store.DeliverySummary) []any {
	return append(RefDest(&s.Ref), &s.From, &s.Type, &s.Text, Millis(&s.SentAt))
}

// DeliveryEventDest returns where the columns of a DeliveryEvent go.
func DeliveryEventDest(s *store.DeliveryEvent) []any { return []any{Millis(&s.At), &s.What, &s.Detail} }
