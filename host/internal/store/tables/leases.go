package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type leases struct{ *base }

func (t *Tx) Leases() store.Leases { return leases{&t.base} }

const selectLeases = `SELECT lease_id, agent_id, session_id, until_ms, lapse_json FROM macp_host_assistants`

func leaseDest(l *store.Lease) []any {
	return []any{&l.ID, &l.AgentID, &l.SessionID, Millis(&l.Until), parsed(&l.Lapse)}
}

func (t leases) Get(leaseID string) (*store.Lease, error) {
	return First(t.shared(allLeases), selectLeases+` WHERE lease_id = ?`, []any{leaseID}, leaseDest)
}

func (t leases) Expired(now time.Time) ([]store.Lease, error) {
	const query = selectLeases + ` WHERE until_ms < ? ORDER BY until_ms`
	return Collect(t.shared(allLeases), query, []any{now.UnixMilli()}, leaseDest)
}

func (t leases) OfAgent(agentID string) ([]store.Lease, error) {
	return Collect(t.shared(allLeases), selectLeases+` WHERE agent_id = ?`, []any{agentID}, leaseDest)
}

func (t leases) Put(l store.Lease) {
	t.locked(allLeases).Write(`
		INSERT INTO macp_host_assistants VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (lease_id) DO UPDATE SET agent_id = ?2, session_id = ?3, until_ms = ?4, lapse_json = ?5`,
		l.ID, l.AgentID, l.SessionID, l.Until.UnixMilli(), jsonText(l.Lapse))
}

func (t leases) Delete(leaseID string) {
	t.locked(allLeases).Write(`DELETE FROM macp_host_assistants WHERE lease_id = ?`, leaseID)
}
