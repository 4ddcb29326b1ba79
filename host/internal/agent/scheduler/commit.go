package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
)

// commitTx is a transaction that commits outcomes, with what it changes in the agent if it succeeds.
type commitTx struct {
	*bus.Tx
	breaker breaker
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
func (a *agent) commit(c bus.Caller, turns []*turn) error {
	paid := 0 // how many of the first turns are charged to the write limit
	for len(turns) > 0 {
		screened, err := a.screen(c, turns)
		if err != nil {
			return err
		}
		paid, err = a.payForWrites(c, turns[:screened], paid)
		if err != nil {
			return err
		}
		tx, err := a.writeOutcomes(c, turns, paid)
		if err != nil {
			return err
		}
		a.breaker = tx.breaker
		turns = turns[tx.settled:]
		paid -= tx.settled
		switch {
		case tx.overLimit != nil:
			a.holdOutcome(turns[0].caller(c), tx.overLimit, tx.overLimit.Wait)
		case tx.queueMoved != nil:
			a.waitForRoom(turns[0].caller(c), tx.queueMoved)
		}
	}
	return nil
}

// writeOutcomes settles up to count turns in one transaction.
func (a *agent) writeOutcomes(c bus.Caller, turns []*turn, count int) (*commitTx, error) {
	tx := new(commitTx)
	err := a.writeUntilStored(func(t *bus.Tx) error {
		a.guest.limiter.RefundBytes(tx.sentBytes) // those of an earlier run of this function
		*tx = commitTx{Tx: t, breaker: a.breaker}
		return a.settleAll(tx, c, turns, count)
	})
	if err != nil {
		a.guest.limiter.RefundBytes(tx.sentBytes)
	}
	return tx, err
}

// writeUntilStored runs a transaction under the agent's lease, again and again while the store is unavailable.
func (a *agent) writeUntilStored(write func(*bus.Tx) error) error {
	for {
		err := a.bus.Write(a.ctx, func(t *bus.Tx) error {
			if err := t.CheckLease(&a.spec.HostedAgent); err != nil {
				return err
			}
			return write(t)
		})
		if !errors.Is(err, abi.ErrUnavailable) {
			// If the commit is in doubt, the rows will tell the next turn what is still to do.
			a.guest.storeFailed = a.guest.storeFailed || bus.StoreFailed(err)
			return err
		}
		a.scheduler.storeWarnings.Do(func() { a.log.Warn("cannot commit; holding the outcome", "error", err) })
		a.pause(a.timing.Retry, nil)
	}
}

// settleAll stops early, with no error, at a turn that has to wait.
func (a *agent) settleAll(t *commitTx, c bus.Caller, turns []*turn, count int) error {
	for _, turn := range turns[:count] {
		applied, err := a.settle(t, turn.caller(c), turn)
		if full, ok := errors.AsType[*bus.Backpressure](err); ok {
			a.blockedBy = full.AgentID
			t.queueMoved = a.scheduler.stalls.moved(full.AgentID)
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
func (a *agent) settle(t *commitTx, c bus.Caller, turn *turn) (applied bool, err error) {
	pending, err := turn.work.pending(t.Tx)
	if err != nil || !pending {
		return false, err
	}
	o := &turn.outcome
	switch {
	case o.err != nil:
		return false, a.settleFailure(t, turn)
	case o.retryAfterMs != nil:
		return false, turn.work.postpone(t.Tx, turn.attempt-1, t.Now.Add(a.timing.postponement(*o.retryAfterMs)))
	}
	refusal, err := a.applyEffects(t, c, turn)
	if err != nil {
		return false, err
	}
	if refusal == nil {
		if turn.kind == deliveryTurn {
			t.breaker.reset()
		}
		return true, nil
	}
	if events, ok := turn.work.(*runEvents); ok && events.runs.IsLate(refusal) {
		return false, events.dropLateEffects(t.Tx, refusal)
	}
	return false, a.retry(t, turn, refusal)
}

func (a *agent) settleFailure(t *commitTx, turn *turn) error {
	cause := turn.outcome.err
	if a.guest.excused(t.Now) {
		return nil
	}
	if turn.outcome.permanent {
		return turn.work.giveUp(t.Tx, turn.attempt, cause)
	}
	err := a.retry(t, turn, cause)
	if turn.kind == deliveryTurn {
		t.breaker.addFailure(turn.id.DeliveryID, cause)
	}
	return err
}

// payForWrites charges turns to the write limit, from the first unpaid one, and
// returns how many are then paid for. It waits only if none would be.
func (a *agent) payForWrites(c bus.Caller, turns []*turn, paid int) (int, error) {
	limiter := a.guest.limiter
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
		return 1, limiter.WaitForWrites(a.ctx, writes)
	}
	return paid, nil
}

// holdOutcome waits for a limit or a hook, and shows the operator why.
func (a *agent) holdOutcome(c bus.Caller, cause error, wait time.Duration) {
	reason := "an outcome waits: " + cause.Error()
	a.guest.limiter.Record(c, "%s", reason)
	if wait >= time.Second {
		restore := a.showPaused(reason)
		defer restore()
	}
	select {
	case <-time.After(wait):
	case <-a.quit:
		a.abandon() // the grace period is for work, and the turn comes again at the next start
	}
}
