package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// EndAgent ends any agent's session. A plugin's agent is stopped first, and its id is free afterwards. Its messages and state stay.
func (m *Manager) EndAgent(ctx context.Context, agentID string) error {
	if m.cluster.RunsElsewhere(agentID) {
		return abi.Errorf(abi.ErrWrongState, "another host has loaded the plugin %q; disable it there first", agentID)
	}
	ctx, done, err := m.beginChange(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := m.disableAgent(ctx, agentID); err != nil {
		return err
	}
	otherHolder := m.options.Ownership.CheckNoOtherHolder()
	return m.bus.Write(ctx, func(t *bus.Tx) error {
		session, err := t.Sessions().Get(agentID)
		if err != nil {
			return err
		}
		if session.Hosted() && otherHolder != nil {
			return otherHolder
		}
		return t.EndAgent(agentID)
	})
}

// disableAgent stops an agent if this host has loaded it. With its entry's last agent, it lifts the entry's guard.
func (m *Manager) disableAgent(ctx context.Context, agentID string) error {
	m.mu.Lock()
	a := m.agents[agentID]
	switch {
	case a == nil || a.state == Failed:
		m.mu.Unlock()
		return nil
	case a.state.inTransit():
		m.mu.Unlock()
		return errInTransit(agentID)
	}
	a.state = Stopping // so that no load frees its code under its call
	m.mu.Unlock()

	m.scheduler.Remove(m.options.Grace, agentID)
	m.setState([]*agent{a}, Disabled, catalog.WithFix(errors.New("the operator ended it"), "run: macp-host plugins enable %s", agentID))

	m.mu.Lock()
	othersEnabled := slices.ContainsFunc(a.version.agents, func(other *agent) bool { return other.state != Disabled })
	m.mu.Unlock()
	if othersEnabled {
		return nil
	}
	return m.LiftGuard(ctx, a.version.ID)
}

// EnableAgent lets an agent run again that has deregistered or was ended. If this host has its plugin, it starts at once.
func (m *Manager) EnableAgent(ctx context.Context, agentID string) error {
	ctx, done, err := m.beginChange(ctx)
	if err != nil {
		return err
	}
	defer done()
	m.mu.Lock()
	a := m.agents[agentID]
	if a == nil {
		m.mu.Unlock()
		return m.bus.Write(ctx, func(t *bus.Tx) error { return t.Reinstate(agentID) })
	}
	switch state := m.statusOf(a).State; {
	case state.Working(), state.inTransit():
		m.mu.Unlock()
		return nil
	case a.spec.Module == nil:
		cause := a.cause
		m.mu.Unlock()
		return abi.Errorf(abi.ErrWrongState, "plugin %q is %s: %v", agentID, state, cause)
	}
	a.state = Starting
	a.cause = nil
	m.mu.Unlock()

	if err := m.restart(ctx, a); err != nil {
		m.fail(ctx, a.version, []*agent{a}, err)
		return abi.Errorf(abi.ErrWrongState, "plugin %q did not start: %v", agentID, err)
	}
	return nil
}

func (m *Manager) restart(ctx context.Context, a *agent) error {
	m.scheduler.Remove(m.options.Grace, a.spec.AgentID)
	err := m.bus.Write(ctx, func(t *bus.Tx) error {
		if err := reinstate(t, a.spec.AgentID); err != nil {
			return err
		}
		_, err := registerAgent(t, &a.spec.HostedAgent)
		return err
	})
	if err != nil {
		return err
	}
	if err := m.options.Ops.Guards.Widen(ctx, a.version.guard); err != nil {
		return err
	}
	return m.start(ctx, a.version, []*agent{a})
}

// Reinstate lets those of the agents that have deregistered run again at their next load.
func (m *Manager) Reinstate(ctx context.Context, agentIDs []string) error {
	return m.bus.Write(ctx, func(t *bus.Tx) error { return forEach(t, agentIDs, reinstate) })
}

func reinstate(t *bus.Tx, agentID string) error {
	reservation, err := t.Reservations().Get(agentID)
	if err != nil || reservation == nil || !reservation.Stopped {
		return err
	}
	return t.Reinstate(agentID)
}
