package store

import "time"

// Sessions holds agents and their sessions. Each agent has one session.
type Sessions interface {
	// Get returns an agent's session. The row may be shared, and must not be changed.
	Get(agentID string) (*Session, error)
	// Owner returns the agent whose session has that id, active or not. It returns "" if there is none.
	Owner(sessionID string) (agentID string, err error)
	// List returns all sessions, ordered by agent id.
	List() ([]Session, error)
	// Put creates or replaces the agent and its session. If the session's id changes, the
	// agent must be in no channel, and its claims and tasks move to the new id.
	Put(Session)
	// End marks an agent's session as deregistered.
	End(agentID string)
}

// Session is an agent with its current session.
type Session struct {
	AgentID      string
	ID           string
	Name         string
	Active       bool
	RegisteredAt time.Time
	Settings
	// HostedID is the session that the host keeps for this agent, if the agent is a
	// plugin. It differs from ID once another program has registered the agent.
	// Sessions.Put does not write it.
	HostedID string
	// Lease is the token under which a host of a cluster runs the agent. It is empty if no host does.
	Lease string
}

// Hosted reports whether the agent's id belongs to a plugin. The session may be nil.
func (s *Session) Hosted() bool { return s != nil && s.HostedID != "" }
