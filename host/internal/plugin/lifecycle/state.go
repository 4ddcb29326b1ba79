package lifecycle

import (
	"errors"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// State is where a plugin's agent is in its life. An agent that the Manager has loaded is in one of six states, and
// only the Manager moves it:
//
//	             ┌──────────── enable, or a reload that failed ─────────────┐
//	             ▼                                                          │
//	load ──► Starting ──► Running ──► Stopping ──► Disabled, Failed ────────┤
//	             │                        └──► unloaded, or replaced        │
//	             └──► Failed, Disabled, Stopped ────────────────────────────┘
//
// The other states are views. A running agent shows as Paused, Standby or Stopped from what
// the scheduler reports of it, and an entry that is not loaded as Ready, Available or Missing.
type State string

// The states that the Manager keeps.
const (
	// Starting: its code is being compiled, or it is in on_start.
	Starting State = "starting"
	// Running: the scheduler has it.
	Running State = "running"
	// Stopping: it is finishing its call, or its next version is starting.
	Stopping State = "stopping"
	// Stopped: the plugin has deregistered, and waits for the operator.
	Stopped State = "stopped"
	// Disabled: the operator has turned it off.
	Disabled State = "disabled"
	// Failed: it could not be read, approved, compiled or started.
	Failed State = "failed"
)

// The views of a running agent.
const (
	// Paused: it waits out a limit, or keeps failing and gets only probes.
	Paused State = "paused"
	// Standby: this host could run it, and leaves it to another host of its cluster.
	Standby State = "standby"
)

// The views of an entry that is not loaded.
const (
	// Ready: nothing is known against it.
	Ready State = "ready"
	// Available: it is bundled, and nobody has asked for it.
	Available State = "available"
	// Missing: its plugin is not on this machine.
	Missing State = "missing"
)

// Working reports whether an agent in this state takes work, here or on another host, or soon will again.
func (s State) Working() bool { return s == Running || s == Paused || s == Standby }

// inTransit reports that a goroutine is starting or stopping the agent, and that no other may touch it.
func (s State) inTransit() bool { return s == Starting || s == Stopping }

// agent is one agent of a loaded plugin. Manager.mu guards state, cause and the spec's module.
type agent struct {
	version *version
	spec    scheduler.Spec
	state   State
	// cause is why it is stopped, disabled or failed.
	cause error
}

func idsOf(agents []*agent) (ids []string) {
	for _, a := range agents {
		ids = append(ids, a.spec.AgentID)
	}
	return ids
}

func (m *Manager) setState(agents []*agent, state State, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range agents {
		a.state = state
		a.cause = cause
	}
}

func errInTransit(name string) error {
	return abi.Errorf(abi.ErrWrongState, "plugin %q is starting or stopping; try again when it has", name)
}

func errDeregistered(agentID string) error {
	return catalog.WithFix(errors.New("it deregistered"), "run: macp-host plugins enable %s", agentID)
}
