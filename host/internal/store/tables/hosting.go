package tables

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

func (t Tx) Hosted(agentID string) (*store.Hosted, error) {
	h := store.Hosted{AgentID: agentID}
	var channels []byte
	found, err := One(t.shared(Scope{OfSession, agentID}), `SELECT session_id, since_ms, stopped, channels_json FROM macp_host_agents WHERE agent_id = ?`,
		[]any{agentID}, &h.SessionID, Millis(&h.Since), &h.Stopped, &channels)
	if !found {
		return nil, err
	}
	return &h, json.Unmarshal(channels, &h.Channels)
}

func (t Tx) PutHosted(h store.Hosted) {
	t.changing(h.AgentID).Write(`INSERT INTO macp_host_agents VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, since_ms = ?3, stopped = ?4, channels_json = ?5`,
		h.AgentID, h.SessionID, h.Since.UnixMilli(), h.Stopped, string(shape.Encode(h.Channels)))
}

func (t Tx) DeleteHosted(agentID string) {
	t.changing(agentID).Write(`DELETE FROM macp_host_agents WHERE agent_id = ?`, agentID)
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ?`, agentID)
}
