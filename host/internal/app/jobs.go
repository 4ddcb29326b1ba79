package app

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/sleep"
)

// sweep expires overdue messages, and the sessions of assistants that have gone.
func (h *Host) sweep() {
	ctx := h.draining
	tick := time.NewTicker(h.options.Sweep)
	defer tick.Stop()
	for {
		waitingSince := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if err := h.Maintenance.ExpireMessages(ctx); err == nil {
			h.Ops.Bus.ConfirmServing()
		} else if ctx.Err() == nil {
			h.log.Warn("cannot expire messages that have run out", "error", err)
		}
		if time.Since(waitingSince) > 2*h.options.Sweep {
			continue // assistants slept too, and get a moment to show that they are there
		}
		if err := h.Assistants.Sweep(ctx); err != nil && ctx.Err() == nil {
			h.log.Warn("cannot end the sessions of assistants that have gone", "error", err)
		}
	}
}

// enforceRetention prunes periodically, twenty times in a retention period and at least once a minute.
func (h *Host) enforceRetention() {
	ctx := h.draining
	age := h.options.Retention
	if age <= 0 {
		return
	}
	interval := min(max(age/20, time.Second), time.Minute)
	for ctx.Err() == nil {
		if pruned, err := h.Maintenance.Prune(ctx, age); err == nil {
			h.log.Debug("pruned", "deliveries", pruned.Deliveries, "runs", pruned.Runs)
		} else if ctx.Err() == nil {
			h.log.Warn("cannot remove what is past its retention", "error", err)
		}
		sleep.For(ctx, interval)
	}
}

// pruneJournals enforces turns.keep and turns.keepMB. While no turn finishes, it looks only twenty times in the period.
func (h *Host) pruneJournals() {
	ctx := h.draining
	b := h.Ops.Bus
	keep := h.options.Turns.KeepFor()
	idleInterval := min(keep/20, time.Hour)
	if keep == 0 {
		idleInterval = time.Hour
	}
	var lastFullPass time.Time
	for sleep.For(ctx, h.options.Sweep/2); ctx.Err() == nil; sleep.For(ctx, h.options.Sweep/2) {
		var err error
		isFullPass := time.Since(lastFullPass) > idleInterval
		if isFullPass {
			lastFullPass = time.Now()
			err = b.FinishAbandonedJournals(ctx)
		}
		if err == nil && (b.HasFinishedJournals() || isFullPass) {
			_, err = b.PruneJournals(ctx, time.Now().Add(-keep), h.options.Turns.KeepBytes())
		}
		if err != nil && ctx.Err() == nil {
			h.log.Warn("cannot remove old journals", "error", err)
		}
	}
}

// Lost is closed when the database's files have been deleted, moved or replaced.
// Every operation then fails with the cause. On PostgreSQL it is never closed.
func (h *Host) Lost() <-chan struct{} {
	if file, ok := h.store.(*sqlite.Store); ok {
		return file.Lost()
	}
	return nil
}

// watchFiles stops the plugins once this host has lost its database, or its lock to another host.
func (h *Host) watchFiles() {
	select {
	case <-h.ownership.Claimed():
	case <-h.draining.Done():
		return
	}
	lock := h.ownership.Lock()
	if lock == nil {
		return
	}
	tick := time.NewTicker(hostlock.RenewInterval)
	defer tick.Stop()
	for {
		select {
		case <-h.draining.Done():
			return
		case <-h.Lost():
			// No grace, since no outcome can be stored. The host stays up to tell its clients why.
			h.scheduler.Stop(0)
			return
		case <-tick.C:
		}
		// In a cluster the lock only lets commands find the host, and leases decide who runs a plugin.
		if err := lock.Renew(); err != nil && h.Cluster == nil {
			h.log.Error("this host's lock file was deleted, so it stops", "error", err)
			go h.Drain() // which waits for this goroutine
			return
		}
	}
}
