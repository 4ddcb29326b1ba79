package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Leases holds the leases of assistants' sessions. Such a session ends when its process stops renewing the lease.
type Leases interface {
	Get(leaseID string) (*Lease, error)
	// Expired returns the leases whose Until has passed, the oldest first.
	Expired(now time.Time) ([]Lease, error)
	OfAgent(agentID string) ([]Lease, error)
	Put(Lease)
	Delete(leaseID string)
}

// Lease ties a session to one process.
type Lease struct {
	ID, AgentID, SessionID string
	// Until is when the lease lapses. Once it has lapsed, Until is when the row is deleted.
	Until time.Time
	// Lapse is nil until the lease has lapsed.
	Lapse *Lapse
}

// Lapse is what a session had when its lease ran out, or when another process took the session over.
type Lapse struct {
	Settings abi.RegisterInput `json:"settings"`
	Channels []string          `json:"channels"`
	Watches  []abi.WatchInput  `json:"watches"`
	Claims   []string          `json:"claims"`
}
