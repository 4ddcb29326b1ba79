package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type deadLetters struct{ *base }

func (t *Tx) DeadLetters() store.DeadLetters { return deadLetters{&t.base} }

func deadLetterDest(d *store.DeadLetter) []any {
	return []any{&d.DeliveryID, &d.AgentID, &d.Reason, &d.Error, &d.Attempts, Millis(&d.At)}
}

func (t deadLetters) Put(d store.DeadLetter) {
	t.conn.Write(`
		INSERT INTO macp_host_dead_letters (delivery_id, agent_id, reason, error, attempts, at_ms, prunable)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (delivery_id) DO UPDATE
		SET reason = ?3, error = ?4, attempts = ?5, at_ms = ?6, closed_ms = NULL, prunable = ?7`,
		d.DeliveryID, d.AgentID, d.Reason, d.Error, d.Attempts, d.At.UnixMilli(), d.Prunable)
}

func (t deadLetters) List(q store.DeadLetterQuery) ([]store.DeadLetter, error) {
	const selectOpen = `
		SELECT delivery_id, agent_id, reason, error, attempts, at_ms FROM macp_host_dead_letters
		WHERE closed_ms IS NULL AND (?1 = '' OR agent_id = ?1)`
	if q.DeliveryID != "" {
		conn := t.locked(Scope{ofDeadLetter, q.DeliveryID})
		return Collect(conn, selectOpen+` AND delivery_id = ?2`, []any{q.AgentID, q.DeliveryID}, deadLetterDest)
	}
	return Collect(t.conn, selectOpen+` ORDER BY at_ms, rowid LIMIT ?2`, []any{q.AgentID, q.Limit}, deadLetterDest)
}

func (t deadLetters) CountByAgent() (map[string]int, error) {
	const query = `SELECT agent_id, count(*) FROM macp_host_dead_letters WHERE closed_ms IS NULL GROUP BY agent_id`
	return countByAgent[int](t.conn, query)
}

func (t deadLetters) Close(deliveryID string, now time.Time) {
	const statement = `UPDATE macp_host_dead_letters SET closed_ms = ? WHERE delivery_id = ?`
	t.locked(Scope{ofDeadLetter, deliveryID}).Write(statement, now.UnixMilli(), deliveryID)
}
