package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

const selectLeases = `SELECT lease_id, agent_id, session_id, until_ms, lapse_json FROM macp_host_assistants`

func leaseDest(l *store.Lease) []any {
	return []any{&l.ID, &l.AgentID, &l.SessionID, Millis(&l.Until), parsed(&l.Lapse)}
}

func (t Tx) Lease(leaseID string) (*store.Lease, error) {
	return First(t.shared(allAssistants), selectLeases+` WHERE lease_id = ?`, []any{leaseID}, leaseDest)
}

func (t Tx) LeasesOver(now time.Time) ([]store.Lease, error) {
	return Collect(t.shared(allAssistants), selectLeases+` WHERE until_ms < ? ORDER BY until_ms`, []any{now.UnixMilli()}, leaseDest)
}

func (t Tx) PutLease(l store.Lease) {
	t.locked(allAssistants).Write(`INSERT INTO macp_host_assistants VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (lease_id) DO UPDATE SET agent_id = ?2, session_id = ?3, until_ms = ?4, lapse_json = ?5`,
		l.ID, l.AgentID, l.SessionID, l.Until.UnixMilli(), string(shape.Encode(l.Lapse)))
}

func (t Tx) DeleteLease(leaseID string) {
	t.locked(allAssistants).Write(`DELETE FROM macp_host_assistants WHERE lease_id = ?`, leaseID)
}

func (t Tx) LeasesOf(agentID string) ([]store.Lease, error) {
	return Collect(t.shared(allAssistants), selectLeases+` WHERE agent_id = ?`, []any{agentID}, leaseDest)
}
