package store

import (
	"encoding/json"
	"time"
)

// Timers holds the timers of plugins' agents.
type Timers interface {
	Get(agentID, name string) (*Timer, error)
	// List returns up to limit of an agent's timers, the earliest due first.
	List(agentID string, limit int) ([]Timer, error)
	Put(Timer)
	Delete(agentID, name string)
}

// Timer is a durable timer of a plugin's agent.
type Timer struct {
	AgentID string
	Name    string
	// Token changes each time the timer is set, so that a firing can tell
	// whether the timer is still the one that fired.
	Token string
	Due   time.Time
	// Every is zero for a timer that fires once.
	Every    time.Duration
	Data     json.RawMessage
	Attempts int
	// Conversation is that of the turn which set the timer, if it had one.
	Conversation Conversation
}
