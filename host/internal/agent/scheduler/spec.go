package scheduler

import (
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// Spec is an agent to run.
type Spec struct {
	bus.HostedAgent
	Module runtime.Module
	// Ops answers the guest's operations, and Network makes its HTTP requests.
	Ops     *ops.Dispatcher
	Network *egress.Client
	// Limits has every field set.
	Limits abi.Limits
	Config json.RawMessage
	Env    map[string]string
	// DefaultChannel stands for an omitted channel. The plugin does not join it.
	DefaultChannel string
	// EntryID names the plugin's entry, whose replicas share its tools and hooks.
	EntryID string
	Tools   []ops.Tool
	Hooks   []abi.Hook
	// SteerFrom has globs of the agents whose urgent messages join every running turn.
	SteerFrom []string
	// Repeatable has globs of the requests that count as reads.
	Repeatable []string
	// NoJournal turns the journal off.
	NoJournal bool
	// Cluster is nil if this host has the bus to itself.
	Cluster Cluster
	// Lazy puts off the first instance until there is work.
	Lazy bool
}

// Caller returns the agent as the caller of operations, for a new call.
func (s *Spec) Caller() bus.Caller {
	return bus.Caller{
		Kind:           bus.PluginCaller,
		AgentID:        s.AgentID,
		Grant:          &s.Grant,
		DefaultChannel: s.DefaultChannel,
		Call:           &bus.Call{Agent: &s.HostedAgent},
	}
}

// needsJournal reports whether the plugin can do something that a retry must not repeat. It then gets one delivery in a call.
func (s *Spec) needsJournal() bool {
	canAsk := s.Module != nil && s.Module.Calls("ask") // a plugin's tools and hooks are offered before its code is loaded
	return !s.NoJournal && (len(s.Grant.HTTP) > 0 || len(s.Grant.Tools) > 0 || canAsk)
}

// hook returns the plugin's hook of that name, or nil.
func (s *Spec) hook(name string) *abi.Hook {
	if i := slices.IndexFunc(s.Hooks, func(h abi.Hook) bool { return h.Name == name }); i >= 0 {
		return &s.Hooks[i]
	}
	return nil
}
