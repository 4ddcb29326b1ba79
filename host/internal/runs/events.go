package runs

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// runTopic is notified when a run has new events. It is subscribed to like an agent's id, but no agent can have this id.
func runTopic(runID string) string { return bus.HostPrefix + "run:" + runID }

// Watch returns a channel that is ready whenever the run has had events since the last receive from the channel.
// To miss no event, call Watch before reading the log.
func Watch(b *bus.Bus, runID string) (changed <-chan struct{}, cancel func()) {
	return b.Watch(runTopic(runID), store.Logged)
}

// maxPageBytes keeps a page and a bootstrap together within the limit on a plugin's input.
const maxPageBytes = 2 << 20

// readPage returns up to limit events that follow afterSeq. It returns fewer if the events are large.
func readPage(t *bus.Tx, run *store.Run, afterSeq int64, limit int) (abi.RunEventsResult, error) {
	var page abi.RunEventsResult
	size := 0
	lastSeq := afterSeq
	err := t.Runs().Events(run.ID, afterSeq, "", func(event abi.RunEvent) bool {
		size += len(event.Data)
		if len(page.Events) > 0 && size > maxPageBytes {
			return false
		}
		page.Events = append(page.Events, event)
		lastSeq = event.Seq
		return len(page.Events) < limit
	})
	page.More = lastSeq < run.LastSeq
	return page, err
}

// Await returns a page of a run's events. If there are none and the run is open, it waits for up to in.WaitMs.
// It calls authorize before each read, so that a caller who loses access while waiting gets no more events.
func Await(
	ctx context.Context, b *bus.Bus, in abi.RunEventsInput, authorize func(*bus.Tx) error,
) (page abi.RunEventsResult, run *store.Run, err error) {
	changed, cancel := Watch(b, in.RunID)
	defer cancel()
	timeout := time.After(time.Duration(in.WaitMs) * time.Millisecond)
	read := func(t *bus.Tx) (err error) {
		if err := authorize(t); err != nil {
			return err
		}
		run, err = Find(t, in.RunID)
		if err != nil {
			return err
		}
		page, err = readPage(t, run, in.AfterSeq, in.Limit)
		return err
	}
	for {
		err = b.Read(ctx, read)
		if err != nil || len(page.Events) > 0 || run.Ended() {
			return page, run, err
		}
		select {
		case <-changed:
		case <-timeout:
			return page, run, nil
		case <-ctx.Done():
			return page, run, ctx.Err()
		}
	}
}
