// Package admin holds what only the operator may do, outside the operation table: tokens, dead letters, conversations,
// reports on the whole bus, and maintenance. Whoever calls it has authenticated the operator.
package admin

import (
	"context"
	"slices"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Reports reads across all agents.
type Reports struct {
	Ops ops.Dispatcher
	// Hosts lists the hosts of a cluster that are serving.
	Hosts func() []string
	// IsLoaded reports whether this host has loaded the plugin of an agent.
	IsLoaded func(agentID string) bool
}

// AgentInfo is an agent, as the operator sees it.
type AgentInfo struct {
	AgentID      string   `json:"agentId"`
	Name         string   `json:"name"`
	Role         string   `json:"role"`
	Active       bool     `json:"active"`
	Plugin       bool     `json:"plugin"`
	Channels     []string `json:"channels"`
	Pending      int64    `json:"pendingDeliveries"`
	MaxPending   int64    `json:"maxPendingMessages"`
	DeadLetters  int      `json:"deadLetters"`
	RegisteredAt string   `json:"registeredAt"`
	// OldestPendingMs is how long its oldest pending delivery has waited.
	OldestPendingMs int64 `json:"oldestPendingMs,omitzero"`
	// RunsOn is the host of a cluster that has a plugin's lease.
	RunsOn string `json:"runsOn,omitzero"`
}

// Agents lists every agent that the bus knows, by id.
func (r Reports) Agents(ctx context.Context) (agents []AgentInfo, err error) {
	err = r.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		// The transaction keeps the first error, and the last read returns it.
		sessions, _ := t.Sessions().List()
		deadLetters, _ := t.DeadLetters().CountByAgent()
		channels, _ := t.Overview().Memberships()
		backlogs, err := t.Overview().Backlogs(t.Now)
		hosts := r.Hosts()
		for _, s := range sessions {
			info := AgentInfo{
				AgentID:      s.AgentID,
				Name:         s.Name,
				Role:         s.Role,
				Active:       s.Active,
				Plugin:       s.Hosted(),
				Channels:     channels[s.AgentID],
				MaxPending:   s.MaxPending,
				DeadLetters:  deadLetters[s.AgentID],
				RegisteredAt: store.FormatTime(s.RegisteredAt),
			}
			if slices.Contains(hosts, s.Lease) {
				info.RunsOn = s.Lease
			}
			if backlog, has := backlogs[s.AgentID]; has {
				info.Pending = backlog.Count
				info.OldestPendingMs = max(1, t.Now.Sub(backlog.Oldest).Milliseconds())
			}
			agents = append(agents, info)
		}
		return err
	})
	return agents, err
}
