package store

import "time"

// Reservations holds the agent ids that are reserved for plugins.
type Reservations interface {
	Get(agentID string) (*Reservation, error)
	Put(Reservation)
	// Delete frees the id and removes the agent's timers. The agent's state stays.
	Delete(agentID string)
}

// Reservation reserves an agent's id for a plugin.
type Reservation struct {
	AgentID   string
	SessionID string
	Since     time.Time
	// Stopped reports that the plugin deregistered, and stays stopped until the operator reinstates it.
	Stopped bool
	// Channels holds the channels that the plugin itself joined (true) or left (false).
	Channels map[string]bool
}
