package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/store"
)

// chooseWithRuns has runs take turns with the agent's mail and timers.
func (a *agent) chooseWithRuns(t *bus.Tx, c bus.Caller) (turn, error) {
	if !a.spec.Grant.Runs || !a.guest.allowance.outOfRequests(t.Now).IsZero() {
		return a.choose(t, c)
	}
	seat, err := t.Seats().NextDue(c.AgentID)
	due := seat != nil && !seat.Due.After(t.Now)
	if err != nil || due && a.runsFirst {
		return turn{seat: seat}, err
	}
	next, err := a.choose(t, c)
	if next.timer == nil && len(next.batch) == 0 && due {
		next.seat = seat
	} else if seat != nil {
		next.restUntil = earliest(next.restUntil, seat.Due)
	}
	return next, err
}

// attend calls on_run_events, and commits its effects together with the plugin's position in the run.
func (a *agent) attend(c bus.Caller, seat store.Seat) {
	var call abi.RunCall
	var whole bool
	var out abi.RunOutput
	c.Turn.RunID = seat.RunID
	err := a.bus.Read(a.ctx, func(t *bus.Tx) (err error) {
		call, whole, err = runs.Feed(t, &seat)
		return err
	})
	if err != nil {
		a.log.Warn("cannot read a run; trying again", "run", seat.RunID, "error", err)
		a.sleep(a.quit, a.timing.Retry)
		return
	}
	switch err = a.guest.run(a.ctx, c, abi.ExportRunEvents, call, &out); {
	case errors.Is(err, runtime.ErrNoMemory):
		a.sleep(a.quit, a.timing.Retry)
		return
	case err == nil && !a.guest.handles(abi.ExportRunEvents):
		err, out.Permanent = errors.New("it has no handler for runs"), true
	case err == nil && out.Error != nil:
		err = errors.New(*out.Error)
	}
	if a.ctx.Err() != nil || err != nil && a.guest.excused(time.Now()) {
		return
	}
	next := step{run: func(t *bus.Tx, _ *streak) (bool, error) { return false, a.chargeSeat(t, seat, err, out.Permanent) }}
	if err == nil {
		next = a.settleSeat(c, seat, &call, whole, &out)
	}
	if a.commit(c, []step{next}) != nil {
		a.sleep(nil, a.timing.Retry)
	}
}

func (a *agent) settleSeat(c bus.Caller, seat store.Seat, call *abi.RunCall, whole bool, out *abi.RunOutput) step {
	if out.RetryAfterMs != nil {
		return step{postpones: true, run: func(t *bus.Tx, _ *streak) (bool, error) {
			runs.Postpone(t, seat, a.timing.postponement(*out.RetryAfterMs))
			return false, nil
		}}
	}
	effects := parseEffects(out.Effects)
	return step{effects: effects, run: func(t *bus.Tx, _ *streak) (bool, error) {
		refusal, err := a.applyEffects(t, c, effects, func() error { return runs.Advance(t, seat, call) })
		if refusal == nil {
			return false, err
		}
		if !runs.IsLate(refusal) {
			return false, a.chargeSeat(t, seat, refusal, false)
		}
		// To be late is no fault. If the run has moved on during the call, that is made again with the news.
		if run, err := t.Runs().Get(seat.RunID); err != nil || whole && len(call.Events) > 0 && run.LastSeq > call.Events[len(call.Events)-1].Seq {
			return false, err
		}
		t.After(func() {
			a.log.Info("a call's effects are dropped, since they come too late", "run", seat.RunID, "error", refusal)
		})
		return false, runs.Advance(t, seat, call)
	}}
}

// chargeSeat retries a failed call as a delivery is retried. After the last attempt the plugin leaves the run.
func (a *agent) chargeSeat(t *bus.Tx, seat store.Seat, cause error, permanent bool) error {
	reason := brief(cause.Error())
	if seat.Attempts++; permanent || seat.Attempts >= a.spec.Limits.MaxAttempts {
		t.After(func() { a.log.Error("the plugin has left a run", "run", seat.RunID, "error", reason) })
		return runs.Leave(t, seat.RunID, seat.ParticipantID, reason)
	}
	wait := a.timing.backoff(seat.Attempts)
	t.After(func() {
		a.log.Warn("a run's events failed", "run", seat.RunID, "attempt", seat.Attempts, "retryIn", wait, "error", reason)
	})
	runs.Postpone(t, seat, wait)
	return nil
}
