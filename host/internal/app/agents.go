package app

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/store"
)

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
func (c *Core) Agents(ctx context.Context) (agents []AgentInfo, err error) {
	err = c.bus.Read(ctx, func(t *bus.Tx) error {
		// An error sticks, and comes back from the last.
		sessions, _ := t.Sessions().List()
		dead, _ := t.DeadLetters().CountByAgent()
		channels, _ := t.Overview().Memberships()
		backlogs, err := t.Overview().Backlogs(t.Now)
		hosts := c.Cluster.Hosts()
		for _, s := range sessions {
			info := AgentInfo{
				AgentID: s.AgentID, Name: s.Name, Role: s.Role, Active: s.Active, Plugin: s.Hosted(), Channels: channels[s.AgentID],
				MaxPending: s.MaxPending, DeadLetters: dead[s.AgentID], RegisteredAt: store.FormatTime(s.RegisteredAt),
			}
			if slices.Contains(hosts, s.Lease) {
				info.RunsOn = s.Lease
			}
			if b, has := backlogs[s.AgentID]; has {
				info.Pending, info.OldestPendingMs = b.Count, max(1, t.Now.Sub(b.Oldest).Milliseconds())
			}
			agents = append(agents, info)
		}
		return err
	})
	return agents, err
}

func (c *Core) describe(a *hosted) PluginInfo {
	m := a.Plugin.Manifest
	info := PluginInfo{AgentID: a.spec.AgentID, Entry: a.ID, Plugin: m.ID, Digest: a.spec.Digest, Version: m.Version, Path: a.Plugin.Path, State: a.state}
	trouble := a.trouble
	if status, ok := c.scheduler.Status(info.AgentID); a.state == "" && ok {
		info.State, info.Reason, info.Resident, info.BusyMs = string(status.State), status.Reason, status.Resident, status.Busy.Milliseconds()
		if info.RunsOn = status.Host; status.State == scheduler.Stopped {
			trouble = errDeregistered(info.AgentID)
		}
	} else if a.state == "" {
		info.State, info.Reason = string(scheduler.Stopped), ops.Closing().Message
	}
	if trouble != nil {
		info.Reason, info.Fix = catalog.Explain(trouble)
	}
	return info
}

// EndAgent ends an agent's session. A plugin's agent is stopped first, and its
// id is free afterwards. Its mail and state stay.
func (c *Core) EndAgent(ctx context.Context, agentID string) error {
	if c.Cluster.RunsElsewhere(agentID) {
		return abi.Errorf(abi.ErrWrongState, "another host has loaded the plugin %q; disable it there first", agentID)
	}
	ctx, done, err := c.beginStarting(ctx)
	if err != nil {
		return err
	}
	defer done()
	c.mu.Lock()
	a := c.agents[agentID]
	if a != nil && a.inTransit() {
		c.mu.Unlock()
		return abi.Errorf(abi.ErrWrongState, "plugin %q is starting or stopping; try again when it has", agentID)
	}
	running := a != nil && a.state != StateFailed
	if running {
		a.state = StateStopping // so that no load frees its code under its call
	}
	c.mu.Unlock()
	if c.scheduler.Remove(c.options.Grace, agentID); running {
		c.setState([]*hosted{a}, StateDisabled, catalog.WithFix(errors.New("the operator ended it"), "run: macp-host plugins enable %s", agentID))
		if err := c.liftIfAllDisabled(ctx, a.version); err != nil {
			return err
		}
	}

	held := c.mayEnd()
	return c.bus.Write(ctx, func(t *bus.Tx) error {
		if s, _ := t.Sessions().Get(agentID); s.Hosted() && held != nil {
			return held
		}
		return t.EndAgent(agentID)
	})
}

func (c *Core) liftIfAllDisabled(ctx context.Context, v *version) error {
	c.mu.Lock()
	enabled := slices.ContainsFunc(v.agents, func(a *hosted) bool { return a.state != StateDisabled })
	c.mu.Unlock()
	if enabled {
		return nil
	}
	return c.LiftGuard(ctx, v.ID)
}

// Reinstate lets those of the agents that have deregistered run again at their next load.
func (c *Core) Reinstate(ctx context.Context, agentIDs []string) error {
	return c.bus.Write(ctx, func(t *bus.Tx) (err error) {
		for i := 0; i < len(agentIDs) && err == nil; i++ {
			if h, _ := t.Reservations().Get(agentIDs[i]); h != nil && h.Stopped {
				err = t.Reinstate(agentIDs[i])
			}
		}
		return err
	})
}
