package scheduler

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/workspace"
)

// agent is the loop of one hosted agent. Fields that are not channels or
// atomics belong to its goroutine.
type agent struct {
	scheduler *Scheduler
	spec      Spec
	bus       *bus.Bus
	log       *slog.Logger
	timing    Timing
	guest     *guest
	status    atomic.Pointer[Status]
	// busySince is set from the start of a call until its outcomes have committed.
	busySince atomic.Pointer[time.Time]

	// ctx ends when work in flight is to be abandoned.
	ctx     context.Context
	abandon context.CancelFunc
	// quit is closed when no new work is to be taken.
	quit chan struct{}
	done chan struct{}
	wake chan struct{}
	// calls is nil for a plugin with no tools. Called is one that was taken during a rest.
	calls  chan *toolCall
	called *toolCall
	// touched reports that another program may have changed the agent's rows.
	touched atomic.Bool

	// suspects were in a batch that failed, and get a call each.
	suspects map[string]bool
	streak   streak
	probing  probing
	hold     hold
	// unspent is the bytes that the transaction in progress sends.
	unspent int64
	// These alternate, so that timers, mail and runs cannot starve each other.
	mailFirst, runsFirst bool
}

func newAgent(s *Scheduler, spec Spec) *agent {
	a := &agent{
		scheduler: s, spec: spec, bus: s.dispatcher.Bus, log: s.log.With("agent", spec.AgentID), timing: s.timing,
		quit: make(chan struct{}), done: make(chan struct{}), wake: make(chan struct{}, 1),
		suspects: map[string]bool{},
	}
	a.ctx, a.abandon = context.WithCancel(context.Background())
	a.guest = newGuest(&a.spec, s.dispatcher, a.log)
	a.status.Store(&Status{State: Running})
	a.touched.Store(true)
	if len(spec.Tools) > 0 {
		a.calls = s.portOf(spec.EntryID).calls
	}
	return a
}

func (a *agent) run(stopped bool) {
	defer close(a.done)
	defer a.abandon()
	defer a.guest.drop()
	defer a.bus.Subscribe(a.spec.AgentID, a.notice)()
	select {
	case <-a.scheduler.started:
	case <-a.quit:
	}
	// Tools and the rest take turns.
	for toolsTurn := true; !stopped; {
		if a.called == nil && a.quitting() {
			return
		}
		caller := a.spec.Caller()
		if toolsTurn && a.called == nil {
			select {
			case a.called = <-a.calls:
			default:
			}
		}
		if call := a.called; call != nil {
			a.work(func() { a.serve(caller, call) })
			a.called, toolsTurn, stopped = nil, false, caller.Call.Stopped
			continue
		}
		switch turn, err := a.nextTurn(caller); {
		case a.ctx.Err() != nil && err != nil:
			return
		case err != nil:
			a.scheduler.troubles.Do(func() { a.log.Warn("cannot read the agent's mail; trying again", "error", err) })
			a.rest(time.Now().Add(a.timing.Retry))
		case turn.seat != nil:
			a.work(func() { a.attend(caller, *turn.seat) })
		case turn.timer != nil:
			a.work(func() { a.fire(caller, *turn.timer) })
		case len(turn.batch) > 0:
			a.work(func() { a.deliver(caller, turn.batch) })
		default:
			a.rest(turn.restUntil)
		}
		toolsTurn, stopped = true, caller.Call.Stopped
	}
	a.retire()
}

func (a *agent) quitting() bool {
	select {
	case <-a.quit:
		return true
	default:
		return false
	}
}

func (a *agent) work(call func()) {
	a.busySince.Store(new(time.Now()))
	defer a.busySince.Store(nil)
	if call(); a.ctx.Err() != nil {
		a.log.Warn("a call was abandoned; what it had not committed comes again at the next start")
	} else if a.guest.storeFailed {
		a.sleep(a.quit, a.timing.Retry) // its failure was not charged, so nothing else holds the next call back
	}
}

func (a *agent) notice(e store.Event) {
	if e.Kind == store.Drained {
		return
	}
	if e.Kind == store.Outside {
		a.touched.Store(true)
	}
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// turn is the next thing to do: a run's events, a timer, a batch, or else a rest.
type turn struct {
	seat  *store.Seat
	timer *store.Timer
	batch []abi.Delivery
	// restUntil is zero if only new mail can bring work.
	restUntil time.Time
}

func (a *agent) nextTurn(c bus.Caller) (next turn, err error) {
	select {
	case <-a.wake: // whatever sent it is about to be seen
	default:
	}
	touched := a.touched.Swap(false)
	err = a.bus.Write(a.ctx, func(t *bus.Tx) (err error) {
		c, err := t.Identify(c)
		if err == nil {
			c, err = t.EnsureSession(c)
		}
		if err == nil && touched {
			err = t.Repair(&a.spec.Plugin)
		}
		if err == nil {
			next, err = a.chooseWithRuns(t, c)
		}
		return err
	})
	if err != nil && touched {
		a.touched.Store(true)
	}
	if a.runsFirst = next.seat == nil; a.runsFirst {
		a.mailFirst = next.timer != nil
	}
	return next, err
}

func (a *agent) choose(t *bus.Tx, c bus.Caller) (next turn, err error) {
	timers, err := t.Timers(c.AgentID, 1)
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
		t.After(func() { clear(a.suspects) })
		if slices.ContainsFunc(a.spec.Watches, func(w abi.WatchInput) bool { return w.Backlog }) {
			err = workspace.CatchUp(t, c.AgentID)
		}
		return next, err
	}
	retry, err := t.NextRetry(c.AgentID, t.Now)
	next.restUntil = earliest(next.restUntil, earliest(retry, queue.NextLapse))
	return next, err
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// rest waits for something to happen, and drops the instance if nothing does.
func (a *agent) rest(until time.Time) {
	var due, idle <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	if a.guest.instance.Load() != nil {
		idle = time.After(a.timing.Idle - time.Since(a.guest.lastUsed))
	}
	for {
		select {
		case <-idle:
			a.guest.drop()
		case <-due:
			return
		case a.called = <-a.calls:
			return
		case <-a.wake:
			return
		case <-a.quit:
			return
		}
	}
}

// retire ends the session of a plugin that has deregistered. If the host stops
// first, the next load does it.
func (a *agent) retire() {
	a.guest.drop()
	if a.commit(a.spec.Caller(), []step{{run: func(t *bus.Tx, _ *streak) (bool, error) { return false, t.Retire(a.spec.AgentID) }}}) == nil {
		a.log.Info("the plugin deregistered and is stopped")
	}
	a.status.Store(&Status{State: Stopped})
}
