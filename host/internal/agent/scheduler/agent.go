package scheduler

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// agent is the loop of one hosted agent, which handles one call at a time. A concurrent plugin's messages go to a pool instead.
// Fields that are not channels or atomics belong to the goroutine that runs it.
type agent struct {
	*worker
	deregistered atomic.Bool
	// mustDeregister is set when a turn of the agent's pool has deregistered.
	mustDeregister atomic.Bool
	// done is closed when the loop has ended.
	done        chan struct{}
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

	hasPool bool
	// onCancel is set during a batch's call, and runs when one of the agent's deliveries is cancelled.
	// missedCancel covers the time between the claim of a batch and its call.
	onCancel     atomic.Pointer[func()]
	missedCancel atomic.Bool
}

func newAgent(s *Scheduler, spec Spec, r *resources) *agent {
	a := &agent{
		worker: s.newWorker(context.Background(), &spec, r, make(chan struct{})),
		done:   make(chan struct{}),
		woken:  make(chan struct{}, 1),
	}
	a.suspects = map[string]bool{}
	a.alarm = time.AfterFunc(math.MaxInt64, a.wake)
	a.alarm.Stop()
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
		a.ensurePool()
		caller := a.spec.Caller()
		if a.toolCall != nil {
			a.handleToolCall(caller, a.toolCall)
			a.toolCall = nil
		} else if asleep := a.handleStoredWork(caller); asleep {
			return
		}
		a.pauseAfterStoreFailure()
		if caller.Call.Stopped || a.mustDeregister.Load() {
			a.deregister()
			return
		}
	}
	a.end()
}

// ensurePool starts the agent's pool once its guest has said that it is concurrent.
func (a *agent) ensurePool() {
	if !a.hasPool && a.guest.takesConversations() {
		a.hasPool = true
		a.scheduler.addPool(*a.spec, a.resources, a.guest.declared)
	}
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
		a.handleBatch(caller, next.batch)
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
	a.scheduler.RemovePool(0, a.spec.AgentID)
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
