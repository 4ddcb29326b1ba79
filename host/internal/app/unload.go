package app

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// forget takes an agent that is not running off the list, with mu held.
func (c *Core) forget(agentID string) error {
	a := c.agents[agentID]
	if a == nil {
		return nil
	}
	delete(c.agents, agentID)
	if a.users--; a.users > 0 {
		return nil
	}
	c.scheduler.Withdraw(a.ID)
	return a.release()
}

// seize marks an entry's agents as stopping, so that nothing else starts or stops them.
// It returns them, and apart those that the scheduler has.
func (c *Core) seize(entryID string) (all, running []*hosted, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.agents {
		if a.ID == entryID {
			all = append(all, a)
		}
	}
	if slices.ContainsFunc(all, (*hosted).inTransit) {
		return nil, nil, abi.Errorf(abi.ErrWrongState, "plugin %q is starting or stopping; try again when it has", entryID)
	}
	for _, a := range all {
		if a.state == "" {
			running = append(running, a)
		}
		a.state = StateStopping
	}
	return all, running, nil
}

// unload returns the ids of the agents that the entry had.
func (c *Core) unload(entryID string) (ids []string, err error) {
	agents, _, err := c.seize(entryID)
	if err != nil {
		return nil, err
	}
	return idsOf(agents), c.stopAndForget(agents)
}

func (c *Core) stopAndForget(agents []*hosted) (err error) {
	c.scheduler.Remove(c.options.Grace, idsOf(agents)...)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range agents {
		err = errors.Join(err, c.forget(a.spec.AgentID))
	}
	return err
}

// turnOff is unload at the operator's wish. The guard is lifted first, so that no send is refused in between.
func (c *Core) turnOff(ctx context.Context, entryID string) (ids []string, err error) {
	agents, _, err := c.seize(entryID)
	if err != nil {
		return nil, err
	}
	err = c.LiftGuard(ctx, entryID)
	return idsOf(agents), errors.Join(err, c.stopAndForget(agents))
}

// Unload stops the agents of an entry as a shutdown would, and frees its code.
// Their sessions stay, so their mail queues until it is loaded again. Its hooks are no longer required.
func (c *Core) Unload(ctx context.Context, entryID string) error {
	ctx, done, err := c.beginStarting(ctx)
	if err != nil {
		return err
	}
	defer done()
	guards, err := c.Guards(ctx)
	if err != nil {
		return err
	}
	ids, err := c.turnOff(ctx, entryID)
	if err == nil && ids == nil && findGuard(guards, entryID) == nil {
		return abi.Errorf(abi.ErrNotFound, "no plugin %q is loaded", entryID)
	}
	return err
}

// Remove unloads an entry if it is loaded, and ends the sessions of its agents
// and of those named. With free, their ids are free again and their timers go.
func (c *Core) Remove(ctx context.Context, entryID string, agentIDs []string, free bool) error {
	ctx, done, err := c.beginStarting(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := c.mayEnd(); err != nil {
		return err
	}
	ids, err := c.turnOff(ctx, entryID)
	if err != nil {
		return err
	}
	c.mu.Lock()
	ids = slices.DeleteFunc(append(ids, agentIDs...), func(id string) bool { return c.agents[id] != nil || c.Cluster.RunsElsewhere(id) })
	c.mu.Unlock()
	if !free {
		return c.retire(ctx, ids)
	}
	return c.bus.Write(ctx, func(t *bus.Tx) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			if s, _ := t.Sessions().Get(ids[i]); s.Hosted() {
				err = t.EndAgent(ids[i])
			}
		}
		return err
	})
}
