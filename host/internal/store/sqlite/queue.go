package sqlite

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// queue loads an agent's pending deliveries. The protocol's indexes cannot
// count or order them without reading all, and one more index would slow every write.
func (t *tx) queue(agentID string) (*queue.Queue, error) {
	if q := t.cache.queues[agentID]; q != nil {
		return q, t.err
	}
	t.saveMessages()
	entries, err := tables.Collect(t, `
		SELECT `+refColumns+`, `+sequence+`, `+liveThrough+`, `+ttl+`, `+tables.ExtrasColumns+`, ifnull(r.attempts, 0), ifnull(r.not_before_ms, 0)
		FROM messages m`+withExtras+` WHERE m.destination_agent_id = ? AND m.state IN ('queued', 'surfaced')
		  AND typeof(m.delivery_id) = 'text'`, []any{agentID}, tables.EntryDest)
	q := queue.Of(entries)
	t.cache.queues[agentID] = q
	for e := range q.All() {
		t.cache.pending[e.DeliveryID] = e
	}
	return q, err
}

func (t *tx) Pending(query store.PendingQuery, visit func(*store.Delivery) bool) error {
	q, err := t.queue(query.AgentID)
	for e := range q.Select(query) {
		row := e.Row
		if row == nil {
			if row, err = t.deliveryWhere(`m.rowid = ?`, e.Position); row == nil {
				break
			}
		}
		if !visit(e.Delivery(row)) {
			break
		}
	}
	return err
}

func (*tx) Preload([]string) {}
