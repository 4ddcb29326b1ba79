package scheduler

import (
	"errors"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// retryCall deals with a call that failed as a whole: the guest crashed, or its output could not be used or stored.
func (a *agent) retryCall(c bus.Caller, call call, cause error) {
	switch {
	case a.ctx.Err() != nil:
	case errors.Is(cause, runtime.ErrNoMemory):
		a.pause(a.timing.Retry, a.quit)
	case a.guest.storeFailed: // not the plugin's fault, so no attempt is counted
	case len(call.turns) > 1:
		// Nobody knows which delivery is at fault until each has had a call of its own.
		a.log.Warn("a batch failed; its deliveries will be tried one by one", "deliveries", len(call.turns), "error", cause)
		for _, turn := range call.turns {
			a.suspects[turn.id.DeliveryID] = true
		}
	default:
		call.turns[0].outcome = outcome{err: cause}
		if a.commit(c, call.turns) != nil {
			a.pause(a.timing.Retry, nil) // the store is failing, and the guest must not spin
		}
	}
}

// retry counts a failed attempt, and has the turn come again after a backoff or gives up on it.
func (a *agent) retry(t *commitTx, turn *turn, cause error) error {
	failures := turn.attempt
	wait := a.timing.backoff(failures)
	// While the breaker is open the fault is likely the plugin's, and does not count against its messages or its timers.
	// It does count against a run, whose other participants are waiting.
	switch paused := t.breaker.open(); {
	case paused && turn.kind == deliveryTurn:
		return nil // the probes decide when it comes again
	case paused && turn.kind == timerTurn:
		wait = max(wait, a.timing.backoff(max(a.probes.count, 1)))
		failures--
	case turn.kind == toolTurn, failures >= a.spec.Limits.MaxAttempts:
		return turn.work.giveUp(t.Tx, failures, cause)
	}
	t.After(func() { a.logRetry(turn, wait, cause) })
	return turn.work.postpone(t.Tx, failures, t.Now.Add(wait))
}

func (a *agent) logRetry(turn *turn, wait time.Duration, cause error) {
	log := func(message, key, id string) {
		a.log.Warn(message, key, id, "attempt", turn.attempt, "retryIn", wait, "error", brief(cause))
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
func brief(cause error) string {
	text := cause.Error()
	return strings.ToValidUTF8(text[:min(len(text), 1024)], "")
}
