package scheduler

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// nextWork is the stored work that an agent is to handle next: a run's events, a timer, a batch of deliveries, or none.
type nextWork struct {
	seat  *store.Seat
	timer *store.Timer
	batch []abi.Delivery
	// dueAt is when work that is stored already falls due. It is zero if only new messages can bring work.
	dueAt time.Time
	// idle reports that there was no work, and that nothing has happened since.
	idle bool
}

func (n *nextWork) found() bool { return n.seat != nil || n.timer != nil || len(n.batch) > 0 }

// findWork picks the next work, and claims it if it is messages. With repair, it first makes up for other programs' changes.
func (a *agent) findWork(t *bus.Tx, c bus.Caller, repair bool) (nextWork, error) {
	c, err := t.Identify(c)
	if err == nil {
		c, err = t.EnsureSession(c)
	}
	if err == nil && repair {
		err = t.Repair(&a.spec.HostedAgent)
	}
	if err != nil {
		return nextWork{}, err
	}
	if quota := a.limiter.QuotaExceeded(t.Now); quota != nil {
		// Nothing runs until the next day, but messages whose TTL ends are still expired.
		return a.claimMessages(t, c, bus.Selection{}, t.Now.Add(quota.Wait))
	}
	if !a.spec.Grant.Runs {
		return a.findTimerOrMessages(t, c)
	}
	return a.findAnyWork(t, c)
}

// findAnyWork has run events alternate with timers and messages.
func (a *agent) findAnyWork(t *bus.Tx, c bus.Caller) (nextWork, error) {
	seat, err := t.Seats().NextDue(c.AgentID)
	if err != nil {
		return nextWork{}, err
	}
	due := seat != nil && !seat.Due.After(t.Now)
	if due && a.runsFirst {
		return nextWork{seat: seat}, nil
	}
	next, err := a.findTimerOrMessages(t, c)
	if due && !next.found() {
		next.seat = seat
	} else if seat != nil {
		next.dueAt = earliest(next.dueAt, seat.Due)
	}
	return next, err
}

// findTimerOrMessages has timers alternate with messages.
func (a *agent) findTimerOrMessages(t *bus.Tx, c bus.Caller) (nextWork, error) {
	timers, err := t.Timers().List(c.AgentID, 1)
	if err != nil {
		return nextWork{}, err
	}
	var timerDueAt time.Time
	if len(timers) > 0 {
		timerDueAt = timers[0].Due
	}
	timerIsDue := len(timers) > 0 && !timerDueAt.After(t.Now)
	if timerIsDue && !a.messagesFirst {
		return nextWork{timer: &timers[0]}, nil
	}
	selection, probeAt := a.messageSelection(t.Now)
	next, err := a.claimMessages(t, c, selection, earliest(timerDueAt, probeAt))
	if timerIsDue && !next.found() {
		next.timer = &timers[0]
	}
	return next, err
}

// messageSelection says which deliveries the agent may take now. For a paused plugin that may take none, it says when it may.
func (a *agent) messageSelection(now time.Time) (selection bus.Selection, probeAt time.Time) {
	_, probes := a.breaker.snapshot()
	heldUntil := time.UnixMilli(a.heldUntil.Load())
	switch {
	case !a.guest.handles(abi.ExportMessages):
		return bus.Selection{}, time.Time{}
	case now.Before(heldUntil):
		return bus.Selection{}, heldUntil
	case !probes.open() && a.hasJournal:
		return bus.Selection{Max: 1}, time.Time{}
	case !probes.open():
		return bus.Selection{Max: a.spec.Limits.Batch, Alone: a.suspects}, time.Time{}
	case now.Before(probes.nextAt):
		return bus.Selection{}, probes.nextAt
	}
	return bus.Selection{Max: 1, NewestFirst: true, Skip: probes.tried}, time.Time{}
}

// claimMessages claims a batch. If there is none, it says when to look again, which is no later than dueAt.
func (a *agent) claimMessages(t *bus.Tx, c bus.Caller, selection bus.Selection, dueAt time.Time) (nextWork, error) {
	wakeAt, _ := t.WakeDue(c.AgentID) // errors are sticky
	dueAt = earliest(dueAt, wakeAt)
	batch, queue, err := t.Claim(c, selection)
	if err == nil && len(batch) == 0 && len(selection.Skip) > 0 {
		t.After(a.breaker.forgetProbes) // every delivery has been a probe
		selection.Skip = nil
		batch, queue, err = t.Claim(c, selection)
	}
	if err != nil || len(batch) > 0 {
		return nextWork{batch: batch}, err
	}
	if queue.Live == 0 {
		return nextWork{dueAt: dueAt}, a.onEmptyQueue(t)
	}
	retryAt, err := t.Deliveries().NextRetry(c.AgentID, t.Now)
	return nextWork{dueAt: earliest(dueAt, earliest(retryAt, queue.NextExpiry))}, err
}

func (a *agent) onEmptyQueue(t *bus.Tx) error {
	if len(a.suspects) > 0 {
		t.After(func() { clear(a.suspects) })
	}
	return a.scheduler.catchUp(t, a.spec)
}

// catchUp sends an agent whose queue is empty the backlogs that did not fit before.
func (s *Scheduler) catchUp(t *bus.Tx, spec *Spec) error {
	if slices.ContainsFunc(spec.Watches, func(w abi.WatchInput) bool { return w.Backlog }) {
		return s.options.Workspace.CatchUp(t, spec.AgentID)
	}
	return nil
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
