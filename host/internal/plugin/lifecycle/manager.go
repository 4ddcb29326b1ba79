// Package lifecycle loads, reloads, enables and unloads plugins. It is the one place that keeps a plugin's [State]:
// package reconcile only says what should run, and the scheduler only reports what a running agent is doing.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// Scheduler runs agents. It is a *scheduler.Scheduler, or the *cluster.Member that wraps one.
type Scheduler interface {
	Expect(agentID string) (done func())
	Add(context.Context, scheduler.Spec) error
	Remove(grace time.Duration, agentIDs ...string)
	Offer(spec scheduler.Spec, agentIDs []string)
	Withdraw(entryID string)
	Activity(agentID string) (scheduler.Activity, bool)
	Usage(agentID string) scheduler.Usage
}

// Options holds what a Manager needs.
type Options struct {
	// Ops answers the plugins' operations. Its Closing ends the changes that are in progress.
	Ops       ops.Dispatcher
	Scheduler Scheduler
	// Cluster is nil on SQLite.
	Cluster   *cluster.Member
	Ownership *hostlock.Ownership
	// Runtimes has a runtime for each value of catalog.Package.Runtime.
	Runtimes map[string]runtime.Runtime
	// Project is the folder that a manifest's paths are from.
	Project string
	// Getenv looks up secrets.
	Getenv func(name string) string
	// Grace is how long a call in flight gets to finish when its plugin is stopped.
	Grace time.Duration
	Log   *slog.Logger
}

// Manager holds the plugins that this host has loaded. It is safe for concurrent use.
type Manager struct {
	options   Options
	bus       *bus.Bus
	scheduler Scheduler
	cluster   *cluster.Member
	log       *slog.Logger
	// changes counts the loads, reloads and unloads that are in progress.
	changes sync.WaitGroup

	mu     sync.Mutex
	agents map[string]*agent
}

// New returns a manager with no plugins.
func New(options Options) *Manager {
	return &Manager{
		options:   options,
		bus:       options.Ops.Bus,
		scheduler: options.Scheduler,
		cluster:   options.Cluster,
		log:       options.Log,
		agents:    map[string]*agent{},
	}
}

// beginChange returns a context that a shutdown ends, and holds Wait until done is called.
func (m *Manager) beginChange(ctx context.Context) (_ context.Context, done func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.options.Ops.Closing.Err() != nil {
		return nil, nil, ops.Closing()
	}
	m.changes.Add(1)
	ctx, cancel := m.options.Ops.UntilClosing(ctx)
	return ctx, func() {
		cancel()
		m.changes.Done()
	}, nil
}

// Wait returns when the changes in progress have ended. Call it once the host has begun to shut down.
func (m *Manager) Wait() {
	m.mu.Lock()   // a change that began before the shutdown is counted by now
	m.mu.Unlock() //nolint:staticcheck // the empty section is the point
	m.changes.Wait()
}

// Close frees every plugin's code. Call it after the scheduler has stopped and Wait has returned.
func (m *Manager) Close() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.agents {
		err = errors.Join(err, m.forget(id))
	}
	return err
}

// list adds a version's agents to the manager, in place of any with their ids. The caller holds mu.
func (m *Manager) list(v *version) (err error) {
	for _, a := range v.agents {
		err = errors.Join(err, m.forget(a.spec.AgentID))
		m.agents[a.spec.AgentID] = a
		v.listed++
	}
	return err
}

// forget removes an agent that is not running, and frees its version's code with the last one. The caller holds mu.
func (m *Manager) forget(agentID string) error {
	a := m.agents[agentID]
	if a == nil {
		return nil
	}
	delete(m.agents, agentID)
	a.version.listed--
	if a.version.listed > 0 {
		return nil
	}
	m.scheduler.Withdraw(a.version.ID)
	return a.version.release()
}

// checkIDsAreFree refuses a version if another entry uses one of its agents' ids. With
// replacing, its own entry's agents are not an obstacle. The caller holds mu.
func (m *Manager) checkIDsAreFree(v *version, replacing bool) error {
	for _, a := range v.agents {
		other := m.agents[a.spec.AgentID]
		if other == nil || other.state == Failed || other.state == Disabled || replacing && other.version.ID == v.ID {
			continue
		}
		taken := fmt.Errorf("agent %q is already loaded from %s", a.spec.AgentID, other.version.Plugin.Path)
		return catalog.WithFix(taken, "give one of the two another entry's name")
	}
	return nil
}

// expect tells the scheduler that agents are about to be added, until the returned function is called.
func (m *Manager) expect(agents []*agent) (done func()) {
	all := make([]func(), len(agents))
	for i, a := range agents {
		all[i] = m.scheduler.Expect(a.spec.AgentID)
	}
	return func() {
		for _, done := range all {
			done()
		}
	}
}
