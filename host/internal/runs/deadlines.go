package runs

import (
	"context"
	"log/slog"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Word of runs goes through the bus's subscriptions, under ids that no agent can have.
const deadlines = bus.HostPrefix + "deadlines"

// Expire fails the runs that are past their deadline, and returns the next one, or zero.
func Expire(ctx context.Context, b *bus.Bus) (next time.Time, err error) {
	const atOnce = 32
	for due := true; due && err == nil; {
		err = b.Write(ctx, func(t *bus.Tx) error {
			next, due = time.Time{}, false
			for range atOnce {
				first, err := t.Runs().ListOpen(1)
				if len(first) == 0 {
					return err
				}
				// Again, under its lock: another host may be ending it.
				run, err := t.Runs().Get(first[0].ID)
				if err != nil {
					return err
				} else if run == nil || run.Ended() {
					continue
				}
				j := open(t, run)
				if !j.now.After(j.Deadline) {
					next = j.Deadline.Add(time.Millisecond)
					return nil
				}
				if err := j.abort(abi.RunFailed, modes.Expired, "runtime session expired"); err != nil {
					return err
				}
			}
			due = true
			return nil
		})
	}
	return next, err
}

// KeepDeadlines expires each run on time, until ctx ends.
func KeepDeadlines(ctx context.Context, b *bus.Bus, log *slog.Logger) {
	started, cancel := b.Watch(deadlines, store.Logged)
	defer cancel()
	for ctx.Err() == nil {
		next, err := Expire(ctx, b)
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot expire runs; trying again", "error", err)
			next = time.Now().Add(time.Second)
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(min(time.Until(next), time.Minute)) // a timer stands still while the machine sleeps
		}
		select {
		case <-due:
		case <-started:
		case <-ctx.Done():
		}
	}
}
