package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

var selectSessions = `
	SELECT s.agent_id, s.session_id, ifnull(a.name, s.agent_id), s.state = 'active', ` + millisOf("s.registered_at") + `,
	       ifnull(h.session_id, ''), s.capabilities_json, s.interest_tags_json, s.queue_preferences_json
	FROM sessions s LEFT JOIN agents a USING (agent_id) LEFT JOIN macp_host_agents h USING (agent_id)`

func (t *tx) sessions(query string, args ...any) (all []store.Session, err error) {
	var s store.Session
	var capabilities, tags, preferences string
	dest := []any{&s.AgentID, &s.ID, &s.Name, &s.Active, millis{&s.RegisteredAt}, &s.HostedID, &capabilities, &tags, &preferences}
	err = t.scan(query, args, dest, func() bool {
		s.Settings = store.ParseSettings(capabilities, tags, preferences)
		all = append(all, s)
		return true
	})
	return all, err
}

func (t *tx) Session(agentID string) (*store.Session, error) {
	if s := t.cache.sessions[agentID]; s != nil {
		return s, t.err
	}
	found, err := t.sessions(selectSessions+` WHERE s.agent_id = ?`, agentID)
	if len(found) == 0 {
		return nil, err
	}
	t.cache.sessions[agentID] = &found[0]
	return &found[0], err
}

func (t *tx) SessionOwner(sessionID string) (agentID string, err error) {
	_, err = t.one(`SELECT agent_id FROM sessions WHERE session_id = ?`, []any{sessionID}, &agentID)
	return agentID, err
}

func (t *tx) AllSessions() ([]store.Session, error) {
	return t.sessions(selectSessions + ` ORDER BY s.agent_id`)
}

func (t *tx) PutSession(s store.Session) {
	if old, _ := t.Session(s.AgentID); old != nil && old.ID != s.ID {
		t.moveWorkspaceRows(old.ID, s.ID)
	}
	delete(t.cache.sessions, s.AgentID)
	now := store.FormatTime(s.RegisteredAt)
	capabilities, tags, preferences := s.Columns()
	// Upserts, because the delete that REPLACE implies would cascade.
	t.write(`
		INSERT INTO agents (agent_id, name, created_at, last_registered_at) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT DO UPDATE SET name = ?2, last_registered_at = ?3`, s.AgentID, s.Name, now)
	t.write(`
		INSERT INTO sessions (agent_id, session_id, capabilities_json, interest_tags_json, queue_preferences_json, state, registered_at)
		VALUES (?1, ?2, ?3, ?4, ?5, 'active', ?6)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, capabilities_json = ?3, interest_tags_json = ?4,
			queue_preferences_json = ?5, state = 'active', registered_at = ?6`,
		s.AgentID, s.ID, capabilities, tags, preferences, now)
}

// moveWorkspaceRows hands an agent's claims and tasks to its new session. Their
// foreign keys have no ON UPDATE action and would otherwise block the change.
func (t *tx) moveWorkspaceRows(from, to string) {
	if t.err == nil {
		t.err = t.conn.script("PRAGMA defer_foreign_keys = ON")
	}
	t.write(`UPDATE macp_ext_file_claims SET session_id = ? WHERE session_id = ?`, to, from)
	t.write(`UPDATE macp_ext_tasks SET assigned_session_id = ? WHERE assigned_session_id = ?`, to, from)
}

func (t *tx) EndSession(agentID string) {
	delete(t.cache.sessions, agentID)
	t.write(`UPDATE sessions SET state = 'deregistered' WHERE agent_id = ?`, agentID)
}

func (t *tx) ChannelOpen(channelID string) (bool, error) {
	return t.one(`SELECT 1 FROM channels WHERE channel_id = ? AND state = 'active'`, []any{channelID}, new(int))
}

func (t *tx) Members(channelID string) ([]string, error) {
	return t.strings(`
		SELECT m.agent_id FROM channel_members m JOIN sessions s USING (session_id)
		WHERE m.channel_id = ? AND s.state = 'active' ORDER BY m.agent_id`, channelID)
}

func (t *tx) IsMember(channelID, agentID, sessionID string) (bool, error) {
	return t.one(`SELECT 1 FROM channel_members WHERE channel_id = ? AND agent_id = ? AND session_id = ?`,
		[]any{channelID, agentID, sessionID}, new(int))
}

func (t *tx) ChannelsOf(agentID string) ([]string, error) {
	return t.strings(`SELECT channel_id FROM channel_members WHERE agent_id = ? ORDER BY channel_id`, agentID)
}

func (t *tx) Join(channelID, agentID, sessionID string, now time.Time) {
	at := store.FormatTime(now)
	t.write(`INSERT INTO channels (channel_id, created_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, channelID, at)
	t.write(`
		INSERT INTO channel_members (channel_id, agent_id, session_id, joined_at) VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT DO UPDATE SET session_id = ?3, joined_at = ?4`, channelID, agentID, sessionID, at)
}

func (t *tx) Leave(channelID, agentID string) {
	t.write(`DELETE FROM channel_members WHERE channel_id = ? AND agent_id = ?`, channelID, agentID)
}

func (t *tx) LeaveAll(agentID string) {
	t.write(`DELETE FROM channel_members WHERE agent_id = ?`, agentID)
}
