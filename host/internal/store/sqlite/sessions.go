package sqlite

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// sessions implements store.Sessions. It adds one step to the Put of package tables.
type sessions struct {
	store.Sessions
	tx *tx
}

func (t *tx) Sessions() store.Sessions { return &t.sessions }

func (s *sessions) Put(session store.Session) {
	// Claims and tasks move to a new session id, and their foreign keys have no ON UPDATE action.
	old, err := s.Get(session.AgentID)
	if err == nil && old != nil && old.ID != session.ID {
		s.tx.err = s.tx.conn.script("PRAGMA defer_foreign_keys = ON")
	}
	s.Sessions.Put(session)
}

var selectSession = dialect.SelectSessions() + ` WHERE s.agent_id = ?`

// Session implements tables.Conn.
func (t *tx) Session(agentID string) (*store.Session, error) {
	if s := t.cache.sessions[agentID]; s != nil {
		return s, t.err
	}
	row, err := tables.First(t, selectSession, []any{agentID}, (*tables.SessionRow).Dest)
	if err != nil || row == nil {
		return nil, err
	}
	s := row.Session()
	t.cache.sessions[agentID] = s
	return s, nil
}

// ForgetSession implements tables.Conn.
func (t *tx) ForgetSession(agentID string) { delete(t.cache.sessions, agentID) }
