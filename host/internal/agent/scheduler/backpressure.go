package scheduler

import (
	"fmt"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// An outcome is held only when it sends something other than a reply to another plugin whose
// queue and overflow are both full. That keeps a fast plugin from flooding a slow one.

// givesUpOn reports whether sends to a plugin's full queue are to become dead letters, and not wait.
func (w *worker) givesUpOn(to *store.Session) bool {
	if !w.scheduler.stalls.stalled(to.AgentID) {
		return false
	}
	if w.quitting() {
		// The host may have stopped the reader itself. The turn comes again at the next start.
		w.abandon()
		return false
	}
	return true
}

// checkRoom returns a *bus.Backpressure if the queue that blocked the agent last is going to block these
// effects too. It finds that out before anything is written, since undoing writes is slow for everyone.
func (w *worker) checkRoom(t *bus.Tx, effects []effect) error {
	if w.blockedBy == "" || w.blockedBy == w.spec.AgentID {
		return nil
	}
	var sends int64
	for _, e := range effects {
		if e.refusal == nil && e.request.Recipient() == w.blockedBy && !e.request.IsReply() {
			sends++
		}
	}
	if sends == 0 {
		return nil
	}
	to, err := t.Sessions().Get(w.blockedBy)
	if err != nil || !to.Hosted() || !to.Active {
		return err
	}
	queue, err := t.Deliveries().Queue(to.AgentID, t.Now)
	if err != nil {
		return err
	}
	if queue.Size()+sends > to.MaxPending+w.timing.Overflow && !w.givesUpOn(to) {
		return &bus.Backpressure{AgentID: to.AgentID}
	}
	return nil
}

// waitForRoom waits a while for the queue that blocks the agent, and shows the operator why.
func (w *worker) waitForRoom(c bus.Caller, queueMoved <-chan struct{}) {
	reason := fmt.Sprintf("an outcome waits: the queue of plugin %s is full", w.blockedBy)
	w.limiter.Record(c, "%s", reason)
	restore := w.showPaused(reason)
	defer restore()
	// Room can also appear with no event, when messages expire.
	w.pause(w.timing.Stall/10, queueMoved)
}
