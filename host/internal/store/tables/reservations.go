package tables

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
)

type reservations struct{ *base }

func (t *Tx) Reservations() store.Reservations { return reservations{&t.base} }

func (t reservations) Get(agentID string) (*store.Reservation, error) {
	const query = `SELECT session_id, since_ms, stopped, channels_json FROM macp_host_agents WHERE agent_id = ?`
	r := &store.Reservation{AgentID: agentID}
	var channels []byte
	conn := t.shared(Scope{OfSession, agentID})
	found, err := One(conn, query, []any{agentID}, &r.SessionID, Millis(&r.Since), &r.Stopped, &channels)
	if !found {
		return nil, err
	}
	return r, json.Unmarshal(channels, &r.Channels)
}

func (t reservations) Put(r store.Reservation) {
	t.changingSession(r.AgentID).Write(`
		INSERT INTO macp_host_agents VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, since_ms = ?3, stopped = ?4, channels_json = ?5`,
		r.AgentID, r.SessionID, r.Since.UnixMilli(), r.Stopped, jsonText(r.Channels))
}

func (t reservations) Delete(agentID string) {
	t.changingSession(agentID).Write(`DELETE FROM macp_host_agents WHERE agent_id = ?`, agentID)
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ?`, agentID)
}
