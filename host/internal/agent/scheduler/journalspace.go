package scheduler

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Nothing removes the journal of an unfinished turn, so a plugin could fill the disk with turns that never finish.

// maxOpenJournals is how many times limits.journalMB an agent's unfinished journals may have in all.
const maxOpenJournals = 16

// journalSpace spares most turns the query for the size of their agent's unfinished journals.
type journalSpace struct {
	// left is how much may be recorded before the size is looked up again.
	left atomic.Int64
}

// checkJournalSpace returns a *journal.Stop if the agent's unfinished journals are too large.
func (w *worker) checkJournalSpace(ctx context.Context) error {
	if w.journalSpace.left.Load() > 0 {
		return nil
	}
	var used int64
	err := w.bus.Read(ctx, func(t *bus.Tx) (err error) {
		used, err = t.Journals().OpenBytes(w.spec.AgentID)
		return err
	})
	if err != nil {
		return err
	}
	oneJournal := int64(w.spec.Limits.JournalMB) << 20
	if used > maxOpenJournals*oneJournal {
		const format = "the journals of its unfinished turns and dead letters have over %d times limits.journalMB; " +
			"drop some dead letters, or raise that limit"
		return &journal.Stop{Status: store.TurnFailed, Cause: fmt.Sprintf(format, maxOpenJournals)}
	}
	w.journalSpace.left.Store(min(oneJournal, maxOpenJournals*oneJournal-used))
	return nil
}
