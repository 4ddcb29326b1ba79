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

// SetEnabled turns an entry, or all of a plugin's entries, on or off, and stores that in macp.lock.
// Turning an entry on also starts its agents that have deregistered or were ended. The name may be that of such an agent.
func (r *Reconciler) SetEnabled(ctx context.Context, name string, enabled bool) error {
	p, err := r.plan()
	if err != nil {
		return invalid(err)
	}
	slots := p.entryNamed(name)
	if len(slots) == 0 {
		if enabled {
			return r.enableAgent(ctx, p, name)
		}
		return r.liftLeftoverGuard(ctx, p, name)
	}
	if err := r.storeEnabled(ctx, p, slots, enabled); err != nil {
		return asABIError(err)
	}
	p, err = r.plan()
	if err != nil {
		return invalid(err)
	}
	var changing []*slot
	for _, s := range p.entryNamed(name) {
		if enabled {
			err = errors.Join(err, r.plugins.Reinstate(ctx, s.Entry.AgentIDs(s.ID)))
		}
		if !enabled || !r.runsAll(s) {
			changing = append(changing, s)
		}
	}
	return asABIError(errors.Join(err, r.apply(ctx, p, changing)))
}

// enableAgent enables an agent that has no slot of its own: a replica, or a plugin that serve is given by its path.
func (r *Reconciler) enableAgent(ctx context.Context, p *plan, agentID string) error {
	err := r.plugins.EnableAgent(ctx, agentID)
	if errors.Is(err, abi.ErrNotFound) {
		return p.unknown(agentID)
	}
	if err != nil {
		return err
	}
	return lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		delete(l.Enabled, agentID)
		return nil
	})
}

// storeEnabled writes the operator's choice to macp.lock. It refuses to enable a slot that macp.yaml turns off.
func (r *Reconciler) storeEnabled(ctx context.Context, p *plan, slots []*slot, enabled bool) error {
	return lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		for _, s := range slots {
			off, _ := r.plugins.Check(ctx, lifecycle.Candidate{ID: s.ID, Entry: s.Entry, Off: p.forbids(s)}, false)
			if off != nil && enabled {
				return fmt.Errorf("plugin %s stays off: %w", s.ID, off)
			}
			l.Enabled[s.ID] = enabled
			if enabled && s.origin != FromBundle {
				delete(l.Enabled, s.ID) // only a bundled plugin is off by default
			}
		}
		return nil
	})
}

func (r *Reconciler) runsAll(s *slot) bool {
	agents := r.plugins.Entries()[s.ID].Agents
	return len(agents) > 0 && !slices.ContainsFunc(agents, func(a lifecycle.AgentStatus) bool { return !a.State.Working() })
}

// Uninstall stops an installed plugin, frees its agents' ids, and removes its file. Their messages and state stay.
func (r *Reconciler) Uninstall(ctx context.Context, id string) error {
	p, err := r.plan()
	if err != nil {
		return invalid(err)
	}
	slots := p.named(id)
	if _, installed := p.lock.Installed[id]; !installed && len(slots) == 0 {
		return p.unknown(id)
	} else if !installed {
		return abi.Errorf(abi.ErrWrongState, `%q is not the id of an installed plugin; "macp-host plugins disable" turns off others`, id)
	}
	slots = slices.DeleteFunc(slots, func(s *slot) bool { return s.origin != FromInstalled })
	for _, s := range slots {
		if err := r.plugins.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), true); err != nil {
			return err
		}
	}
	err = lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		delete(l.Installed, id)
		for _, s := range slots {
			delete(l.Enabled, s.ID)
			delete(l.Approved, id)
		}
		return nil
	})
	if err != nil {
		return asABIError(err)
	}
	// Last, since a module that the lock does not list is harmless.
	if err := os.Remove(lockfile.ModulePath(p.config.Project, id)); !errors.Is(err, fs.ErrNotExist) {
		return asABIError(err)
	}
	return nil
}
