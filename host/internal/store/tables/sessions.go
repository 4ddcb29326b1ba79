package tables

import "github.com/macp-host/macp-host/host/internal/store"

type sessions struct{ *base }

func (t *Tx) Sessions() store.Sessions { return sessions{&t.base} }

// SelectSessions returns the query whose rows a SessionRow reads. It names the sessions table s.
func (d *Dialect) SelectSessions() string {
	return `
		SELECT s.agent_id, s.session_id, coalesce(a.name, s.agent_id), s.state = 'active', ` + d.Millis("s.registered_at") + `,
			coalesce(h.session_id, ''), ` + d.Lease + `, s.capabilities_json, s.interest_tags_json, s.queue_preferences_json
		FROM sessions s LEFT JOIN agents a USING (agent_id) LEFT JOIN macp_host_agents h USING (agent_id)`
}

// SessionRow receives a session as it is stored. It can be reused for each row of a query.
type SessionRow struct {
	session store.Session
	columns settingsColumns
	// decoded has the columns that session.Settings was decoded from. Consecutive rows mostly have the same settings.
	decoded *settingsColumns
}

type settingsColumns struct{ capabilities, interestTags, queuePreferences string }

// Dest returns where each column goes.
func (r *SessionRow) Dest() []any {
	s := &r.session
	return []any{
		&s.AgentID, &s.ID, &s.Name, &s.Active, Millis(&s.RegisteredAt), &s.HostedID, &s.Lease,
		&r.columns.capabilities, &r.columns.interestTags, &r.columns.queuePreferences,
	}
}

// Session decodes the row into a new session.
func (r *SessionRow) Session() *store.Session {
	if r.decoded == nil || *r.decoded != r.columns {
		r.session.Settings = store.ParseSettings(r.columns.capabilities, r.columns.interestTags, r.columns.queuePreferences)
		r.decoded = new(r.columns)
	}
	return new(r.session)
}

// changingSession prepares a write to any table that a session is read from. It locks the
// session, drops it from the store's cache and returns the connection.
func (t *base) changingSession(agentID string) Conn {
	t.conn.Lock(Scope{OfSession, agentID})
	t.conn.ForgetSession(agentID)
	return t.conn
}

func (t sessions) Get(agentID string) (*store.Session, error) { return t.conn.Session(agentID) }

func (t sessions) Owner(sessionID string) (agentID string, err error) {
	const query = `SELECT agent_id FROM sessions WHERE session_id = ?`
	_, err = One(t.locked(Scope{ofSessionID, sessionID}), query, []any{sessionID}, &agentID)
	return agentID, err
}

func (t sessions) List() (all []store.Session, err error) {
	var row SessionRow
	err = t.conn.Scan(t.dialect.SelectSessions()+` ORDER BY s.agent_id`, nil, row.Dest(), func() bool {
		all = append(all, *row.Session())
		return true
	})
	return all, err
}

func (t sessions) Put(s store.Session) {
	old, _ := t.locked(Scope{OfSession, s.AgentID}).Session(s.AgentID) // errors are sticky
	if old != nil && old.ID != s.ID {
		t.locked(allClaims).Write(`UPDATE macp_ext_file_claims SET session_id = ? WHERE session_id = ?`, s.ID, old.ID)
		t.locked(allTasks).Write(`UPDATE macp_ext_tasks SET assigned_session_id = ? WHERE assigned_session_id = ?`, s.ID, old.ID)
	}
	now := store.FormatTime(s.RegisteredAt)
	capabilities, tags, preferences := s.Columns()
	// These are upserts, because the delete that REPLACE implies would cascade.
	t.changingSession(s.AgentID).Write(`
		INSERT INTO agents (agent_id, name, created_at, last_registered_at) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT (agent_id) DO UPDATE SET name = ?2, last_registered_at = ?3`,
		s.AgentID, s.Name, now)
	t.conn.Write(`
		INSERT INTO sessions (agent_id, session_id, capabilities_json, interest_tags_json, queue_preferences_json,
			state, registered_at)
		VALUES (?1, ?2, ?3, ?4, ?5, 'active', ?6)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, capabilities_json = ?3, interest_tags_json = ?4,
			queue_preferences_json = ?5, state = 'active', registered_at = ?6`,
		s.AgentID, s.ID, capabilities, tags, preferences, now)
}

func (t sessions) End(agentID string) {
	t.changingSession(agentID).Write(`UPDATE sessions SET state = 'deregistered' WHERE agent_id = ?`, agentID)
}
