package app

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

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
		stopped, err := seat(t, &a.spec.HostedAgent)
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
	return catalog.WithFix(errors.New("it deregistered"), "run: macp-host plugins enable %s", agentID)
}

func seat(t *bus.Tx, p *bus.HostedAgent) (stopped bool, err error) {
	if stopped, err = t.RegisterPlugin(p); err == nil && !stopped {
		err = workspace.SetUpPlugin(t, p)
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
	if err := c.start(ctx, v, v.agents); err != nil || len(v.agents) == 0 {
		return err
	}
	return c.settleGuard(ctx, v)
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
			return catalog.WithFix(err, "see: macp-host plugins logs %s; fix the plugin or its entry, and run: macp-host plugins reload %[1]s", v.ID)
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
	return inParts(ctx, c.bus, slices.DeleteFunc(agentIDs, c.Cluster.RunsElsewhere), (*bus.Tx).EndPluginSession)
}

func (c *Core) setState(agents []*hosted, state string, trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range agents {
		a.state, a.trouble = state, trouble
	}
}
