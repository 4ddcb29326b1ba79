package scheduler

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// agent is the loop of one hosted agent. Fields that are not channels or
// atomics belong to the goroutine that runs it.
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
	// alarm rouses it from a doze.
	alarm       *time.Timer
	dozing      atomic.Bool
	unsubscribe func()
	// calls is nil for a plugin with no tools. Called is one that was taken during a rest.
	calls  chan *toolCall
	called *toolCall
	// touched reports that another program may have changed the agent's rows.
	touched atomic.Bool

	// suspects were in a batch that failed, and get a call each.
	suspects map[string]bool
	streak   streak
	probing  probing
	// heldBy is the plugin whose full queue last held an outcome.
	heldBy string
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
	a.alarm = time.AfterFunc(math.MaxInt64, a.rouse)
	a.alarm.Stop()
	a.guest = newGuest(&a.spec, s.dispatcher, a.log)
	a.status.Store(&Status{State: Running})
	a.touched.Store(true)
	if len(spec.Tools) > 0 {
		a.calls = s.portOf(spec.EntryID).calls
	}
	return a
}

// begin runs the agent once the scheduler has started.
func (a *agent) begin(stopped bool) {
	a.unsubscribe = a.bus.Subscribe(a.spec.AgentID, a.notice)
	select {
	case <-a.scheduler.started:
	case <-a.quit:
	}
	a.run(stopped)
}

// run has the agent until it dozes or ends.
func (a *agent) run(stopped bool) {
	a.alarm.Stop()
	// Tools and the rest take turns.
	for toolsTurn := true; !stopped; {
		if a.called == nil && a.quitting() {
			a.end()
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
			a.end()
			return
		case err != nil:
			a.scheduler.troubles.Do(func() { a.log.Warn("cannot read the agent's mail; trying again", "error", err) })
			a.restUntil(time.Now().Add(a.timing.Retry))
		case turn.seat != nil:
			a.work(func() { a.attend(caller, *turn.seat) })
		case turn.timer != nil:
			a.work(func() { a.fire(caller, *turn.timer) })
		case len(turn.batch) > 0:
			a.work(func() { a.deliver(caller, turn.batch) })
		case turn.idle && a.mayDoze():
			a.doze(turn.restUntil)
			return
		case turn.idle:
			a.restUntil(turn.restUntil)
		}
		toolsTurn, stopped = true, caller.Call.Stopped
	}
	a.retire()
	a.end()
}

func (a *agent) end() {
	a.unsubscribe()
	a.guest.drop()
	a.abandon()
	close(a.done)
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

// retire ends the session of a plugin that has deregistered. If the host stops
// first, the next load does it.
func (a *agent) retire() {
	a.guest.drop()
	if a.commit(a.spec.Caller(), []step{{run: func(t *bus.Tx, _ *streak) (bool, error) { return false, t.EndPluginSession(a.spec.AgentID) }}}) == nil {
		a.log.Info("the plugin deregistered and is stopped")
	}
	a.status.Store(&Status{State: Stopped})
}
