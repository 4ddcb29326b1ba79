package ops

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// guardsMaxAge bounds how long another process's change to the guards goes unseen.
const guardsMaxAge = 250 * time.Millisecond

// Guards is the stored list of guards. A guard is an enabled plugin whose hooks can change or refuse a request.
// The list outlives a failure, a crash or a shutdown of the plugin, so that what a guard covers is
// refused while the guard is not there to decide.
type Guards struct {
	bus *bus.Bus
	// overlay is set by SetOverlay.
	overlay atomic.Pointer[GuardOverlay]
	// changes counts the changes that this process has made. Each invalidates the cache at once.
	changes atomic.Int64
	cached  atomic.Pointer[cachedGuards]
}

// GuardOverlay returns the guards that apply in place of the stored ones.
type GuardOverlay func(stored []store.Guard) ([]store.Guard, error)

type cachedGuards struct {
	list    []store.Guard
	changes int64
	readAt  time.Time
}

// NewGuards returns the guards of a bus.
func NewGuards(b *bus.Bus) *Guards { return &Guards{bus: b} }

// SetOverlay has a function adjust the stored guards before requests are checked against them.
func (g *Guards) SetOverlay(overlay GuardOverlay) {
	g.overlay.Store(&overlay)
	g.changes.Add(1)
}

// Stored reads the guards from the bus.
func (g *Guards) Stored(ctx context.Context) (guards []store.Guard, err error) {
	err = g.bus.Read(ctx, func(t *bus.Tx) (err error) {
		guards, err = t.Guards().List()
		return err
	})
	return guards, err
}

// Has reports whether the bus stores a guard for an entry.
func (g *Guards) Has(ctx context.Context, entryID string) (bool, error) {
	guards, err := g.Stored(ctx)
	return findGuard(guards, entryID) != nil, err
}

// Widen adds to what an entry guards. It does nothing with nil.
func (g *Guards) Widen(ctx context.Context, guard *store.Guard) error {
	if guard == nil {
		return nil
	}
	return g.change(ctx, func(t *bus.Tx, stored []store.Guard) {
		t.Guards().Put(union(*guard, findGuard(stored, guard.EntryID)))
	})
}

// Set replaces an entry's guard.
func (g *Guards) Set(ctx context.Context, guard store.Guard) error {
	return g.change(ctx, func(t *bus.Tx, stored []store.Guard) {
		if !reflect.DeepEqual(findGuard(stored, guard.EntryID), &guard) {
			t.Guards().Put(guard)
		}
	})
}

// Delete removes an entry's guard, so that requests no longer wait for its hooks.
func (g *Guards) Delete(ctx context.Context, entryID string) error {
	return g.change(ctx, func(t *bus.Tx, _ []store.Guard) { t.Guards().Delete(entryID) })
}

func (g *Guards) change(ctx context.Context, change func(t *bus.Tx, stored []store.Guard)) error {
	defer g.changes.Add(1)
	return g.bus.Write(ctx, func(t *bus.Tx) error {
		stored, err := t.Guards().List()
		if err != nil {
			return err
		}
		change(t, stored)
		return nil
	})
}

// current returns the guards that apply, from a cache, since every send needs them. The slice must not be changed.
func (g *Guards) current(ctx context.Context) ([]store.Guard, error) {
	changes := g.changes.Load()
	if cached := g.cached.Load(); cached != nil && cached.changes == changes && time.Since(cached.readAt) < guardsMaxAge {
		return cached.list, nil
	}
	readAt := time.Now()
	list, err := g.Stored(ctx)
	if overlay := g.overlay.Load(); err == nil && overlay != nil {
		list, err = (*overlay)(list)
	}
	switch {
	case err == nil:
		g.cached.Store(&cachedGuards{list, changes, readAt})
	case ctx.Err() == nil && !errors.Is(err, abi.ErrUnavailable):
		err = abi.Errorf(abi.ErrUnavailable, "cannot tell which hooks must see this: %v", err)
	}
	return list, err
}

// WithGuard returns the guards with one more. If its entry is among them, it covers what either of the two did.
func WithGuard(guards []store.Guard, guard store.Guard) []store.Guard {
	return append(WithoutGuard(guards, guard.EntryID), union(guard, findGuard(guards, guard.EntryID)))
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

// union returns a guard that also covers what other does, which may be nil.
func union(guard store.Guard, other *store.Guard) store.Guard {
	if other == nil {
		return guard
	}
	merge := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	guard.Hooks = merge(guard.Hooks, other.Hooks)
	guard.Intercept = abi.Intercept{
		Channels: merge(guard.Intercept.Channels, other.Intercept.Channels),
		Agents:   merge(guard.Intercept.Agents, other.Intercept.Agents),
		Tools:    merge(guard.Intercept.Tools, other.Intercept.Tools),
	}
	return guard
}
