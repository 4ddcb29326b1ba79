package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// swap puts a prepared version in the running one's place. If that fails, the old version runs again only with mayResume.
func (m *Manager) swap(ctx context.Context, next *version, mayResume bool) error {
	m.mu.Lock()
	err := m.checkIDsAreFree(next, true)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	old, wereRunning, err := m.markStopping(next.ID)
	if err != nil {
		return err
	}
	if len(old) == 0 {
		return ops.Closing()
	}
	// Meanwhile its queues do not count as stalled, its tools are waited for, and its hooks go on.
	stopExpecting := m.expect(slices.Concat(old, next.agents))
	defer stopExpecting()
	m.scheduler.Remove(max(m.options.Grace, old[0].version.callTimeout()), idsOf(old)...)

	err = m.registerBeside(ctx, next.agents, wereRunning)
	if err == nil {
		err = m.start(ctx, next, next.agents)
	}
	if err == nil {
		m.finishSwap(ctx, next, old)
		return nil
	}
	m.scheduler.Remove(0, idsOf(next.agents)...)
	err = errors.Join(err, m.endSessions(ctx, without(idsOf(next.agents), wereRunning)))
	if !mayResume {
		m.setState(old, Failed, err)
		return err
	}
	return errors.Join(err, m.resume(ctx, old, wereRunning))
}

// finishSwap takes away what only the old version had, once the next one runs.
func (m *Manager) finishSwap(ctx context.Context, next *version, old []*agent) {
	// In this order, nothing that the old version's hooks let go of is refused in between.
	err := m.narrowGuard(ctx, next)
	m.offer(next)
	err = errors.Join(err, m.register(ctx, next.agents))

	m.mu.Lock()
	for _, a := range old {
		delete(m.agents, a.spec.AgentID)
	}
	err = errors.Join(err, m.list(next))
	m.mu.Unlock()

	err = errors.Join(err, old[0].version.release(), m.endSessionsOfDropped(ctx, without(idsOf(old), next.agents)))
	if err != nil {
		m.log.Error("cannot clear away a plugin's last version", "plugin", next.ID, "error", err)
	}
}

// registerBeside gives the next version's agents their sessions and channels, and
// takes nothing from the old version's agents, which may have to go on.
func (m *Manager) registerBeside(ctx context.Context, next, old []*agent) error {
	if err := m.checkRegistration(ctx, next); err != nil {
		return err
	}
	previous := map[string]bus.HostedAgent{}
	for _, a := range old {
		previous[a.spec.AgentID] = a.spec.HostedAgent
	}
	return writeEach(ctx, m.bus, next, func(t *bus.Tx, a *agent) error {
		both := a.spec.HostedAgent
		if before, existed := previous[a.spec.AgentID]; existed {
			both.Settings.Channels = slices.Concat(both.Settings.Channels, before.Settings.Channels)
			both.Grant.Channels = slices.Concat(both.Grant.Channels, before.Grant.Channels)
			both.Timers = before.Timers
		}
		deregistered, err := t.RegisterPlugin(&both)
		if deregistered {
			m.stopAfterCommit(t, a)
		}
		return err
	})
}

// errDryRun rolls back the transactions of checkRegistration.
var errDryRun = abi.Errorf(abi.ErrInternal, "it was only a dry run")

// checkRegistration returns the error that registering the agents would give, and changes nothing.
func (m *Manager) checkRegistration(ctx context.Context, agents []*agent) error {
	register := func(t *bus.Tx, a *agent) error {
		_, err := registerAgent(t, &a.spec.HostedAgent)
		return err
	}
	for chunk := range slices.Chunk(agents, chunkSize) {
		err := m.bus.Write(ctx, func(t *bus.Tx) error {
			if err := forEach(t, chunk, register); err != nil {
				return err
			}
			return errDryRun
		})
		if !errors.Is(err, errDryRun) {
			return err
		}
	}
	return nil
}

// resume starts the old version's agents again, those that were running before markStopping.
func (m *Manager) resume(ctx context.Context, all, wereRunning []*agent) error {
	m.mu.Lock()
	for _, a := range all {
		a.state = Disabled
		a.spec.Lazy = true
		a.spec.MayInherit = true
	}
	m.mu.Unlock()
	m.setState(wereRunning, Starting, nil)
	v := all[0].version
	err := m.register(ctx, wereRunning)
	if err == nil {
		err = m.start(ctx, v, wereRunning)
	}
	if err != nil {
		m.fail(ctx, v, wereRunning, err)
	}
	return err
}
