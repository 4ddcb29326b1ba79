package scheduler

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// Timing holds the scheduler's waits, and the overflow that puts off one of them. A zero field takes the value that the ABI promises.
type Timing struct {
	// Retry is the first wait after a failure. It doubles up to MaxRetry.
	Retry, MaxRetry time.Duration
	// Stall is how long a full queue may stand still before effects give up on it.
	Stall time.Duration
	// Overflow is that of bus.Effect.
	Overflow int64
	// Hook is how long a hook may take, with its wait for a turn.
	Hook time.Duration
	// Idle is how long an unused instance is kept.
	Idle time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{
		Retry: cmp.Or(t.Retry, time.Second), MaxRetry: cmp.Or(t.MaxRetry, time.Minute),
		Stall: cmp.Or(t.Stall, 5*time.Second), Hook: cmp.Or(t.Hook, 5*time.Second), Idle: cmp.Or(t.Idle, time.Minute),
		Overflow: cmp.Or(t.Overflow, bus.DefaultOverflow),
	}
}

// backoff is the wait after the nth failure.
func (t Timing) backoff(n int) time.Duration {
	return min(t.Retry<<min(n-1, 20), t.MaxRetry)
}

// postponement is the wait that a plugin asks for, but never so short that the plugin spins.
func (t Timing) postponement(ms int64) time.Duration {
	return max(time.Duration(ms)*time.Millisecond, min(t.Retry/10, 100*time.Millisecond))
}

// Spec is an agent to run.
type Spec struct {
	bus.HostedAgent
	Module  runtime.Module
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
	// Lazy puts off the first instance until there is work.
	Lazy bool
}

func (s *Spec) hasHook(name string) bool {
	return slices.ContainsFunc(s.Hooks, func(h abi.Hook) bool { return h.Name == name })
}

// Caller is the agent, in a new call.
func (s *Spec) Caller() bus.Caller {
	return bus.Caller{Kind: bus.PluginCaller, AgentID: s.AgentID, Grant: &s.Grant, DefaultChannel: s.DefaultChannel, Call: &bus.Call{Agent: &s.HostedAgent}}
}
