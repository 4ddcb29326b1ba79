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
func (f *Reconciler) Reload(ctx context.Context, name string) error {
	p, err := f.plan()
	if err != nil {
		return invalid(err)
	}
	if name == "" {
		return f.reloadChanged(ctx, p, true)
	}
	slots := p.entryNamed(name)
	if len(slots) == 0 {
		return p.unknown(name)
	}
	return f.apply(ctx, p, slots)
}

// reloadChanged stops the entries that are gone, and reloads those that differ from what is loaded.
// With retry, it also reloads those whose last load or reload failed.
func (f *Reconciler) reloadChanged(ctx context.Context, p *plan, retry bool) (err error) {
	loaded := f.plugins.Entries()
	for id := range loaded {
		if !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.ID == id }) {
			err = errors.Join(err, f.plugins.Remove(ctx, id, nil, false))
		}
	}
	err = errors.Join(err, f.liftUnwantedGuards(ctx, p))
	var changed []*slot
	for _, s := range p.slots {
		entry, isLoaded := loaded[s.ID]
		if isLoaded && needsReload(entry, s.fingerprint(), retry) || !isLoaded && !s.idle {
			changed = append(changed, s)
		}
	}
	return refusal(errors.Join(err, f.apply(ctx, p, changed)))
}

func needsReload(entry lifecycle.EntryStatus, wanted [32]byte, retry bool) bool {
	if entry.FailedReload != nil {
		return retry || entry.FailedReload.Fingerprint != wanted
	}
	return entry.Fingerprint != wanted || retry && entry.Any(func(s lifecycle.State) bool { return s == lifecycle.Failed })
}

// refusal makes one error of the protocol out of any number.
func refusal(err error) error {
	if _, already := err.(*abi.Error); already || err == nil { //nolint:errorlint // one that is wrapped would lose what is around it
		return err
	}
	return abi.Errorf(abi.ErrWrongState, "%s", strings.ReplaceAll(err.Error(), " ("+string(abi.ErrWrongState)+")", ""))
}

// apply changes entries side by side, since each may wait for a long call.
func (f *Reconciler) apply(ctx context.Context, p *plan, slots []*slot) error {
	failures := make([]error, len(slots))
	var all sync.WaitGroup
	for i, s := range slots {
		all.Go(func() { failures[i] = oneLine(f.applyOne(ctx, p, s)) })
	}
	all.Wait()
	return refusal(errors.Join(failures...))
}

// oneLine keeps a plugin's own words from passing for a line about another plugin.
func oneLine(err error) error {
	if err == nil || !strings.ContainsAny(err.Error(), "\r\n") {
		return err
	}
	return errors.New(plain.Line(err.Error()))
}

func (f *Reconciler) runsAny(s *slot) bool {
	return f.plugins.Entries()[s.ID].Any(lifecycle.State.Working)
}

func (f *Reconciler) applyOne(ctx context.Context, p *plan, s *slot) error {
	unlock := f.lockEntry(s.ID)
	defer unlock()
	switch off := s.Off != nil || !s.Entry.IsEnabled(); {
	case off && (s.idle || !f.options.Serving):
		return f.plugins.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), false)
	case s.missing && !f.runsAny(s):
		return errors.Join(fmt.Errorf("plugin %s: %w", s.ID, s.Err), f.requireGuard(ctx, p, s))
	case !f.options.Serving:
		return nil
	case f.options.Yes:
		f.offerApproval(p, s)
	}
	if !f.runsAny(s) {
		if err := f.requireGuard(ctx, p, s); err != nil {
			return err
		}
	}
	kept, err := f.plugins.Reload(ctx, f.candidate(ctx, p, s))
	if kept {
		return fmt.Errorf("plugin %s was not reloaded, and runs as it was: %w", s.ID, err)
	}
	return err
}
