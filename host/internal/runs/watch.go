package runs

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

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
	err = t.Runs().Events(run.ID, after, "", func(e abi.RunEvent) bool {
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
		if err != nil || len(page.Events) > 0 || run.Ended() {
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
