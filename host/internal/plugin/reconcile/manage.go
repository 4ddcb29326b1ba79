package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
)

// SetEnabled turns an entry, or a plugin's entries, on or off for good. To turn
// one on also starts its agents that have deregistered or were ended; the name may be one of those.
func (f *Reconciler) SetEnabled(ctx context.Context, name string, enabled bool) error {
	p, err := f.plan()
	if err != nil {
		return invalid(err)
	}
	slots := p.entryNamed(name)
	if len(slots) == 0 && enabled {
		// A replica, or a plugin that serve is given by its path.
		if err := f.plugins.EnableAgent(ctx, name); errors.Is(err, abi.ErrNotFound) {
			return p.unknown(name)
		} else if err != nil {
			return err
		}
		return lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
			delete(l.Enabled, name)
			return nil
		})
	} else if len(slots) == 0 {
		return f.liftLeftoverGuard(ctx, p, name)
	}
	if err := lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		for _, s := range slots {
			if off, _ := f.plugins.Check(ctx, lifecycle.Candidate{ID: s.ID, Entry: s.Entry, Off: p.forbids(s)}, false); off != nil && enabled {
				return fmt.Errorf("plugin %s stays off: %w", s.ID, off)
			}
			if l.Enabled[s.ID] = enabled; enabled && s.origin != FromBundle {
				delete(l.Enabled, s.ID)
			}
		}
		return nil
	}); err != nil {
		return refusal(err)
	}
	if p, err = f.plan(); err != nil {
		return invalid(err)
	}
	var changing []*slot
	for _, s := range p.entryNamed(name) {
		if enabled {
			err = errors.Join(err, f.plugins.Reinstate(ctx, s.Entry.AgentIDs(s.ID)))
		}
		if !enabled || !f.runsWhole(s) {
			changing = append(changing, s)
		}
	}
	return refusal(errors.Join(err, f.apply(ctx, p, changing)))
}

func (f *Reconciler) runsWhole(s *slot) bool {
	agents := f.plugins.Entries()[s.ID].Agents
	return len(agents) > 0 && !slices.ContainsFunc(agents, func(a lifecycle.AgentStatus) bool { return !a.State.Working() })
}

// Uninstall stops an installed plugin, frees its agents' ids, and removes its file. Their mail and state stay.
func (f *Reconciler) Uninstall(ctx context.Context, id string) error {
	p, err := f.plan()
	if err != nil {
		return invalid(err)
	}
	slots := p.named(id)
	if _, installed := p.lock.Installed[id]; !installed && len(slots) == 0 {
		return p.unknown(id)
	} else if !installed {
		return abi.Errorf(abi.ErrWrongState, `%q is not the id of an installed plugin; "macp-host plugins disable" turns any off`, id)
	}
	slots = slices.DeleteFunc(slots, func(s *slot) bool { return s.origin != FromInstalled })
	for _, s := range slots {
		if err := f.plugins.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), true); err != nil {
			return err
		}
	}
	if err := lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		delete(l.Installed, id)
		for _, s := range slots {
			delete(l.Enabled, s.ID)
			delete(l.Approved, id)
		}
		return nil
	}); err != nil {
		return refusal(err)
	}
	// Last, since a module that the lock does not list is harmless.
	if err := os.Remove(lockfile.ModulePath(p.config.Project, id)); !errors.Is(err, fs.ErrNotExist) {
		return refusal(err)
	}
	return nil
}
