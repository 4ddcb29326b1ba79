package app

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// A plugin is a guard from when it is admitted until the operator turns it off. A failure, a crash or
// a shutdown does not end that, and package dispatch then refuses what the plugin's hooks cover.

// Guard says what the candidate's hooks would decide on. It is nil if that is nothing.
func (c Candidate) Guard() *store.Guard {
	m := c.Plugin.Manifest
	guard := store.Guard{EntryID: c.ID, Intercept: cmp.Or(c.Entry.Permissions, &m.Permissions).Intercept}
	for _, name := range []string{abi.HookBeforeToolCall, abi.HookMessageSending} {
		// If its manifest could not be read, only the grant tells what it is for.
		if c.Err != nil && len(m.Hooks) == 0 || slices.ContainsFunc(m.Hooks, func(h abi.Hook) bool { return h.Name == name }) {
			guard.Hooks = append(guard.Hooks, name)
		}
	}
	if covers := guard.Intercept; guard.Hooks == nil || len(covers.Channels)+len(covers.Agents)+len(covers.Tools) == 0 {
		return nil
	}
	return &guard
}

// WithGuard returns the guards with one more. If its entry is among them, it covers what either of the two did.
func WithGuard(guards []store.Guard, guard store.Guard) []store.Guard {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	others := WithoutGuard(guards, guard.EntryID)
	if old := findGuard(guards, guard.EntryID); old != nil {
		guard.Hooks = union(guard.Hooks, old.Hooks)
		guard.Intercept = abi.Intercept{
			Channels: union(guard.Intercept.Channels, old.Intercept.Channels),
			Agents:   union(guard.Intercept.Agents, old.Intercept.Agents),
			Tools:    union(guard.Intercept.Tools, old.Intercept.Tools),
		}
	}
	return append(others, guard)
}

// WithoutGuard returns the guards of all other entries.
func WithoutGuard(guards []store.Guard, entryID string) []store.Guard {
	return slices.DeleteFunc(slices.Clone(guards), func(g store.Guard) bool { return g.EntryID == entryID })
}

func findGuard(guards []store.Guard, entryID string) *store.Guard {
	if i := slices.IndexFunc(guards, func(g store.Guard) bool { return g.EntryID == entryID }); i >= 0 {
		return &guards[i]
	}
	return nil
}

// Guards lists those that the bus has stored.
func (c *Core) Guards(ctx context.Context) (guards []store.Guard, err error) {
	err = c.bus.Read(ctx, func(t *bus.Tx) (err error) {
		guards, err = t.Guards().List()
		return err
	})
	return guards, err
}

// AdjustGuards has a function bring the stored guards up to date, for as long as this process is no host.
func (c *Core) AdjustGuards(adjust func(stored []store.Guard) ([]store.Guard, error)) {
	c.adjustGuards.Store(&adjust)
	c.Dispatcher.Guards.Changed()
}

func (c *Core) loadGuards(ctx context.Context) ([]store.Guard, error) {
	guards, err := c.Guards(ctx)
	if adjust := c.adjustGuards.Load(); err == nil && adjust != nil && !c.owned() {
		return (*adjust)(guards)
	}
	return guards, err
}

// RequireGuard adds to what an entry guards. Only a version that has started can take from that.
func (c *Core) RequireGuard(ctx context.Context, guard *store.Guard) error {
	if guard == nil {
		return nil
	}
	return c.changeGuards(ctx, func(t *bus.Tx, guards []store.Guard) {
		t.Guards().Put(*findGuard(WithGuard(guards, *guard), guard.EntryID))
	})
}

// LiftGuard lets pass what an entry guarded, unless another host still runs its hooks.
func (c *Core) LiftGuard(ctx context.Context, entryID string) error {
	guards, err := c.Guards(ctx)
	if findGuard(guards, entryID) == nil || c.Cluster.GuardsElsewhere(entryID) {
		return err
	}
	return c.changeGuards(ctx, func(t *bus.Tx, _ []store.Guard) { t.Guards().Delete(entryID) })
}

// settleGuard has an entry guard just what the version that has started covers.
func (c *Core) settleGuard(ctx context.Context, v *version) error {
	guard := v.guard
	if guard == nil {
		return c.LiftGuard(ctx, v.ID)
	}
	return c.changeGuards(ctx, func(t *bus.Tx, guards []store.Guard) {
		if !reflect.DeepEqual(findGuard(guards, v.ID), guard) {
			t.Guards().Put(*guard)
		}
	})
}

func (c *Core) changeGuards(ctx context.Context, change func(*bus.Tx, []store.Guard)) error {
	defer c.Dispatcher.Guards.Changed()
	return c.bus.Write(ctx, func(t *bus.Tx) error {
		guards, err := t.Guards().List()
		if err == nil {
			change(t, guards)
		}
		return err
	})
}
