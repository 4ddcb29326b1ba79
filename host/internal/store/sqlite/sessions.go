package sqlite

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

var selectSession = dialect.SelectSessions() + ` WHERE s.agent_id = ?`

func (t *tx) Session(agentID string) (*store.Session, error) {
	if s := t.cache.sessions[agentID]; s != nil {
		return s, t.err
	}
	row, err := tables.First(t, selectSession, []any{agentID}, (*tables.SessionRow).Dest)
	if row == nil {
		return nil, err
	}
	s := row.Session()
	t.cache.sessions[agentID] = s
	return s, err
}

// ForgetSession implements tables.Conn.
func (t *tx) ForgetSession(agentID string) { delete(t.cache.sessions, agentID) }

func (t *tx) PutSession(s store.Session) {
	// Claims and tasks follow a new id, and their foreign keys have no ON UPDATE action.
	if old, err := t.Session(s.AgentID); err == nil && old != nil && old.ID != s.ID {
		t.err = t.conn.script("PRAGMA defer_foreign_keys = ON")
	}
	t.Tx.PutSession(s)
}
