package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/store"
)

// turn is the next thing to do: a run's events, a timer, a batch, or else nothing.
type turn struct {
	seat  *store.Seat
	timer *store.Timer
	batch []abi.Delivery
	// restUntil is zero if only new mail can bring work.
	restUntil time.Time
	// idle reports that there was nothing, and that nothing has happened since.
	idle bool
}

func (t *turn) hasWork() bool { return t.seat != nil || t.timer != nil || len(t.batch) > 0 }

// nextTurn waits for work, or for a reason to look again. It waits in the store,
// so that mail is claimed in the transaction that brings it, and costs one sync.
func (a *agent) nextTurn(c bus.Caller) (next turn, err error) {
	select {
	case <-a.wake: // whatever sent it is about to be seen
	default:
	}
	ctx, interrupt := context.WithCancel(a.ctx)
	defer interrupt()
	touched, mayDoze := false, a.mayDoze()
	resting, finished := make(chan time.Time, 1), make(chan struct{})
	go func() {
		defer close(finished)
		err = a.bus.Await(ctx, c.AgentID, func(t *bus.Tx) (done bool, err error) {
			touched = a.touched.Swap(false) || touched
			next, err = a.look(t, c, touched)
			if done = err != nil || touched || mayDoze || next.hasWork(); !done {
				select {
				case <-resting: // an earlier look's, which is out of date
				default:
				}
				resting <- next.restUntil
			}
			return done, err
		})
	}()
	undisturbed := a.rest(resting, finished)
	interrupt()
	<-finished

	if err != nil && touched {
		a.touched.Store(true)
	}
	switch {
	case a.called != nil:
		return turn{}, nil // whatever became of the look; what it claimed is still pending
	case errors.Is(err, context.Canceled):
		return turn{}, a.ctx.Err()
	case err != nil:
		return turn{}, err
	}
	if a.runsFirst = next.seat == nil; a.runsFirst {
		a.mailFirst = next.timer != nil
	}
	next.idle = undisturbed && !next.hasWork()
	return next, nil
}

// rest waits for something to happen, and drops the instance if nothing does. Calls
// and news count only once a look has found no work, or they could starve the mail.
func (a *agent) rest(resting <-chan time.Time, finished <-chan struct{}) (undisturbed bool) {
	var due, idle <-chan time.Time
	var calls chan *toolCall
	var wake chan struct{}
	for {
		select {
		case until := <-resting:
			if calls, wake, due = a.calls, a.wake, nil; !until.IsZero() {
				due = time.After(time.Until(until))
			}
			if a.guest.instance.Load() != nil {
				idle = time.After(a.timing.Idle - time.Since(a.guest.lastUsed))
			}
			continue
		case <-idle:
			a.guest.drop()
		case <-finished:
			return true
		case <-due:
		case a.called = <-calls:
		case <-wake:
		case <-a.quit:
		}
		return false
	}
}

// restUntil is a rest with no look waiting in the store.
func (a *agent) restUntil(due time.Time) {
	until := make(chan time.Time, 1)
	until <- due
	a.rest(until, nil)
}

func (a *agent) look(t *bus.Tx, c bus.Caller, touched bool) (turn, error) {
	c, err := t.Identify(c)
	if err == nil {
		c, err = t.EnsureSession(c)
	}
	if err == nil && touched {
		err = t.Repair(&a.spec.HostedAgent)
	}
	if err != nil {
		return turn{}, err
	}
	return a.chooseWithRuns(t, c)
}

func (a *agent) choose(t *bus.Tx, c bus.Caller) (next turn, err error) {
	timers, err := t.Timers().List(c.AgentID, 1)
	if err != nil {
		return next, err
	}
	var due *store.Timer
	resumeAt := a.guest.allowance.outOfRequests(t.Now)
	if next.restUntil = resumeAt; len(timers) > 0 && resumeAt.IsZero() {
		if next.restUntil = timers[0].Due; !timers[0].Due.After(t.Now) {
			due = &timers[0]
		}
	}
	if due != nil && !a.mailFirst {
		return turn{timer: due}, nil
	}

	selection := bus.Selection{Max: a.spec.Limits.Batch, Alone: a.suspects}
	switch {
	case !a.guest.handles(abi.ExportMessages), !resumeAt.IsZero():
		selection.Max = 0
	case a.streak.paused() && t.Now.Before(a.probing.next):
		selection.Max, next.restUntil = 0, earliest(next.restUntil, a.probing.next)
	case a.streak.paused():
		selection = bus.Selection{Max: 1, NewestFirst: true, Skip: a.probing.tried}
	}
	batch, queue, err := t.Claim(c, selection)
	if err == nil && len(batch) == 0 && len(selection.Skip) > 0 {
		t.After(func() { clear(a.probing.tried) }) // all have had their turn
		selection.Skip = nil
		batch, queue, err = t.Claim(c, selection)
	}
	switch {
	case err != nil, len(batch) > 0:
		return turn{batch: batch}, err
	case due != nil:
		return turn{timer: due}, nil
	case queue.Live == 0:
		if len(a.suspects) > 0 {
			t.After(func() { clear(a.suspects) })
		}
		if slices.ContainsFunc(a.spec.Watches, func(w abi.WatchInput) bool { return w.Backlog }) {
			err = workspace.CatchUp(t, c.AgentID)
		}
		return next, err
	}
	retry, err := t.Deliveries().NextRetry(c.AgentID, t.Now)
	next.restUntil = earliest(next.restUntil, earliest(retry, queue.NextExpiry))
	return next, err
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
