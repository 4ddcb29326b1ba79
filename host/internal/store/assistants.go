package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Leases holds the leases of assistants' sessions, which end when their process falls silent.
type Leases interface {
	Get(leaseID string) (*Lease, error)
	// Expired lists those whose time has passed, the oldest first.
	Expired(now time.Time) ([]Lease, error)
	OfAgent(agentID string) ([]Lease, error)
	Put(Lease)
	Delete(leaseID string)
}

// Lease ties a session to one process.
type Lease struct {
	ID, AgentID, SessionID string
	// Until is when it lapses, and after that when it is forgotten.
	Until time.Time
	// Lapse is nil until then.
	Lapse *Lapse
}

// Lapse is what a session had when its lease ran out, or another process took it over.
type Lapse struct {
	Settings abi.RegisterInput `json:"settings"`
	Channels []string          `json:"channels"`
	Watches  []abi.WatchInput  `json:"watches"`
	Claims   []string          `json:"claims"`
}
