package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Claims holds file claims. A claim is live until it is released, or until the whole
// second in which it expires has begun.
type Claims interface {
	// Scan visits claims by path, then by age.
	Scan(q ClaimQuery, visit func(abi.Claim) bool) error
	// CountByAgent counts the live claims of each agent.
	CountByAgent(now time.Time) (map[string]int64, error)
	Put(abi.Claim)
	Release(claimID, path, reason string, now time.Time)
}

// ClaimQuery selects claims that are not released. A zero field matches all.
type ClaimQuery struct {
	// LiveAt, if set, leaves out the claims that have expired by then.
	LiveAt        time.Time
	AgentID, Path string
}
