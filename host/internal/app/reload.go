package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// Reload runs a candidate in place of whatever its entry runs now. Mail, state
// and timers carry over. If the candidate cannot run, a version that is running
// goes on, and kept is true; but not if the candidate's settings revoke anything.
//
// The new version is compiled first. It starts only when the old one has
// finished its call: an agent has one call at a time, and on_start is one.
func (c *Core) Reload(ctx context.Context, candidate Candidate) (kept bool, err error) {
	// Once the old version is stopped, only a shutdown may cut this short.
	ctx, done, err := c.beginStarting(context.WithoutCancel(ctx))
	if err != nil {
		return false, err
	}
	defer done()
	v := c.newVersion(candidate)
	running := c.runningVersion(v.ID)
	if v.Off != nil || running == nil {
		return false, c.loadAnew(ctx, v, candidate)
	}
	revoked := running.revokedBy(v, c.options.Project)
	if err = v.Err; err == nil {
		err = c.prepare(ctx, v)
	}
	if err == nil {
		err = c.swap(ctx, v, revoked == "")
	}
	if err == nil {
		return false, nil
	}
	// What the operator has added to a guard is refused until a version covers it.
	if !v.OnTrial && v.Entry.Permissions != nil {
		err = errors.Join(err, c.RequireGuard(ctx, v.guard))
	}
	if revoked != "" {
		err = fmt.Errorf("its last version was stopped, since it may no longer %s, and this one cannot run: %w", revoked, err)
		return false, errors.Join(fmt.Errorf("plugin %s: %w", v.ID, err), v.release(), c.stopAsFailed(ctx, running, err))
	}
	c.options.Log.Error("a plugin was not reloaded, and runs as it was", "plugin", v.ID, "reason", err)
	return true, errors.Join(err, v.release())
}

// loadAnew is for an entry that does not run now, or is not to.
func (c *Core) loadAnew(ctx context.Context, v *version, candidate Candidate) (err error) {
	var ids []string
	if v.Off != nil {
		ids, err = c.turnOff(ctx, v.ID)
	} else {
		ids, err = c.unload(v.ID)
	}
	if err == nil {
		err = c.drop(ctx, without(ids, v.agents))
	}
	if err != nil {
		return err
	}
	return c.Load(ctx, candidate)
}

// runningVersion is nil if the scheduler has none of the entry's agents.
func (c *Core) runningVersion(entryID string) *version {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.agents {
		if a.ID == entryID && a.state == "" {
			return a.version
		}
	}
	return nil
}

// revokedBy names something that this version may do and that the next one's settings or manifest no longer allow.
func (v *version) revokedBy(next *version, project string) string {
	// An entry with a fault still says what it grants.
	allowed, _ := catalog.Resolve(v.Plugin.Manifest, next.Entry, project)
	sameModule := v.agents[0].spec.Digest == next.agents[0].spec.Digest
	withdrawn := next.NoApproval || sameModule && !next.Approved
	for _, request := range allowed.Requests {
		if withdrawn || !sameModule && !slices.Contains(v.terms.Requests, request) {
			return request
		}
	}
	if revoked := v.terms.Beyond(&allowed); revoked != "" {
		return revoked
	}
	// An update that is undone brings the last manifest back, and one that cannot be read says nothing.
	if next.OnTrial || next.Plugin.Manifest.Entry == "" {
		return ""
	}
	return v.terms.GrantBeyond(&next.terms)
}

