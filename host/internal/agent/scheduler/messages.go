package scheduler

import (
	"errors"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/store"
)

var errNoOutcome = errors.New("on_messages: it returned no outcome for its deliveries")

// deliver hands a batch to the guest and commits the outcomes.
func (a *agent) deliver(c bus.Caller, batch []abi.Delivery) {
	wasPaused := a.streak.paused()
	defer func() { a.review(wasPaused, batch[0].DeliveryID) }()
	delete(a.suspects, batch[0].DeliveryID)

	var out abi.MessagesOutput
	c.Turn = store.TurnID{DeliveryID: batch[0].DeliveryID, Batch: len(batch)}
	err := a.guest.run(a.ctx, c, abi.ExportMessages, abi.MessagesInput{Deliveries: batch}, &out)
	switch {
	case errors.Is(err, runtime.ErrNoMemory):
		a.sleep(a.quit, a.timing.Retry)
		return
	case err == nil && !a.guest.handles(abi.ExportMessages):
		return // it polls for itself, which only its first instance could tell
	}
	if err == nil {
		if steps := a.plan(c, batch, out.Outcomes); len(steps) > 0 {
			err = a.commit(c, steps)
		} else {
			a.guest.drop()
			err = errNoOutcome
			a.scheduler.dispatcher.Record.Add(c, audit.Entry{Kind: audit.Failure, Outcome: err.Error()})
		}
	}
	if err != nil && a.ctx.Err() == nil && !a.guest.storeFailed {
		a.blame(c, batch, err)
	}
}

// blame charges a failed call to its delivery. If there were several, nobody
// knows which is guilty until each has had a call of its own.
func (a *agent) blame(c bus.Caller, batch []abi.Delivery, cause error) {
	if len(batch) > 1 {
		a.log.Warn("a batch failed; its deliveries will be tried one by one", "deliveries", len(batch), "error", cause)
		for _, d := range batch {
			a.suspects[d.DeliveryID] = true
		}
		return
	}
	failure := abi.Outcome{DeliveryID: batch[0].DeliveryID, Error: new(cause.Error())}
	if err := a.commit(c, a.plan(c, batch, []abi.Outcome{failure})); err != nil {
		a.sleep(nil, a.timing.Retry) // the store is failing; do not spin on the guest
	}
}

// plan turns outcomes into steps. One for a delivery that is not in the batch,
// or was answered already, does not commit; if it has effects, neither do
// those after it.
func (a *agent) plan(c bus.Caller, batch []abi.Delivery, outcomes []abi.Outcome) (steps []step) {
	open := make(map[string]int, len(batch))
	for _, d := range batch {
		open[d.DeliveryID] = d.Attempt
	}
	var strays int64
	defer func() {
		if strays > 0 {
			a.scheduler.dispatcher.Record.Add(c, audit.Entry{Kind: audit.Failure, Outcome: "an outcome was ignored: its delivery was not in the call, or had one already", Count: strays})
		}
	}()
	for _, o := range outcomes {
		attempt, ok := open[o.DeliveryID]
		delete(open, o.DeliveryID)
		if ok {
			steps = append(steps, a.settle(c, o, attempt))
		} else if strays++; len(o.Effects) > 0 {
			break
		}
	}
	return steps
}

func (a *agent) settle(c bus.Caller, o abi.Outcome, attempt int) step {
	effects := parseEffects(o.Effects)
	c.Turn = store.TurnID{DeliveryID: o.DeliveryID, Batch: 1}
	var toCommit []effect
	if o.Error == nil && o.RetryAfterMs == nil {
		toCommit = effects
	}
	return step{effects: toCommit, postpones: o.RetryAfterMs != nil, run: func(t *bus.Tx, streak *streak) (discardRest bool, err error) {
		// Later outcomes may rest on effects that are now not going to happen.
		discardRest = len(effects) > 0
		ref, err := t.Deliveries().Ref(o.DeliveryID)
		switch {
		case ref == nil || !ref.Pending():
			return discardRest, err
		case o.Error != nil && a.guest.excused(t.Now):
			return discardRest, nil
		case o.Error != nil && o.Permanent:
			return discardRest, t.DeadLetter(*ref, *o.Error, attempt)
		case o.Error != nil:
			defer streak.add(o.DeliveryID, *o.Error)
			return discardRest, a.charge(t, *ref, attempt, *o.Error, streak)
		case o.RetryAfterMs != nil:
			t.Deliveries().PutRetry(*ref, attempt-1, t.Now.Add(a.timing.postponement(*o.RetryAfterMs)))
			return discardRest, nil
		}
		refusal, err := a.applyEffects(t, c, effects, func() error {
			t.Acknowledge(*ref)
			return nil
		})
		if refusal != nil {
			return true, a.charge(t, *ref, attempt, refusal.Error(), streak)
		}
		if err == nil {
			streak.reset()
		}
		return false, err
	}}
}

// charge counts a failure against a delivery, unless the plugin is paused.
func (a *agent) charge(t *bus.Tx, ref store.Ref, attempt int, cause string, streak *streak) error {
	switch {
	case streak.paused():
		return nil
	case attempt >= a.spec.Limits.MaxAttempts:
		return t.DeadLetter(ref, cause, attempt)
	}
	wait := a.timing.backoff(attempt)
	t.Deliveries().PutRetry(ref, attempt, t.Now.Add(wait))
	t.After(func() {
		a.log.Warn("a delivery failed", "delivery", ref.DeliveryID, "attempt", attempt, "retryIn", wait, "error", brief(cause))
	})
	return nil
}
