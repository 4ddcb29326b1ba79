package scheduler

import (
	"fmt"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// An outcome is held only when it writes first to another plugin whose queue and overflow
// are both full. That back-pressure keeps a fast plugin from burying a slow one.

// givesUpOn reports whether sends to a plugin's full queue are to become dead letters, and not wait.
func (a *agent) givesUpOn(to *store.Session) bool {
	if !a.scheduler.stalls.stalled(to.AgentID) {
		return false
	}
	if a.quitting() {
		// The host may have stopped the reader itself. The delivery comes again at the next start.
		a.abandon()
		return false
	}
	return true
}

// lookAhead finds, before anything is written, that the queue which held the
// agent last is going to hold these effects too. Undoing writes is slow for everyone.
func (a *agent) lookAhead(t *bus.Tx, effects []effect) error {
	if a.heldBy == "" || a.heldBy == a.spec.AgentID {
		return nil
	}
	var sends int64
	for _, e := range effects {
		if e.invalid == nil && e.request.Recipient() == a.heldBy && !e.request.IsReply() {
			sends++
		}
	}
	if sends == 0 {
		return nil
	}
	to, err := t.Sessions().Get(a.heldBy)
	if !to.Hosted() || !to.Active {
		return err
	}
	queue, err := t.Deliveries().Queue(to.AgentID, t.Now)
	if err == nil && queue.Live+sends-a.timing.Overflow > to.MaxPending && !a.givesUpOn(to) {
		return &bus.Backpressure{AgentID: to.AgentID}
	}
	return err
}

// waitForRoom waits a while for the queue that holds the agent, and shows the operator why.
func (a *agent) waitForRoom(c bus.Caller, moved <-chan struct{}) {
	reason := fmt.Sprintf("an outcome waits: the queue of plugin %s is full", a.heldBy)
	a.guest.allowance.note(c, "%s", reason)
	before := a.status.Swap(&Status{State: Paused, Reason: reason})
	defer a.status.Store(before)
	// Room can also appear unannounced, when mail runs out of time.
	a.sleep(moved, a.timing.Stall/10)
}
