package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/catalog"
	"github.com/macp-host/macp-host/host/internal/scheduler"
	"github.com/macp-host/macp-host/host/internal/workspace"
)

var errDraining = abi.Errorf(abi.ErrUnavailable, "the host is shutting down")

// Candidate is a plugin that the operator wants to run.
type Candidate struct {
	// ID names the entry, and its agent unless there are replicas.
	ID     string
	Plugin catalog.Plugin
	Entry  catalog.Entry
	// Approved grants what the manifest asks for.
	Approved bool
	// Err is why it cannot run, and is reported like any other failure.
	Err error
	// Off is why it is not to run, if that is not for its entry's enabled: false.
	Off error
}

// The states of a plugin's agent that the scheduler does not have.
const (
	StateStarting = "starting"
	StateStopping = "stopping"
	StateFailed   = "failed"
	StateDisabled = "disabled"
)

// hosted is an agent of a plugin. Core.mu guards state, trouble and the spec's module.
type hosted struct {
	*version
	spec scheduler.Spec
	// state is empty while the scheduler has the agent, and trouble is why it does not.
	state   string
	trouble error
}

// inTransit reports that another goroutine is starting or stopping it.
func (a *hosted) inTransit() bool { return a.state == StateStarting || a.state == StateStopping }

func idsOf(agents []*hosted) (ids []string) {
	for _, a := range agents {
		ids = append(ids, a.spec.AgentID)
	}
	return ids
}

// Load starts the plugins, and returns when each runs or has failed. A failure
// stays with its plugin, which is disabled with the reason; all are returned.
func (c *Core) Load(ctx context.Context, candidates ...Candidate) error {
	finish, err := c.Admit(ctx, candidates...)
	if err != nil {
		return err
	}
	return finish()
}

// Admit is the quick part of Load, and finish the rest. In between, the plugins'
// mail queues, and sends wait for their hooks.
func (c *Core) Admit(ctx context.Context, candidates ...Candidate) (finish func() error, err error) {
	if _, err := c.Own(ctx); err != nil {
		return nil, err
	}
	ctx, done, err := c.beginStarting(ctx)
	if err != nil {
		return nil, err
	}
	// All get their sessions before any starts, so that none finds another missing.
	// The unreadable go last, since their ids are guesses and may be another's.
	var versions, unreadable []*version
	for _, candidate := range candidates {
		if candidate.Err == nil {
			versions = append(versions, c.newVersion(candidate))
		} else {
			unreadable = append(unreadable, c.newVersion(candidate))
		}
	}
	versions = append(versions, unreadable...)
	arrived := make([]func(), len(versions))
	var hooksCompiled sync.WaitGroup
	for i, v := range versions {
		v.Err = c.admit(ctx, v)
		arrived[i] = c.expect(v.agents)
		if v.Err == nil && len(v.agents) > 0 {
			c.offer(v)
		}
		hooksCompiled.Add(min(1, len(v.Plugin.Manifest.Hooks)))
	}
	return func() error {
		defer done()
		failures := make([]error, len(versions))
		var all sync.WaitGroup
		for i, v := range versions {
			all.Go(func() {
				defer arrived[i]()
				if err := c.launch(ctx, v, &hooksCompiled); err != nil {
					failures[i] = fmt.Errorf("plugin %s (%s): %w", v.ID, v.Plugin.Path, err)
					c.fail(ctx, v, v.agents, err)
				}
			})
		}
		all.Wait()
		return errors.Join(failures...)
	}, nil
}

// beginStarting returns a context that Drain ends, and holds Drain until done.
func (c *Core) beginStarting(ctx context.Context) (_ context.Context, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining.Err() != nil {
		return nil, nil, errDraining
	}
	c.starting.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(c.draining, cancel)
	return ctx, func() { unlink(); cancel(); c.starting.Done() }, nil
}

func (c *Core) expect(agents []*hosted) (arrived func()) {
	var all []func()
	for _, a := range agents {
		all = append(all, c.scheduler.Expect(a.spec.AgentID))
	}
	return func() {
		for _, done := range all {
			done()
		}
	}
}

// admit gives a plugin's agents their sessions. It leaves a plugin that is not to run with no agents.
func (c *Core) admit(ctx context.Context, v *version) error {
	if err := c.reserve(v); err != nil {
		v.agents = nil
		return errors.Join(v.Err, err)
	}
	if v.Off != nil {
		agents := v.agents
		v.agents = nil
		c.setState(agents, StateDisabled, v.Off)
		return c.retire(ctx, idsOf(agents))
	}
	if v.Err != nil {
		return v.Err
	}
	return c.host(ctx, v.agents)
}

// reserve lists the plugin's agents, in place of any that are not running.
func (c *Core) reserve(v *version) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.vacant(v, false); err != nil {
		return err
	}
	for _, a := range v.agents {
		if err := c.forget(a.spec.AgentID); err != nil {
			return err
		}
		c.agents[a.spec.AgentID], v.users = a, v.users+1
	}
	return nil
}

