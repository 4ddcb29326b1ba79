package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

func (t Tx) PutDeadLetter(d store.DeadLetter) {
	t.conn.Write(`INSERT INTO macp_host_dead_letters (delivery_id, agent_id, reason, error, attempts, at_ms, prunable) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (delivery_id) DO UPDATE SET reason = ?3, error = ?4, attempts = ?5, at_ms = ?6, closed_ms = NULL, prunable = ?7`,
		d.DeliveryID, d.AgentID, d.Reason, d.Error, d.Attempts, d.At.UnixMilli(), d.Prunable)
}

func (t Tx) DeadLetters(q store.DeadLetterQuery) ([]store.DeadLetter, error) {
	const open = `SELECT delivery_id, agent_id, reason, error, attempts, at_ms FROM macp_host_dead_letters
		WHERE closed_ms IS NULL AND (?1 = '' OR agent_id = ?1)`
	query, args := open+` ORDER BY at_ms, rowid LIMIT ?2`, []any{q.AgentID, q.Limit}
	if q.DeliveryID != "" {
		t.conn.Lock(Scope{ofDeadLetter, q.DeliveryID})
		query, args = open+` AND delivery_id = ?2`, []any{q.AgentID, q.DeliveryID}
	}
	return Collect(t.conn, query, args, func(d *store.DeadLetter) []any {
		return []any{&d.DeliveryID, &d.AgentID, &d.Reason, &d.Error, &d.Attempts, Millis(&d.At)}
	})
}

func (t Tx) CountDeadLetters() (map[string]int, error) {
	counts := map[string]int{}
	var agentID string
	var n int
	return counts, t.conn.Scan(`SELECT agent_id, count(*) FROM macp_host_dead_letters WHERE closed_ms IS NULL GROUP BY agent_id`,
		nil, []any{&agentID, &n}, func() bool {
			counts[agentID] = n
			return true
		})
}

func (t Tx) CloseDeadLetter(deliveryID string, now time.Time) {
	t.locked(Scope{ofDeadLetter, deliveryID}).Write(`UPDATE macp_host_dead_letters SET closed_ms = ? WHERE delivery_id = ?`, now.UnixMilli(), deliveryID)
}
