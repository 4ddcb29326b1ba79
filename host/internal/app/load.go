package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// Candidate is a plugin that the operator wants to run.
type Candidate struct {
	// ID names the entry, and its agent unless there are replicas.
	ID     string
	Plugin catalog.Package
	Entry  config.Entry
	// Approved grants what the manifest asks for.
	Approved bool
	// NoApproval reports that the operator approves no version of the plugin, not even one that is running.
	NoApproval bool
	// OnTrial reports that it is an update, which is undone if it does not start.
	OnTrial bool
	// Source and Managed are those of store.Origin.
	Source  string
	Managed bool
	// NamedByOperator reports that ID is the operator's choice, and not its author's.
	NamedByOperator bool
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
		// Whether one that is not approved guards anything is for the caller to say.
		if len(v.agents) > 0 && (v.Approved || v.Entry.Permissions != nil) {
			v.Err = cmp.Or(v.Err, c.RequireGuard(ctx, v.guard))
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
		return nil, nil, ops.Closing()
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
		return errors.Join(c.LiftGuard(ctx, v.ID), c.retire(ctx, idsOf(agents)))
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
			return catalog.WithFix(fmt.Errorf("agent %q is already loaded from %s", a.spec.AgentID, other.Plugin.Path), "give one of the two another entry's name")
		}
	}
	return nil
}
