package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// SelectSessions reads the sessions s, each into a SessionRow.
func (d *Dialect) SelectSessions() string {
	return `SELECT s.agent_id, s.session_id, coalesce(a.name, s.agent_id), s.state = 'active', ` + d.Millis("s.registered_at") + `,
		coalesce(h.session_id, ''), ` + d.Lease + `, s.capabilities_json, s.interest_tags_json, s.queue_preferences_json
		FROM sessions s LEFT JOIN agents a USING (agent_id) LEFT JOIN macp_host_agents h USING (agent_id)`
}

// SessionRow is a session as it is stored.
type SessionRow struct {
	session store.Session
	columns [3]string
	// parsed has the columns that session's settings are from. Rows in turn mostly have the same.
	parsed *[3]string
}

// Dest says where each column goes.
func (r *SessionRow) Dest() []any {
	s := &r.session
	return []any{&s.AgentID, &s.ID, &s.Name, &s.Active, Millis(&s.RegisteredAt), &s.HostedID, &s.Lease, &r.columns[0], &r.columns[1], &r.columns[2]}
}

// Session parses the row.
func (r *SessionRow) Session() *store.Session {
	if r.parsed == nil || *r.parsed != r.columns {
		r.session.Settings, r.parsed = store.ParseSettings(r.columns[0], r.columns[1], r.columns[2]), new(r.columns)
	}
	return new(r.session)
}

// changing is for a write to what a session is read from.
func (t Tx) changing(agentID string) Conn {
	t.locked(Scope{OfSession, agentID}).ForgetSession(agentID)
	return t.conn
}

func (t Tx) SessionOwner(sessionID string) (agentID string, err error) {
	_, err = One(t.locked(Scope{ofSessionID, sessionID}), `SELECT agent_id FROM sessions WHERE session_id = ?`, []any{sessionID}, &agentID)
	return agentID, err
}

func (t Tx) AllSessions() (all []store.Session, err error) {
	var row SessionRow
	err = t.conn.Scan(t.dialect.SelectSessions()+` ORDER BY s.agent_id`, nil, row.Dest(), func() bool {
		all = append(all, *row.Session())
		return true
	})
	return all, err
}

func (t Tx) PutSession(s store.Session) {
	if old, _ := t.locked(Scope{OfSession, s.AgentID}).Session(s.AgentID); old != nil && old.ID != s.ID {
		t.locked(allClaims).Write(`UPDATE macp_ext_file_claims SET session_id = ? WHERE session_id = ?`, s.ID, old.ID)
		t.locked(allTasks).Write(`UPDATE macp_ext_tasks SET assigned_session_id = ? WHERE assigned_session_id = ?`, s.ID, old.ID)
	}
	now := store.FormatTime(s.RegisteredAt)
	capabilities, tags, preferences := s.Columns()
	// Upserts, because the delete that REPLACE implies would cascade.
	t.changing(s.AgentID).Write(`
		INSERT INTO agents (agent_id, name, created_at, last_registered_at) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT (agent_id) DO UPDATE SET name = ?2, last_registered_at = ?3`, s.AgentID, s.Name, now)
	t.conn.Write(`
		INSERT INTO sessions (agent_id, session_id, capabilities_json, interest_tags_json, queue_preferences_json, state, registered_at)
		VALUES (?1, ?2, ?3, ?4, ?5, 'active', ?6)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, capabilities_json = ?3, interest_tags_json = ?4,
			queue_preferences_json = ?5, state = 'active', registered_at = ?6`,
		s.AgentID, s.ID, capabilities, tags, preferences, now)
}

func (t Tx) EndSession(agentID string) {
	t.changing(agentID).Write(`UPDATE sessions SET state = 'deregistered' WHERE agent_id = ?`, agentID)
}

func (t Tx) ChannelOpen(channelID string) (bool, error) {
	return One(t.shared(Scope{ofChannel, channelID}), `SELECT 1 FROM channels WHERE channel_id = ? AND state = 'active'`, []any{channelID}, new(int))
}

func (t Tx) Members(channelID string) ([]string, error) {
	return Strings(t.shared(Scope{ofChannel, channelID}), `
		SELECT m.agent_id FROM channel_members m JOIN sessions s USING (session_id)
		WHERE m.channel_id = ? AND s.state = 'active' ORDER BY m.agent_id`, channelID)
}

func (t Tx) IsMember(channelID, agentID, sessionID string) (bool, error) {
	return One(t.shared(Scope{OfSession, agentID}), `SELECT 1 FROM channel_members WHERE channel_id = ? AND agent_id = ? AND session_id = ?`,
		[]any{channelID, agentID, sessionID}, new(int))
}

func (t Tx) ChannelsOf(agentID string) ([]string, error) {
	return Strings(t.shared(Scope{OfSession, agentID}), `SELECT channel_id FROM channel_members WHERE agent_id = ? ORDER BY channel_id`, agentID)
}

// membership is for a write to a row that is read from both of its sides.
func (t Tx) membership(channelID, agentID string) Conn {
	t.conn.Lock(Scope{OfSession, agentID})
	return t.locked(Scope{ofChannel, channelID})
}

func (t Tx) Join(channelID, agentID, sessionID string, now time.Time) {
	at := store.FormatTime(now)
	t.membership(channelID, agentID).Write(`INSERT INTO channels (channel_id, created_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, channelID, at)
	t.conn.Write(`
		INSERT INTO channel_members (channel_id, agent_id, session_id, joined_at) VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (channel_id, agent_id) DO UPDATE SET session_id = ?3, joined_at = ?4`, channelID, agentID, sessionID, at)
}

func (t Tx) Leave(channelID, agentID string) {
	t.membership(channelID, agentID).Write(`DELETE FROM channel_members WHERE channel_id = ? AND agent_id = ?`, channelID, agentID)
}

func (t Tx) LeaveAll(agentID string) {
	t.conn.Lock(Scope{OfSession, agentID})
	channels, _ := t.ChannelsOf(agentID) // an error sticks
	for _, id := range channels {
		t.Leave(id, agentID)
	}
}

func (t Tx) Memberships() (map[string][]string, error) {
	channels := map[string][]string{}
	var agentID, channelID string
	return channels, t.conn.Scan(`SELECT agent_id, channel_id FROM channel_members ORDER BY channel_id`, nil, []any{&agentID, &channelID}, func() bool {
		channels[agentID] = append(channels[agentID], channelID)
		return true
	})
}
