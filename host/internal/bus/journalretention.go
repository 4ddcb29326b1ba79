package bus

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	journalPage = 200
	// pruneBytes bounds what one transaction removes, so that other writes hardly wait.
	pruneBytes = 8 << 20
)

// HasFinishedJournals reports whether this process has finished a journal since it last asked.
func (b *Bus) HasFinishedJournals() bool { return b.journalFinished.Swap(false) }

// PruneJournals removes the journals that were finished before a time, and then
// the oldest until the rest fit in maxBytes. It returns how many it removed.
func (b *Bus) PruneJournals(ctx context.Context, before time.Time, maxBytes int64) (total int64, err error) {
	var excess int64
	err = b.Read(ctx, func(t *Tx) (err error) {
		excess, err = t.Journals().FinishedBytes()
		return err
	})
	if err != nil || excess == 0 {
		return 0, err
	}
	excess -= maxBytes
	for {
		var count, freed int64
		err := b.Write(ctx, func(t *Tx) error {
			count, freed = 0, 0
			oldest, err := t.Journals().OldestFinished(journalPage)
			for _, j := range oldest {
				if freed >= pruneBytes || freed >= excess && !j.At.Before(before) {
					break
				}
				t.Journals().Delete(j.ID)
				count++
				freed += j.Bytes
			}
			return err
		})
		if err != nil || count == 0 {
			return total, err
		}
		total += count
		excess -= freed
	}
}

// FinishAbandonedJournals finishes the open journals whose work has gone without their turn's knowledge:
// a timer was replaced, another turn or program has acknowledged the message, or a run was removed.
func (b *Bus) FinishAbandonedJournals(ctx context.Context) error {
	query := store.JournalQuery{OnlyOpen: true, Limit: journalPage}
	for {
		var page []store.Journal
		err := b.Read(ctx, func(t *Tx) (err error) {
			page, err = t.Journals().List(query)
			return err
		})
		for i := 0; i < len(page) && err == nil; i++ {
			err = b.finishIfAbandoned(ctx, page[i].Key)
		}
		if err != nil || len(page) < journalPage {
			return err
		}
		query.Before = page[len(page)-1].ID
	}
}

func (b *Bus) finishIfAbandoned(ctx context.Context, key string) error {
	return b.Write(ctx, func(t *Tx) error {
		j, err := t.Journals().Open(key)
		if j == nil {
			return err
		}
		hasWork, err := t.hasWork(j)
		if hasWork || err != nil {
			return err
		}
		if j.Status == store.TurnRunning || j.Status == store.TurnWaiting || j.Status == store.TurnRetrying {
			j.Status = store.TurnCancelled
			t.Journals().Update(j)
		}
		return t.FinishJournal(j.ID)
	})
}

// maxAttemptTime is the greatest limits.timeoutMs. An attempt whose work has gone may go on for that long.
const maxAttemptTime = 24 * time.Hour

func (t *Tx) hasWork(j *store.Journal) (bool, error) {
	if j.Kind != store.MessageTurn && j.Status == store.TurnRunning && t.Now.Sub(j.UpdatedAt) < maxAttemptTime {
		return true, nil
	}
	switch j.Kind {
	case store.TimerTurn:
		timer, err := t.timerOf(j)
		isDeadLetter := j.Status == store.TurnInDoubt || j.Status == store.TurnDiverged
		return timer != nil || isDeadLetter, err
	case store.ToolTurn:
		return t.IsOpenJournal(j.ParentID)
	case store.RunTurn:
		run, err := t.Runs().Get(j.Subject)
		return run != nil, err
	}
	ref, err := t.Deliveries().Ref(j.Subject)
	if ref == nil || ref.State == store.Acknowledged {
		return false, err
	}
	return true, nil // it is pending, or is a dead letter, or is about to become one
}
