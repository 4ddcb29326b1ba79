package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/host/internal/store"
)

// commitTx is a transaction that commits outcomes, with what it changes in the agent if it succeeds.
type commitTx struct {
	*bus.Tx
	// streak and probes are copies of the breaker's, and streak includes this transaction's outcomes.
	streak streak
	probes probes
	// sentBytes is what it has taken from the limiter.
	sentBytes int64

	// settled counts the turns that are done with, from the first.
	settled int
	// At most one of these says why the next turn has to wait.
	queueMoved <-chan struct{}
	overLimit  *limits.ExceededError
}

// commit stores the outcomes of turns in order, in as few transactions as it can. It holds them, without
// calling the guest again, through a hook that fails, the rate limits, a full queue and a store that is unavailable.
func (w *worker) commit(c bus.Caller, turns []*turn) error {
	paid := 0 // how many of the first turns are charged to the write limit
	for len(turns) > 0 {
		screened, err := w.screen(c, turns)
		if err != nil {
			return err
		}
		paid, err = w.payForWrites(c, turns[:screened], paid)
		if err != nil {
			return err
		}
		tx, err := w.writeOutcomes(c, turns, paid)
		if err != nil {
			return err
		}
		turns = turns[tx.settled:]
		paid -= tx.settled
		switch {
		case tx.overLimit != nil:
			w.holdOutcome(turns[0].caller(c), tx.overLimit, tx.overLimit.Wait)
		case tx.queueMoved != nil:
			w.waitForRoom(turns[0].caller(c), tx.queueMoved)
		}
	}
	return nil
}

// writeOutcomes settles up to count turns in one transaction.
func (w *worker) writeOutcomes(c bus.Caller, turns []*turn, count int) (*commitTx, error) {
	tx := new(commitTx)
	err := w.writeUntilStored(func(t *bus.Tx) error {
		w.limiter.RefundBytes(tx.sentBytes) // those of an earlier run of this function
		*tx = commitTx{Tx: t}
		tx.streak, tx.probes = w.breaker.snapshot()
		return w.settleAll(tx, c, turns, count)
	})
	if err != nil {
		w.limiter.RefundBytes(tx.sentBytes)
	}
	return tx, err
}

// writeUntilStored runs a transaction under the agent's lease, again and again while the store is unavailable.
func (w *worker) writeUntilStored(write func(*bus.Tx) error) error {
	for {
		err := w.bus.Write(w.ctx, func(t *bus.Tx) error {
			if err := t.CheckLease(&w.spec.HostedAgent); err != nil {
				return err
			}
			return write(t)
		})
		if !errors.Is(err, abi.ErrUnavailable) {
			// If the commit is in doubt, the rows will tell the next turn what is still to do.
			w.guest.storeFailed = w.guest.storeFailed || bus.StoreFailed(err)
			return err
		}
		w.scheduler.storeWarnings.Do(func() { w.log.Warn("cannot commit; holding the outcome", "error", err) })
		w.pause(w.timing.Retry, nil)
	}
}

// settleAll stops early, with no error, at a turn that has to wait.
func (w *worker) settleAll(t *commitTx, c bus.Caller, turns []*turn, count int) error {
	for _, turn := range turns[:count] {
		applied, err := w.settle(t, turn.caller(c), turn)
		if full, ok := errors.AsType[*bus.Backpressure](err); ok {
			w.blockedBy = full.AgentID
			t.queueMoved = w.scheduler.stalls.moved(full.AgentID)
			return nil
		}
		if exceeded, ok := errors.AsType[*limits.ExceededError](err); ok {
			t.overLimit = exceeded
			return nil
		}
		if err != nil {
			return err
		}
		if !applied && len(turn.outcome.effects) > 0 {
			// Later outcomes may rest on effects that are now not going to happen. Their work comes again.
			t.settled = len(turns)
			return nil
		}
		t.settled++
	}
	return nil
}

