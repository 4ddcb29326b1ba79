package scheduler

import (
	"fmt"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// An outcome is held only when it sends something other than a reply to another plugin whose
// queue and overflow are both full. That keeps a fast plugin from flooding a slow one.

// givesUpOn reports whether sends to a plugin's full queue are to become dead letters, and not wait.
func (a *agent) givesUpOn(to *store.Session) bool {
	if !a.scheduler.stalls.stalled(to.AgentID) {
		return false
	}
	if a.quitting() {
		// The host may have stopped the reader itself. The turn comes again at the next start.
		a.abandon()
		return false
	}
	return true
}

// checkRoom returns a *bus.Backpressure if the queue that blocked the agent last is going to block these
// effects too. It finds that out before anything is written, since undoing writes is slow for everyone.
func (a *agent) checkRoom(t *bus.Tx, effects []effect) error {
	if a.blockedBy == "" || a.blockedBy == a.spec.AgentID {
		return nil
	}
	var sends int64
	for _, e := range effects {
		if e.refusal == nil && e.request.Recipient() == a.blockedBy && !e.request.IsReply() {
			sends++
		}
	}
	if sends == 0 {
		return nil
	}
	to, err := t.Sessions().Get(a.blockedBy)
	if err != nil || !to.Hosted() || !to.Active {
		return err
	}
	queue, err := t.Deliveries().Queue(to.AgentID, t.Now)
	if err != nil {
		return err
	}
	if queue.Live+sends > to.MaxPending+a.timing.Overflow && !a.givesUpOn(to) {
		return &bus.Backpressure{AgentID: to.AgentID}
	}
	return nil
}

// waitForRoom waits a while for the queue that blocks the agent, and shows the operator why.
func (a *agent) waitForRoom(c bus.Caller, queueMoved <-chan struct{}) {
	reason := fmt.Sprintf("an outcome waits: the queue of plugin %s is full", a.blockedBy)
	a.guest.limiter.Record(c, "%s", reason)
	restore := a.showPaused(reason)
	defer restore()
	// Room can also appear with no event, when messages expire.
	a.pause(a.timing.Stall/10, queueMoved)
}