// vacant checks, with mu held, that no running agent has one of the plugin's ids, other than its own if it is replacing them.
func (c *Core) vacant(v *version, replacing bool) error {
	for _, a := range v.agents {
		other := c.agents[a.spec.AgentID]
		if other != nil && other.state != StateFailed && other.state != StateDisabled && (!replacing || other.ID != v.ID) {
			return catalog.Mend(fmt.Errorf("agent %q is already loaded from %s", a.spec.AgentID, other.Plugin.Path), "give one of the two another entry's name")
		}
	}
	return nil
}

// partSize keeps a transaction over many agents short enough for other writers to wait out.
const partSize = 500

func inParts[T any](ctx context.Context, b *bus.Bus, items []T, write func(*bus.Tx, T) error) error {
	for part := range slices.Chunk(items, partSize) {
		if err := b.Write(ctx, func(t *bus.Tx) (err error) {
			for i := 0; i < len(part) && err == nil; i++ {
				err = write(t, part[i])
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// host gives agents their sessions, apart from those that have deregistered.
func (c *Core) host(ctx context.Context, agents []*hosted) error {
	return inParts(ctx, c.bus, agents, func(t *bus.Tx, a *hosted) error {
		stopped, err := seat(t, &a.spec.Plugin)
		if stopped {
			c.markStopped(t, a)
		}
		return err
	})
}

func (c *Core) markStopped(t *bus.Tx, a *hosted) {
	t.After(func() { c.setState([]*hosted{a}, string(scheduler.Stopped), errDeregistered(a.spec.AgentID)) })
}

func errDeregistered(agentID string) error {
	return catalog.Mend(errors.New("it deregistered"), "run: macp-host plugins enable %s", agentID)
}

func seat(t *bus.Tx, p *bus.Plugin) (stopped bool, err error) {
	if stopped, err = t.Host(p); err == nil && !stopped {
		err = workspace.Equip(t, p)
	}
	return stopped, err
}

func (c *Core) offer(v *version) {
	c.mu.Lock()
	spec := v.agents[0].spec
	c.mu.Unlock()
	c.scheduler.Offer(spec, idsOf(v.agents))
}

func (c *Core) launch(ctx context.Context, v *version, hooksCompiled *sync.WaitGroup) error {
	err := v.Err
	if err == nil && len(v.agents) > 0 {
		if err = c.prepare(ctx, v); err == nil {
			c.offer(v)
		}
	}
	if len(v.Plugin.Manifest.Hooks) > 0 {
		hooksCompiled.Done()
	}
	if err != nil {
		return err
	}
	// What on_start sends must not time out on a hook that is still being compiled.
	hooksCompiled.Wait()
	return c.start(ctx, v, v.agents)
}

// start schedules those of the agents that have not deregistered.
func (c *Core) start(ctx context.Context, v *version, agents []*hosted) error {
	c.mu.Lock()
	starting := slices.DeleteFunc(slices.Clone(agents), func(a *hosted) bool { return a.state != StateStarting })
	c.mu.Unlock()
	if len(starting) < len(agents) {
		c.options.Log.Warn("a plugin stays stopped", "plugin", v.ID, "reason", errDeregistered(v.ID))
	}
	for _, a := range starting {
		if err := c.scheduler.Add(ctx, a.spec); err != nil {
			return catalog.Mend(err, "see: macp-host plugins logs %s; mend the plugin or its entry, and run: macp-host plugins reload %[1]s", v.ID)
		}
	}
	if c.setState(starting, "", nil); len(starting) > 0 {
		c.options.Log.Info("plugin started", "plugin", v.ID, "agents", len(starting))
	}
	return nil
}

// fail disables agents. Their sessions end, so that senders are told at once;
// the mail that they already have stays.
func (c *Core) fail(ctx context.Context, v *version, agents []*hosted, cause error) {
	c.scheduler.Remove(0, idsOf(agents)...)
	// A load that was cut short is no fault of the plugin's.
	if ctx.Err() == nil {
		c.options.Log.Error("plugin disabled", "plugin", v.ID, "path", v.Plugin.Path, "reason", cause)
		if err := c.retire(ctx, idsOf(agents)); err != nil {
			c.options.Log.Error("cannot end the session of a disabled plugin", "plugin", v.ID, "error", err)
		}
	}
	c.setState(agents, StateFailed, cause)
}

// retire ends the sessions of agents that no other host could run.
func (c *Core) retire(ctx context.Context, agentIDs []string) error {
	return inParts(ctx, c.bus, slices.DeleteFunc(agentIDs, c.Cluster.Elsewhere), (*bus.Tx).Retire)
}

func (c *Core) setState(agents []*hosted, state string, trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range agents {
		a.state, a.trouble = state, trouble
	}
}
