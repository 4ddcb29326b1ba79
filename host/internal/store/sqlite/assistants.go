package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

const selectLeases = `SELECT lease_id, agent_id, session_id, until_ms, lapse_json FROM macp_host_assistants`

func leaseDest(l *store.Lease) []any {
	return []any{&l.ID, &l.AgentID, &l.SessionID, millis{&l.Until}, parsed(&l.Lapse)}
}

func (t *tx) Lease(leaseID string) (*store.Lease, error) {
	return first(t, selectLeases+` WHERE lease_id = ?`, []any{leaseID}, leaseDest)
}

func (t *tx) LeasesOver(now time.Time) ([]store.Lease, error) {
	return collect(t, selectLeases+` WHERE until_ms < ? ORDER BY until_ms`, []any{now.UnixMilli()}, leaseDest)
}

func (t *tx) PutLease(l store.Lease) {
	t.write(`INSERT OR REPLACE INTO macp_host_assistants VALUES (?, ?, ?, ?, ?)`,
		l.ID, l.AgentID, l.SessionID, l.Until.UnixMilli(), string(shape.Encode(l.Lapse)))
}

func (t *tx) DeleteLease(leaseID string) {
	t.write(`DELETE FROM macp_host_assistants WHERE lease_id = ?`, leaseID)
}

func (t *tx) LeasesOf(agentID string) ([]store.Lease, error) {
	return collect(t, selectLeases+` WHERE agent_id = ?`, []any{agentID}, leaseDest)
}
