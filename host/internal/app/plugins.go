package app

import (
	"context"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// PluginInfo is one agent of a plugin in this host.
type PluginInfo struct {
	AgentID string `json:"agentId"`
	// Entry is its name in the configuration, which its replicas share.
	Entry   string `json:"entry"`
	Plugin  string `json:"plugin"`
	Digest  string `json:"digest"`
	Version string `json:"version,omitzero"`
	Path    string `json:"path"`
	// State is starting, running, standby, stopping, paused, stopped, disabled or failed.
	State  string `json:"state"`
	Reason string `json:"reason,omitzero"`
	// Fix is what to do about the reason.
	Fix string `json:"fix,omitzero"`
	// Resident reports that it holds an instance.
	Resident bool `json:"resident"`
	// BusyMs is how long it has been in its present call.
	BusyMs int64 `json:"busyMs,omitzero"`
	// RunsOn is the host that has one which is on standby here.
	RunsOn string `json:"runsOn,omitzero"`
}

// Plugins lists the agents of the plugins loaded here, by id.
func (c *Core) Plugins() (plugins []PluginInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.agents)) {
		plugins = append(plugins, c.describe(c.agents[id]))
	}
	return plugins
}

// EnablePlugin lets an agent run again that has deregistered or was ended. If
// this host has its plugin, it starts at once.
func (c *Core) EnablePlugin(ctx context.Context, agentID string) error {
	ctx, done, err := c.beginStarting(ctx)
	if err != nil {
		return err
	}
	defer done()
	c.mu.Lock()
	a := c.agents[agentID]
	if a == nil {
		c.mu.Unlock()
		return c.bus.Write(ctx, func(t *bus.Tx) error { return t.Reinstate(agentID) })
	}
	info := c.describe(a)
	switch {
	case info.Reason == "", a.inTransit(), info.State == string(scheduler.Paused):
		c.mu.Unlock()
		return nil
	case a.spec.Module == nil:
		c.mu.Unlock()
		return abi.Errorf(abi.ErrWrongState, "plugin %q is %s: %v", agentID, info.State, a.trouble)
	}
	a.state, a.trouble = StateStarting, nil
	c.mu.Unlock()

	c.scheduler.Remove(c.options.Grace, agentID)
	err = c.bus.Write(ctx, func(t *bus.Tx) error {
		if h, _ := t.Reservations().Get(agentID); h != nil {
			if err := t.Reinstate(agentID); err != nil {
				return err
			}
		}
		_, err := seat(t, &a.spec.HostedAgent)
		return err
	})
	if err == nil {
		err = c.RequireGuard(ctx, a.guard)
	}
	if err == nil {
		err = c.start(ctx, a.version, []*hosted{a})
	}
	if err != nil {
		c.fail(ctx, a.version, []*hosted{a}, err)
		return abi.Errorf(abi.ErrWrongState, "plugin %q did not start: %v", agentID, err)
	}
	return nil
}
