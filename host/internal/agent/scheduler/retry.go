package scheduler

import (
	"errors"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
)

// assignBlame changes the outcome of a turn that has failed, if the host knows better than the guest whether a retry can help.
func (w *worker) assignBlame(turn *turn) {
	if turn.outcome.err != nil && turn.journal != nil && turn.journal.FailedAtQuestion() {
		turn.outcome.permanent = true
		return
	}
	w.blameModel(turn)
}

// blameModel gives a turn that has failed after its model call the outcome that the call's failure asks for.
// Each framework wraps such a failure in its own way, so the turn's own error cannot tell whether a retry helps.
func (w *worker) blameModel(turn *turn) {
	failed := w.guest.attempt.modelFailure()
	if failed == nil || turn.outcome.err == nil || turn.kind == toolTurn || turn.kind == timerTurn {
		return
	}
	if failed.RetryAfter > 0 {
		w.log.Warn("a model's API asks for a pause, which holds all messages", "for", failed.RetryAfter, "error", failed.Reason)
		w.heldUntil.Store(time.Now().Add(failed.RetryAfter).UnixMilli())
		turn.outcome = outcome{retryAfterMs: new(failed.RetryAfter.Milliseconds()), awaitsModel: true}
		return
	}
	// The turn's own error is kept, since it may be a separate fault.
	cause := fmt.Errorf("%s; the plugin then reported: %s", failed.Reason, brief(turn.outcome.err))
	turn.outcome = outcome{err: cause, permanent: failed.Permanent}
}

// retryCall deals with a call that failed as a whole: the guest crashed, or its output could not be used or stored.
func (w *worker) retryCall(c bus.Caller, call call, cause error) {
	switch {
	case w.ctx.Err() != nil, errors.Is(cause, bus.ErrTurnOver):
	case errors.Is(cause, runtime.ErrNoMemory):
		w.pause(w.timing.Retry, w.quit)
	case w.guest.storeFailed: // not the plugin's fault, so no attempt is counted
	case len(call.turns) > 1:
		// Nobody knows which delivery is at fault until each has had a call of its own.
		w.log.Warn("a batch failed; its deliveries will be tried one by one", "deliveries", len(call.turns), "error", cause)
		for _, turn := range call.turns {
			w.suspects[turn.id.DeliveryID] = true
		}
	default:
		call.turns[0].outcome = outcome{err: cause, permanent: errors.As(cause, new(*journal.Stop))}
		w.assignBlame(call.turns[0])
		if w.commit(c, call.turns) != nil {
			w.pause(w.timing.Retry, nil) // the store is failing, and the guest must not spin
		}
	}
}

// retry counts a failed attempt, and has the turn come again after a backoff or gives up on it.
func (w *worker) retry(t *commitTx, turn *turn, cause error) error {
	failures := turn.attempt
	wait := w.timing.backoff(failures)
	// While the breaker is open the fault is likely the plugin's, and does not count against its messages or its timers.
	// It does count against a run, whose other participants are waiting.
	switch paused := t.streak.opensBreaker(); {
	case paused && turn.kind == deliveryTurn:
		return w.retryWhilePaused(t, turn, cause)
	case paused && turn.kind == timerTurn:
		wait = max(wait, w.timing.backoff(max(t.probes.count, 1)))
		failures--
	case turn.kind == toolTurn, failures >= w.spec.Limits.MaxAttempts:
		return w.giveUp(t.Tx, turn, failures, cause)
	}
	t.After(func() { w.logRetry(turn, wait, cause) })
	return w.postpone(t.Tx, turn, failures, t.Now.Add(wait), cause)
}

// retryWhilePaused leaves it to the probes when a delivery comes again. Only a probe that holds up later
// messages of its conversation counts as an attempt, since one bad message would otherwise block those for good.
func (w *worker) retryWhilePaused(t *commitTx, turn *turn, cause error) error {
	if turn.work.(*delivery).claim == nil {
		w.saveJournal(t.Tx, turn, store.TurnRetrying, journal.Failed, cause)
		return nil
	}
	line, err := t.Deliveries().Line(w.spec.AgentID, turn.conversation)
	switch {
	case err != nil:
		return err
	case len(line) == 1 || line[0].RetryAtMs == 0:
		return w.postpone(t.Tx, turn, turn.attempt-1, t.Now, cause)
	case turn.attempt >= w.spec.Limits.MaxAttempts:
		return w.giveUp(t.Tx, turn, turn.attempt, cause)
	}
	return w.postpone(t.Tx, turn, turn.attempt, t.Now, cause)
}

func (w *worker) logRetry(turn *turn, wait time.Duration, cause error) {
	log := func(message, key, id string) {
		w.log.Warn(message, key, id, "attempt", turn.attempt, "retryIn", wait, "error", brief(cause))
	}
	switch turn.kind {
	case deliveryTurn:
		log("a delivery failed", "delivery", turn.id.DeliveryID)
	case timerTurn:
		log("a timer failed", "timer", turn.id.Timer)
	case runTurn:
		log("a run's events failed", "run", turn.id.RunID)
	}
}

// brief shortens a plugin's error for a log line or a status.
func brief(cause error) string { return clip.To(cause.Error(), 1024) }
