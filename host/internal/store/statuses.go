package store

import "time"

// Statuses holds each agent's status label and profile.
type Statuses interface {
	Get(agentID string) (*Status, error)
	Put(Status)
}

// Status is an agent's status label and profile. Empty fields are stored as NULL.
type Status struct {
	AgentID, Status, ProfileSlug, Reason string
	ChangedAt                            time.Time
}
