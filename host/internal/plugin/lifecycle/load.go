package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// Load starts plugins, and returns when each runs or has failed. A failure stays
// with its plugin, which is listed as Failed with the reason. All failures are returned.
func (m *Manager) Load(ctx context.Context, candidates ...Candidate) error {
	finish, err := m.Admit(ctx, candidates...)
	if err != nil {
		return err
	}
	return finish()
}

// Admit is the quick part of Load, which makes this process a host and gives the plugins their sessions. finish
// compiles and starts them, and must be called. In between, their messages queue, and sends wait for their hooks.
func (m *Manager) Admit(ctx context.Context, candidates ...Candidate) (finish func() error, err error) {
	ctx, done, err := m.beginChange(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.options.Ownership.Claim(ctx); err != nil {
		done()
		return nil, err
	}
	// All get their sessions before any starts, so that none finds another missing.
	versions := m.newVersions(candidates)
	stopExpecting := make([]func(), len(versions))
	var hooksCompiled sync.WaitGroup
	for i, v := range versions {
		v.Err = m.admit(ctx, v)
		stopExpecting[i] = m.expect(v.agents)
		m.announceHooks(ctx, v)
		if len(v.Plugin.Manifest.Hooks) > 0 {
			hooksCompiled.Add(1)
		}
	}
	return func() error {
		defer done()
		failures := make([]error, len(versions))
		var all sync.WaitGroup
		for i, v := range versions {
			all.Go(func() {
				defer stopExpecting[i]()
				if err := m.compileAndStart(ctx, v, &hooksCompiled); err != nil {
					failures[i] = fmt.Errorf("plugin %s (%s): %w", v.ID, v.Plugin.Path, err)
					m.fail(ctx, v, v.agents, err)
				}
			})
		}
		all.Wait()
		return errors.Join(failures...)
	}, nil
}

// newVersions puts the unreadable plugins last, since their ids are guesses and may belong to others.
func (m *Manager) newVersions(candidates []Candidate) []*version {
	var readable, unreadable []*version
	for _, candidate := range candidates {
		if candidate.Err == nil {
			readable = append(readable, m.newVersion(candidate))
		} else {
			unreadable = append(unreadable, m.newVersion(candidate))
		}
	}
	return append(readable, unreadable...)
}

// admit lists a version's agents and gives them their sessions. It leaves a version that is not to start with no agents.
func (m *Manager) admit(ctx context.Context, v *version) error {
	if err := m.reserveIDs(v); err != nil {
		v.agents = nil
		return errors.Join(v.Err, err)
	}
	if v.Off != nil {
		agents := v.agents
		v.agents = nil
		m.setState(agents, Disabled, v.Off)
		return errors.Join(m.LiftGuard(ctx, v.ID), m.endSessions(ctx, idsOf(agents)))
	}
	if v.Err != nil {
		return v.Err
	}
	return m.register(ctx, v.agents)
}

func (m *Manager) reserveIDs(v *version) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.checkIDsAreFree(v, false); err != nil {
		return err
	}
	return m.list(v)
}

// announceHooks has requests wait for the hooks of a version that is about to start, and be refused if it does not.
func (m *Manager) announceHooks(ctx context.Context, v *version) {
	if len(v.agents) == 0 {
		return
	}
	if v.Err == nil {
		m.offer(v)
	}
	// Whether a plugin that is not approved guards anything is for the caller to say.
	if !v.Approved && v.Entry.Permissions == nil {
		return
	}
	if err := m.options.Ops.Guards.Widen(ctx, v.guard); v.Err == nil {
		v.Err = err
	}
}

func (m *Manager) offer(v *version) {
	m.mu.Lock()
	spec := v.agents[0].spec
	m.mu.Unlock()
	m.scheduler.Offer(spec, idsOf(v.agents))
}

func (m *Manager) compileAndStart(ctx context.Context, v *version, hooksCompiled *sync.WaitGroup) error {
	err := v.Err
	if err == nil && len(v.agents) > 0 {
		if err = m.prepare(ctx, v); err == nil {
			m.offer(v)
		}
	}
	if len(v.Plugin.Manifest.Hooks) > 0 {
		hooksCompiled.Done()
	}
	if err != nil || len(v.agents) == 0 {
		return err
	}
	// What on_start sends must not time out on a hook that is still being compiled.
	hooksCompiled.Wait()
	if err := m.start(ctx, v, v.agents); err != nil {
		return err
	}
	return m.narrowGuard(ctx, v)
}

// start hands the scheduler those of the agents that have not deregistered.
func (m *Manager) start(ctx context.Context, v *version, agents []*agent) error {
	m.mu.Lock()
	starting := slices.DeleteFunc(slices.Clone(agents), func(a *agent) bool { return a.state != Starting })
	m.mu.Unlock()
	if len(starting) < len(agents) {
		m.log.Warn("a plugin stays stopped", "plugin", v.ID, "reason", errDeregistered(v.ID))
	}
	if len(starting) == 0 {
		return nil
	}
	for _, a := range starting {
		if err := m.scheduler.Add(ctx, a.spec); err != nil {
			m.storeStartError(ctx, a, err)
			const fix = "see: macp-host plugins logs %s; fix the plugin or its entry, and run: macp-host plugins reload %[1]s"
			return catalog.WithFix(err, fix, v.ID)
		}
	}
	m.setState(starting, Running, nil)
	m.log.Info("plugin started", "plugin", v.ID, "agents", len(starting))
	return nil
}

// fail marks agents as Failed. Their sessions end, so that senders are told at once, and the messages that they have stay.
func (m *Manager) fail(ctx context.Context, v *version, agents []*agent, cause error) {
	m.scheduler.Remove(0, idsOf(agents)...)
	// A load that was cut short is not the plugin's fault.
	if ctx.Err() == nil {
		m.log.Error("plugin disabled", "plugin", v.ID, "path", v.Plugin.Path, "reason", cause)
		if err := m.endSessions(ctx, idsOf(agents)); err != nil {
			m.log.Error("cannot end the session of a disabled plugin", "plugin", v.ID, "error", err)
		}
	}
	m.setState(agents, Failed, cause)
}
