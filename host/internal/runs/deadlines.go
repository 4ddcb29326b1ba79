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

// deadlinesTopic is notified when a run starts. It is subscribed to like an agent's id, but no agent can have this id.
const deadlinesTopic = bus.HostPrefix + "deadlines"

// expireBatchSize is the most runs that one transaction expires.
const expireBatchSize = 32

// Expire fails the runs that are past their deadline. It returns when the next run expires, or zero if no run is open.
func Expire(ctx context.Context, b *bus.Bus) (next time.Time, err error) {
	for {
		var more bool
		err = b.Write(ctx, func(t *bus.Tx) (err error) {
			next, more, err = expireBatch(t)
			return err
		})
		if err != nil || !more {
			return next, err
		}
	}
}

// expireBatch expires runs in the order of their deadlines. More reports that it stopped because the batch was full.
func expireBatch(t *bus.Tx) (next time.Time, more bool, err error) {
	for range expireBatchSize {
		first, err := t.Runs().ListOpen(1)
		if err != nil || len(first) == 0 {
			return time.Time{}, false, err
		}
		// Read the run again, under its lock, since another host may be ending it.
		run, err := t.Runs().Get(first[0].ID)
		if err != nil {
			return time.Time{}, false, err
		}
		if run == nil || run.Ended() {
			continue
		}
		log := openLog(t, run)
		if !log.now.After(run.Deadline) {
			return run.Deadline.Add(time.Millisecond), false, nil
		}
		if err := log.abort(abi.RunFailed, modes.Expired, "runtime session expired"); err != nil {
			return time.Time{}, false, err
		}
	}
	return time.Time{}, true, nil
}

// RunExpiry expires each run on time, until ctx ends.
func RunExpiry(ctx context.Context, b *bus.Bus, log *slog.Logger) {
	started, cancel := b.Watch(deadlinesTopic, store.Logged)
	defer cancel()
	for ctx.Err() == nil {
		next, err := Expire(ctx, b)
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot expire runs; trying again", "error", err)
			next = time.Now().Add(time.Second)
		}
		var due <-chan time.Time
		if !next.IsZero() {
			// Wait a minute at most, because a timer stops while the machine sleeps.
			due = time.After(min(time.Until(next), time.Minute))
		}
		select {
		case <-due:
		case <-started:
		case <-ctx.Done():
		}
	}
}