// settle stores one turn's outcome, and reports whether its effects were applied.
// If it returns a *bus.Backpressure or a *limits.ExceededError, it has written nothing.
func (w *worker) settle(t *commitTx, c bus.Caller, turn *turn) (applied bool, err error) {
	pending, err := turn.work.pending(t.Tx)
	if err != nil || !pending {
		return false, err
	}
	o := &turn.outcome
	switch {
	case o.err != nil:
		return false, w.settleFailure(t, turn)
	case o.waits:
		return false, w.suspend(t.Tx, c, turn)
	case o.moveTo != "":
		if turn.hasToStore() {
			w.saveJournal(t.Tx, turn, store.TurnRetrying, journal.Failed, nil)
		}
		turn.work.(*delivery).release(t.Tx, o.moveTo)
		return false, nil
	case o.retryAfterMs != nil:
		return false, w.postpone(t.Tx, turn, turn.attempt-1, t.Now.Add(w.timing.postponement(*o.retryAfterMs)), nil)
	}
	refusal, err := w.applyEffects(t, c, turn)
	if err != nil {
		return false, err
	}
	if refusal == nil {
		if turn.kind == deliveryTurn && t.streak.count > 0 {
			w.changeStreak(t, func(s *streak) { *s = streak{} })
		}
		w.saveJournal(t.Tx, turn, store.TurnDone, journal.Interrupted, nil)
		return true, finishJournal(t.Tx, turn)
	}
	if events, ok := turn.work.(*runEvents); ok && events.runs.IsLate(refusal) {
		w.saveJournal(t.Tx, turn, store.TurnRetrying, journal.Failed, refusal)
		isOver, err := events.dropLateEffects(t.Tx, refusal)
		if isOver && err == nil {
			err = finishJournal(t.Tx, turn)
		}
		return false, err
	}
	return false, w.retry(t, turn, refusal)
}

func (w *worker) settleFailure(t *commitTx, turn *turn) error {
	cause := turn.outcome.err
	_, stopped := errors.AsType[*journal.Stop](cause)
	if w.guest.excused(t.Now) && !stopped && turn.kind != toolTurn {
		w.saveJournal(t.Tx, turn, store.TurnRetrying, journal.AtLimit, cause)
		return nil
	}
	if turn.outcome.permanent {
		return w.giveUp(t.Tx, turn, turn.attempt, cause)
	}
	err := w.retry(t, turn, cause)
	if turn.kind == deliveryTurn {
		w.changeStreak(t, func(s *streak) { s.add(turn.id.DeliveryID, cause) })
	}
	return err
}

// changeStreak changes the transaction's copy of the streak now, and the breaker's after the commit.
func (w *worker) changeStreak(t *commitTx, change func(*streak)) {
	change(&t.streak)
	t.After(func() { w.breaker.change(change) })
}

// payForWrites charges turns to the write limit, from the first unpaid one, and
// returns how many are then paid for. It waits only if none would be.
func (w *worker) payForWrites(c bus.Caller, turns []*turn, paid int) (int, error) {
	limiter := w.limiter
	for ; paid < len(turns); paid++ {
		writes := turns[paid].outcome.writes()
		exceeded := limiter.TakeWrites(writes)
		if exceeded == nil {
			continue
		}
		if paid > 0 {
			break
		}
		limiter.Record(turns[0].caller(c), "an outcome waits: %v", exceeded)
		return 1, limiter.WaitForWrites(w.ctx, writes)
	}
	return paid, nil
}

// holdOutcome waits for a limit or a hook, and shows the operator why.
func (w *worker) holdOutcome(c bus.Caller, cause error, wait time.Duration) {
	reason := "an outcome waits: " + cause.Error()
	w.limiter.Record(c, "%s", reason)
	if wait >= time.Second {
		restore := w.showPaused(reason)
		defer restore()
	}
	select {
	case <-time.After(wait):
	case <-w.quit:
		w.abandon() // the grace period is for work, and the turn comes again at the next start
	}
}
