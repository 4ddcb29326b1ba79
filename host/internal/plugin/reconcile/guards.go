package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// turnedOff reports whether the operator has turned the entry off.
func (s *slot) turnedOff() bool {
	return !s.Entry.IsEnabled() || s.Off != nil && (s.missing || !s.idle)
}

// guardOf is what a slot must guard according to the project's files, even if its plugin cannot run.
func (p *plan) guardOf(s *slot) *store.Guard {
	// The operator may have named a plugin on the command line only to see what it asks for.
	if s.Off != nil || s.turnedOff() || s.origin == FromArgument && !s.Approved && s.Entry.Permissions == nil {
		return nil
	}
	c := s.Candidate
	if s.err != nil && s.origin == FromInstalled {
		c.Plugin.Manifest.Permissions = p.lock.Installed[s.Manifest.ID].Asks.Permissions
	}
	if p.config.PermissionsAreFaulty(s.ID) && (s.err == nil || c.Guard() != nil) {
		// What the operator meant it to cover is unknown, so it covers everything.
		all := []string{"*"}
		c.Entry.Permissions = &abi.Permissions{Intercept: abi.Intercept{Channels: all, Agents: all, Tools: all}}
		c.Err = s.err
	}
	return c.Guard()
}

// requireGuard stores the guard of a slot that is not going to start.
// Package lifecycle stores the guards of the others, once requests can wait for their hooks.
func (r *Reconciler) requireGuard(ctx context.Context, p *plan, s *slot) error {
	if s.Err == nil && s.Approved {
		return nil
	}
	return r.options.Guards.Widen(ctx, p.guardOf(s))
}

// liftUnwantedGuards removes the guards of entries that the project's files turn off, or no longer have.
func (r *Reconciler) liftUnwantedGuards(ctx context.Context, p *plan) error {
	// Another host of a cluster may have other plugins, and an unreadable module could be any plugin.
	unreadable := func(s *slot) bool { return s.err != nil && !s.missing && !s.turnedOff() }
	complete := !r.options.InCluster && !slices.ContainsFunc(p.slots, unreadable)
	guards, err := r.options.Guards.Stored(ctx)
	for _, guard := range guards {
		i := slices.IndexFunc(p.slots, func(s *slot) bool { return s.ID == guard.EntryID })
		switch {
		case i >= 0 && p.slots[i].turnedOff():
		case complete && (i < 0 || p.slots[i].Off != nil):
			r.options.Log.Warn("a plugin that had hooks is no longer in the project, so nothing waits for them", "plugin", guard.EntryID)
		default:
			continue
		}
		err = errors.Join(err, r.plugins.LiftGuard(ctx, guard.EntryID))
	}
	return err
}

// GuardFromFiles makes a process that is not a host also derive guards from the project's files,
// which may have changed since a host last ran.
func (r *Reconciler) GuardFromFiles() {
	r.options.Guards.SetOverlay(func(guards []store.Guard) ([]store.Guard, error) {
		if r.options.Ownership.Held() {
			return guards, nil
		}
		p, err := r.plan()
		if err != nil {
			return nil, err
		}
		for _, s := range p.slots {
			if guard := p.guardOf(s); guard != nil {
				guards = ops.WithGuard(guards, *guard)
			} else if s.turnedOff() {
				guards = ops.WithoutGuard(guards, s.ID)
			}
		}
		return guards, nil
	})
}

// liftLeftoverGuard disables an entry that only the bus still has, such as one from an earlier command line.
func (r *Reconciler) liftLeftoverGuard(ctx context.Context, p *plan, entryID string) error {
	guards, err := r.options.Guards.Stored(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(guards, func(g store.Guard) bool { return g.EntryID == entryID }) {
		return p.unknown(entryID)
	}
	return r.plugins.Remove(ctx, entryID, nil, false)
}
