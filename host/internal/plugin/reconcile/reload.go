package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/internal/plain"
)

// Reload restarts the entry of that name, or else that plugin's entries, from the files as they are
// now. With no name it takes those that have changed or failed, and stops those
// that are gone.
func (r *Reconciler) Reload(ctx context.Context, name string) error {
	p, err := r.plan()
	if err != nil {
		return invalid(err)
	}
	if name == "" {
		return r.reloadChanged(ctx, p, true)
	}
	slots := p.entryNamed(name)
	if len(slots) == 0 {
		return p.unknown(name)
	}
	return r.apply(ctx, p, slots)
}

// reloadChanged stops the entries that are gone, and reloads those that differ from what is loaded.
// With retry, it also reloads those whose last load or reload failed.
func (r *Reconciler) reloadChanged(ctx context.Context, p *plan, retry bool) (err error) {
	loaded := r.plugins.Entries()
	for id := range loaded {
		if !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.ID == id }) {
			err = errors.Join(err, r.plugins.Remove(ctx, id, nil, false))
		}
	}
	err = errors.Join(err, r.liftUnwantedGuards(ctx, p))
	var changed []*slot
	for _, s := range p.slots {
		entry, isLoaded := loaded[s.ID]
		if isLoaded && needsReload(entry, s.fingerprint(), retry) || !isLoaded && !s.idle {
			changed = append(changed, s)
		}
	}
	return asABIError(errors.Join(err, r.apply(ctx, p, changed)))
}

func needsReload(entry lifecycle.EntryStatus, wanted [32]byte, retry bool) bool {
	if entry.FailedReload != nil {
		return retry || entry.FailedReload.Fingerprint != wanted
	}
	return entry.Fingerprint != wanted || retry && entry.Any(func(s lifecycle.State) bool { return s == lifecycle.Failed })
}

// asABIError converts an error, which may join several, to a single *abi.Error.
func asABIError(err error) error {
	if _, already := err.(*abi.Error); already || err == nil { //nolint:errorlint // unwrapping would lose the outer message
		return err
	}
	return abi.Errorf(abi.ErrWrongState, "%s", strings.ReplaceAll(err.Error(), " ("+string(abi.ErrWrongState)+")", ""))
}

// apply changes entries concurrently, since each may wait for a long call.
func (r *Reconciler) apply(ctx context.Context, p *plan, slots []*slot) error {
	failures := make([]error, len(slots))
	var all sync.WaitGroup
	for i, s := range slots {
		all.Go(func() { failures[i] = oneLine(r.applyOne(ctx, p, s)) })
	}
	all.Wait()
	return asABIError(errors.Join(failures...))
}

// oneLine removes line breaks, so that a plugin's error text cannot pose as a line about another plugin.
func oneLine(err error) error {
	if err == nil || !strings.ContainsAny(err.Error(), "\r\n") {
		return err
	}
	return errors.New(plain.Line(err.Error()))
}

func (r *Reconciler) runsAny(s *slot) bool {
	return r.plugins.Entries()[s.ID].Any(lifecycle.State.Working)
}

func (r *Reconciler) applyOne(ctx context.Context, p *plan, s *slot) error {
	unlock := r.lockEntry(s.ID)
	defer unlock()
	off := s.Off != nil || !s.Entry.IsEnabled()
	switch {
	case off && (s.idle || !r.options.Serving):
		return r.plugins.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), false)
	case s.missing && !r.runsAny(s):
		return errors.Join(fmt.Errorf("plugin %s: %w", s.ID, s.Err), r.requireGuard(ctx, p, s))
	case !r.options.Serving:
		return nil
	case r.options.Yes:
		r.offerApproval(p, s)
	}
	if !r.runsAny(s) {
		if err := r.requireGuard(ctx, p, s); err != nil {
			return err
		}
	}
	kept, err := r.plugins.Reload(ctx, r.candidate(ctx, p, s))
	if kept {
		return fmt.Errorf("plugin %s was not reloaded, and runs as it was: %w", s.ID, err)
	}
	return err
}
