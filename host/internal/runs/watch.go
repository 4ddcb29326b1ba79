package runs

import (
	"context"
	"log/slog"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Word of runs goes through the bus's subscriptions, under ids that no agent can have.
const deadlines = bus.HostPrefix + "deadlines"

func topic(runID string) string { return bus.HostPrefix + "run:" + runID }

// Watch returns a channel that is ready whenever the run has had events since
// it was last read. Watch first and look second.
func Watch(b *bus.Bus, runID string) (changed <-chan struct{}, cancel func()) {
	return b.Watch(topic(runID), store.Logged)
}

// maxPageBytes keeps a page, with a bootstrap beside it, within what a plugin may be handed.
const maxPageBytes = 2 << 20

// Page reads up to limit events after a seq, and fewer if they are large.
func Page(t *bus.Tx, run *store.Run, after int64, limit int) (page abi.RunEventsResult, err error) {
	bytes := 0
	err = t.RunEvents(run.ID, after, "", func(e abi.RunEvent) bool {
		if bytes += len(e.Data); len(page.Events) > 0 && bytes > maxPageBytes {
			return false
		}
		page.Events, after = append(page.Events, e), e.Seq
		return len(page.Events) < limit
	})
	page.More = after < run.LastSeq
	return page, err
}

// Await is Page. If it finds nothing and the run goes on, it waits for as long as in.WaitMs says.
// Check is asked at each look.
func Await(ctx context.Context, b *bus.Bus, in abi.RunEventsInput, check func(*bus.Tx) error) (page abi.RunEventsResult, run *store.Run, err error) {
	changed, cancel := Watch(b, in.RunID)
	defer cancel()
	patience := time.After(time.Duration(in.WaitMs) * time.Millisecond)
	for {
		err = b.Read(ctx, func(t *bus.Tx) (err error) {
			if err = check(t); err == nil {
				run, err = Find(t, in.RunID)
			}
			if err == nil {
				page, err = Page(t, run, in.AfterSeq, in.Limit)
			}
			return err
		})
		if err != nil || len(page.Events) > 0 || run.Over() {
			return page, run, err
		}
		select {
		case <-changed:
		case <-patience:
			return page, run, nil
		case <-ctx.Done():
			return page, run, ctx.Err()
		}
	}
}

// Expire fails the runs that are past their deadline, and returns the next one, or zero.
func Expire(ctx context.Context, b *bus.Bus) (next time.Time, err error) {
	const atOnce = 32
	for due := true; due && err == nil; {
		err = b.Write(ctx, func(t *bus.Tx) error {
			next, due = time.Time{}, false
			for range atOnce {
				first, err := t.OpenRuns(1)
				if len(first) == 0 {
					return err
				}
				// Again, under its lock: another host may be ending it.
				run, err := t.Run(first[0].ID)
				if err != nil {
					return err
				} else if run == nil || run.Over() {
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
