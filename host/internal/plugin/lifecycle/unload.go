package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Unload stops the agents of an entry as a shutdown would, and frees its code. Their
// sessions stay, so their messages queue until it is loaded again. Its hooks are no longer required.
func (m *Manager) Unload(ctx context.Context, entryID string) error {
	ctx, done, err := m.beginChange(ctx)
	if err != nil {
		return err
	}
	defer done()
	wasGuard, err := m.options.Ops.Guards.Has(ctx, entryID)
	if err != nil {
		return err
	}
	ids, err := m.unload(ctx, entryID, true)
	if err == nil && ids == nil && !wasGuard {
		return abi.Errorf(abi.ErrNotFound, "no plugin %q is loaded", entryID)
	}
	return err
}

// Remove unloads an entry if it is loaded, and ends the sessions of its agents and
// of the named ones. With freeIDs, any agent may have those ids again, and their timers go.
func (m *Manager) Remove(ctx context.Context, entryID string, agentIDs []string, freeIDs bool) error {
	ctx, done, err := m.beginChange(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := m.options.Ownership.CheckNoOtherHolder(); err != nil {
		return err
	}
	ids, err := m.unload(ctx, entryID, true)
	if err != nil {
		return err
	}
	m.mu.Lock()
	ids = slices.DeleteFunc(append(ids, agentIDs...), func(id string) bool { return m.agents[id] != nil || m.cluster.RunsElsewhere(id) })
	m.mu.Unlock()
	if !freeIDs {
		return m.endSessions(ctx, ids)
	}
	return m.bus.Write(ctx, func(t *bus.Tx) error { return forEach(t, ids, freeID) })
}

func freeID(t *bus.Tx, agentID string) error {
	session, err := t.Sessions().Get(agentID)
	if err != nil || !session.Hosted() {
		return err
	}
	return t.EndAgent(agentID)
}

// unload stops and forgets an entry's agents, and returns their ids.
func (m *Manager) unload(ctx context.Context, entryID string, liftGuard bool) (ids []string, err error) {
	agents, _, err := m.markStopping(entryID)
	if err != nil {
		return nil, err
	}
	if liftGuard {
		err = m.LiftGuard(ctx, entryID) // first, so that no send is refused in between
	}
	ids = idsOf(agents)
	m.scheduler.Remove(m.options.Grace, ids...)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		err = errors.Join(err, m.forget(id))
	}
	return ids, err
}

// markStopping moves an entry's agents to Stopping, so that nothing else starts
// or stops them. It returns all of them, and those that were running.
func (m *Manager) markStopping(entryID string) (all, wereRunning []*agent, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.agents {
		if a.version.ID != entryID {
			continue
		}
		if a.state.inTransit() {
			return nil, nil, errInTransit(entryID)
		}
		all = append(all, a)
	}
	for _, a := range all {
		if a.state == Running {
			wereRunning = append(wereRunning, a)
		}
		a.state = Stopping
	}
	return all, wereRunning, nil
}