// stopAsFailed ends a version that must not go on. Its call finishes first.
func (c *Core) stopAsFailed(ctx context.Context, v *version, cause error) error {
	agents, _, err := c.seize(v.ID)
	if err != nil {
		return err
	}
	c.scheduler.Remove(v.callTime(c.options.Grace), idsOf(agents)...)
	c.fail(ctx, v, agents, cause)
	// Without its module, only a load under the present settings can start it again.
	c.scheduler.Withdraw(v.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range agents {
		a.spec.Module = nil
	}
	return nil
}

// callTime is how long the version's call in progress gets to finish.
func (v *version) callTime(grace time.Duration) time.Duration {
	return max(grace, time.Duration(v.terms.Limits.TimeoutMs)*time.Millisecond)
}

func without(ids []string, agents []*hosted) []string {
	gone := map[string]bool{}
	for _, a := range agents {
		gone[a.spec.AgentID] = true
	}
	return slices.DeleteFunc(ids, func(id string) bool { return gone[id] })
}

// swap puts a prepared version in the running one's place. If that fails, the last version runs again only with mayResume.
func (c *Core) swap(ctx context.Context, v *version, mayResume bool) error {
	c.mu.Lock()
	err := c.vacant(v, true)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	old, running, err := c.seize(v.ID)
	if err != nil || len(old) == 0 {
		return cmp.Or(err, error(ops.Closing()))
	}
	// Meanwhile its queues do not count as stuck, its tools are waited for, and its hooks go on.
	defer c.expect(slices.Concat(old, v.agents))()
	previous := old[0].version
	c.scheduler.Remove(previous.callTime(c.options.Grace), idsOf(old)...)

	if err = c.bridge(ctx, v.agents, running); err == nil {
		err = c.start(ctx, v, v.agents)
	}
	if err != nil {
		c.scheduler.Remove(0, idsOf(v.agents)...)
		err = errors.Join(err, c.retire(ctx, without(idsOf(v.agents), running)))
		if !mayResume {
			c.setState(old, StateFailed, err)
			return err
		}
		return errors.Join(err, c.resume(ctx, old, running))
	}
	// In this order, nothing that the last version's hooks let go of is refused in between.
	err = c.settleGuard(ctx, v)
	c.offer(v)
	err = errors.Join(err, c.host(ctx, v.agents))
	c.mu.Lock()
	for _, a := range old {
		delete(c.agents, a.spec.AgentID)
	}
	for _, a := range v.agents {
		err = errors.Join(err, c.forget(a.spec.AgentID))
		c.agents[a.spec.AgentID], v.users = a, v.users+1
	}
	c.mu.Unlock()
	if err = errors.Join(err, previous.release(), c.drop(ctx, without(idsOf(old), v.agents))); err != nil {
		c.options.Log.Error("cannot clear away a plugin's last version", "plugin", v.ID, "error", err)
	}
	return nil
}

var errRehearsed = abi.Errorf(abi.ErrInternal, "it was only a rehearsal")

// bridge gives the next version's agents their sessions and channels, and takes
// nothing from the last version's: that may have to go on.
func (c *Core) bridge(ctx context.Context, next, last []*hosted) error {
	for part := range slices.Chunk(next, partSize) {
		if err := c.bus.Write(ctx, func(t *bus.Tx) (err error) {
			for i := 0; i < len(part) && err == nil; i++ {
				_, err = seat(t, &part[i].spec.HostedAgent)
			}
			return cmp.Or(err, error(errRehearsed))
		}); !errors.Is(err, errRehearsed) {
			return err
		}
	}
	had := map[string]bus.HostedAgent{}
	for _, a := range last {
		had[a.spec.AgentID] = a.spec.HostedAgent
	}
	return inParts(ctx, c.bus, next, func(t *bus.Tx, a *hosted) error {
		both, old := a.spec.HostedAgent, had[a.spec.AgentID]
		both.Settings.Channels, both.Grant.Channels = slices.Concat(both.Settings.Channels, old.Settings.Channels), slices.Concat(both.Grant.Channels, old.Grant.Channels)
		if old.AgentID != "" {
			both.Timers = old.Timers
		}
		stopped, err := t.RegisterPlugin(&both)
		if stopped {
			c.markStopped(t, a)
		}
		return err
	})
}

// drop ends the sessions of agents that an entry no longer has.
func (c *Core) drop(ctx context.Context, agentIDs []string) error {
	return inParts(ctx, c.bus, slices.DeleteFunc(agentIDs, c.Cluster.RunsElsewhere), func(t *bus.Tx, id string) error {
		if queue, _ := t.Deliveries().Queue(id, t.Now); queue.Live > 0 {
			t.Warn("an agent is gone from its entry; its mail waits for its id to run again, or becomes dead letters", "agent", id, "pending", queue.Live)
		}
		return t.EndPluginSession(id)
	})
}

// resume takes back the agents that seize took.
func (c *Core) resume(ctx context.Context, all, running []*hosted) error {
	c.mu.Lock()
	for _, a := range all {
		a.state, a.spec.Lazy, a.spec.MayInherit = StateDisabled, true, true
	}
	c.mu.Unlock()
	c.setState(running, StateStarting, nil)
	err := c.host(ctx, running)
	if err == nil {
		err = c.start(ctx, all[0].version, running)
	}
	if err != nil {
		c.fail(ctx, all[0].version, running, err)
	}
	return err
}
