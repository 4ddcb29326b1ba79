package tables

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
)

// Each store has its own queries for mail. These say where their columns go.

// RefDest is how each of the others starts.
func RefDest(r *store.Ref) []any {
	return []any{&r.Position, &r.DeliveryID, &r.MessageID, &r.AgentID, &r.ChannelID, (*int)(&r.Priority), &r.State, &r.Bytes}
}

func DeliveryDest(d *store.Delivery) []any {
	return append(RefDest(&d.Ref), &d.DestinationType, &d.To, &d.ContentType, &d.Type, &d.Content,
		&d.FromJSON, &d.ContextJSON, &d.AckJSON, &d.Sequence, Millis(&d.SentAt), &d.TTLSeconds,
		&d.ReplyTo, &d.NotifyOnFailure, &d.Attempts)
}

func EntryDest(e *queue.Entry) []any {
	return append(RefDest(&e.Ref), &e.Sequence, &e.LiveThrough, &e.ReplyTo, &e.Attempts, &e.HeldMs)
}

func CopyDest(c *store.Copy) []any {
	return append(RefDest(&c.Ref), &c.FromJSON, Millis(&c.QueuedAt), Millis(&c.ReceivedAt), Millis(&c.ProcessedAt))
}

func GlanceDest(g *store.Glance) []any {
	return append(RefDest(&g.Ref), &g.From, &g.Type, &g.Text, Millis(&g.SentAt))
}

func StepDest(s *store.Step) []any { return []any{Millis(&s.At), &s.What, &s.Detail} }
