package scheduler

import (
	"context"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// agent is the loop of one hosted agent. Fields that are not channels or atomics belong to the goroutine that runs it.
type agent struct {
	scheduler *Scheduler
	spec      Spec
	bus       *bus.Bus
	log       *slog.Logger
	timing    Timing
	guest     *guest

	// These are for Activity. busySince is set from the start of a call until its outcomes have committed.
	busySince     atomic.Pointer[time.Time]
	pausedBecause atomic.Pointer[string]
	deregistered  atomic.Bool

	// ctx ends when work in flight is to be abandoned.
	ctx     context.Context
	abandon context.CancelFunc
	// quit is closed when no new work is to be taken, and done when the loop has ended.
	quit, done  chan struct{}
	unsubscribe func()

	// woken receives a value when there may be new work.
	woken chan struct{}
	// asleep reports that the agent has no goroutine, and alarm wakes it when work falls due.
	asleep atomic.Bool
	alarm  *time.Timer
	// changedExternally reports that another program may have changed the agent's rows.
	changedExternally atomic.Bool

	// toolCalls is nil for a plugin with no tools. toolCall was taken from it, and is not answered yet.
	toolCalls chan *toolCall
	toolCall  *toolCall
	// These alternate, so that timers, messages and runs cannot starve each other.
	messagesFirst, runsFirst bool

	// suspects holds the deliveries of a batch that failed. Each gets a call of its own.
	suspects map[string]bool
	breaker  breaker
	probes   probes
	// blockedBy is the plugin whose full queue last held an outcome.
	blockedBy string
}

func newAgent(s *Scheduler, spec Spec) *agent {
	a := &agent{
		scheduler: s,
		spec:      spec,
		bus:       s.options.Bus,
		log:       s.options.Log.With("agent", spec.AgentID),
		timing:    s.options.Timing,
		quit:      make(chan struct{}),
		done:      make(chan struct{}),
		woken:     make(chan struct{}, 1),
		suspects:  map[string]bool{},
	}
	a.ctx, a.abandon = context.WithCancel(context.Background())
	a.alarm = time.AfterFunc(math.MaxInt64, a.wake)
	a.alarm.Stop()
	a.guest = newGuest(&a.spec, a.log)
	a.changedExternally.Store(true)
	if len(spec.Tools) > 0 {
		a.toolCalls = s.inboxOf(spec.EntryID).toolCalls
	}
	return a
}

// begin runs the agent once the scheduler has started. Its guest may have deregistered in on_start already.
func (a *agent) begin(deregistered bool) {
	a.unsubscribe = a.bus.Subscribe(a.spec.AgentID, a.onEvent)
	select {
	case <-a.scheduler.started:
	case <-a.quit:
	}
	if deregistered {
		a.deregister()
		return
	}
	a.run()
}

// run handles the agent's work until the agent goes to sleep or ends.
func (a *agent) run() {
	a.alarm.Stop()
	toolsFirst := true // tool calls alternate with stored work
	for a.toolCall != nil || !a.quitting() {
		if toolsFirst {
			a.takeToolCall()
		}
		toolsFirst = a.toolCall == nil
		caller := a.spec.Caller()
		if a.toolCall != nil {
			a.handleToolCall(caller, a.toolCall)
			a.toolCall = nil
		} else if asleep := a.handleStoredWork(caller); asleep {
			return
		}
		if a.guest.storeFailed {
			a.guest.storeFailed = false
			a.pause(a.timing.Retry, a.quit) // no failure was counted, so nothing else holds the next call back
		}
		if caller.Call.Stopped {
			a.deregister()
			return
		}
	}
	a.end()
}

// handleStoredWork handles the next batch, timer or run events, or else waits for some.
// If it has put the agent to sleep, another goroutine may own the agent already.
func (a *agent) handleStoredWork(caller bus.Caller) (asleep bool) {
	next, err := a.awaitWork(caller)
	switch {
	case err != nil && a.ctx.Err() != nil: // the agent is quitting
	case err != nil:
		a.scheduler.storeWarnings.Do(func() { a.log.Warn("cannot read the agent's messages; trying again", "error", err) })
		a.idleUntil(time.Now().Add(a.timing.Retry))
	case next.seat != nil:
		a.handleRunEvents(caller, *next.seat)
	case next.timer != nil:
		a.handleTimer(caller, *next.timer)
	case len(next.batch) > 0:
		a.handleDeliveries(caller, next.batch)
	case next.idle && a.maySleep():
		a.sleepUntil(next.dueAt)
		return true
	case next.idle:
		a.idleUntil(next.dueAt)
	}
	return false
}

// deregister ends the session of a plugin that has called deregister, and then the loop.
// If the host stops before that commits, the next load ends the session.
func (a *agent) deregister() {
	a.guest.closeInstance()
	err := a.writeUntilStored(func(t *bus.Tx) error { return t.EndPluginSession(a.spec.AgentID) })
	if err == nil {
		a.log.Info("the plugin deregistered and is stopped")
	}
	a.deregistered.Store(true)
	a.end()
}

func (a *agent) end() {
	a.unsubscribe()
	a.guest.closeInstance()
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

// pause waits for a while, or less if until is closed or the work is abandoned.
func (a *agent) pause(atMost time.Duration, until <-chan struct{}) {
	select {
	case <-time.After(atMost):
	case <-until:
	case <-a.ctx.Done():
	}
}

// showPaused has Activity give a reason until the returned function is called.
func (a *agent) showPaused(reason string) (restore func()) {
	before := a.pausedBecause.Swap(&reason)
	return func() { a.pausedBecause.Store(before) }
}
