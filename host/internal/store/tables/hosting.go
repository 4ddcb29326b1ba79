package tables

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

func (t Tx) Hosted(agentID string) (*store.Reservation, error) {
	h := store.Reservation{AgentID: agentID}
	var channels []byte
	found, err := One(t.shared(Scope{OfSession, agentID}), `SELECT session_id, since_ms, stopped, channels_json FROM macp_host_agents WHERE agent_id = ?`,
		[]any{agentID}, &h.SessionID, Millis(&h.Since), &h.Stopped, &channels)
	if !found {
		return nil, err
	}
	return &h, json.Unmarshal(channels, &h.Channels)
}

func (t Tx) PutHosted(h store.Reservation) {
	t.changing(h.AgentID).Write(`INSERT INTO macp_host_agents VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, since_ms = ?3, stopped = ?4, channels_json = ?5`,
		h.AgentID, h.SessionID, h.Since.UnixMilli(), h.Stopped, string(shape.Encode(h.Channels)))
}

func (t Tx) DeleteHosted(agentID string) {
	t.changing(agentID).Write(`DELETE FROM macp_host_agents WHERE agent_id = ?`, agentID)
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ?`, agentID)
}

func (t Tx) Holder(agentID string) (*store.Owner, error) {
	return First(t.shared(Scope{OfSession, agentID}), `SELECT agent_id, session_id, source, digest, managed, start_error FROM macp_host_owners WHERE agent_id = ?`,
		[]any{agentID}, func(h *store.Owner) []any {
			return []any{&h.AgentID, &h.SessionID, &h.Source, &h.Digest, &h.Managed, &h.StartError}
		})
}

func (t Tx) PutHolder(h store.Owner) {
	t.locked(Scope{OfSession, h.AgentID}).Write(`INSERT INTO macp_host_owners VALUES (?1, ?2, ?3, ?4, ?5, ?6)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, source = ?3, digest = ?4, managed = ?5, start_error = ?6`, h.AgentID, h.SessionID, h.Source, h.Digest, h.Managed, h.StartError)
}

func (t Tx) Guards() ([]store.Guard, error) {
	return Collect(t.locked(allGuards), `SELECT entry_id, hooks_json, intercept_json FROM macp_host_guards ORDER BY entry_id`,
		nil, func(g *store.Guard) []any { return []any{&g.EntryID, parsed(&g.Hooks), parsed(&g.Intercept)} })
}

func (t Tx) PutGuard(g store.Guard) {
	t.locked(allGuards).Write(`INSERT INTO macp_host_guards VALUES (?1, ?2, ?3) ON CONFLICT (entry_id) DO UPDATE SET hooks_json = ?2, intercept_json = ?3`,
		g.EntryID, string(shape.Encode(g.Hooks)), string(shape.Encode(g.Intercept)))
}

func (t Tx) DeleteGuard(entryID string) {
	t.locked(allGuards).Write(`DELETE FROM macp_host_guards WHERE entry_id = ?`, entryID)
}
