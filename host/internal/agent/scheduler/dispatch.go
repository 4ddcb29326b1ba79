package scheduler

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// round is one look at a pool's queue, in a transaction. The pool acts on it after the commit.
type round struct {
	*pool
	t *bus.Tx

	started []*job
	// probeID is the delivery that starts as the probe of a paused plugin, if any.
	probeID string
	// ended has the running jobs whose claim no longer holds, with the reason.
	ended map[*job]error
	// hasUrgent reports that the queue has a message that could steer a running turn.
	hasUrgent bool
	// dueAt is when there may be work even with no event. It is zero if there will be none.
	dueAt time.Time
}

// dispatch stops the turns that were cancelled, and starts those that can start. It returns when to do that again at the latest.
func (p *pool) dispatch() time.Time {
	var r round
	err := p.join()
	if err == nil {
		err = p.spec.Ops.Bus.Write(p.ctx, func(t *bus.Tx) error {
			r = round{pool: p, t: t}
			return r.run()
		})
	}
	if err != nil {
		if p.ctx.Err() == nil {
			p.scheduler.storeWarnings.Do(func() { p.log.Warn("cannot read the agent's messages; trying again", "error", err) })
		}
		return time.Now().Add(p.scheduler.options.Timing.Retry)
	}
	for j, cause := range r.ended {
		j.stop(cause)
	}
	for _, j := range p.running {
		if steering := j.worker.guest.steering.Load(); steering != nil && r.hasUrgent {
			steering.notify()
		}
	}
	for _, j := range r.started {
		p.fairness.served(j.delivery.From.AgentID)
		p.start(j)
	}
	if len(p.running) == 0 {
		p.fairness.reset()
	}
	return r.dueAt
}

func (r *round) run() error {
	if err := r.findEnded(); err != nil || isClosed(r.quit) && len(r.running) == 0 {
		return err
	}
	c, err := r.t.Identify(r.spec.Caller())
	if err != nil {
		return err
	}
	queue, err := r.t.ExpireQueue(c)
	if errors.Is(err, abi.ErrSessionUnknown) {
		r.dueAt = r.t.Now.Add(r.scheduler.options.Timing.Retry) // by when the agent's loop has taken its session back
		return nil
	}
	if err != nil {
		return err
	}
	if queue.Live == 0 {
		return r.scheduler.catchUp(r.t, &r.spec)
	}
	r.dueAt, err = r.t.WakeDue(r.spec.AgentID)
	if err != nil {
		return err
	}
	r.hasUrgent = queue.ByPriority[abi.Steering]+queue.ByPriority[abi.Interrupt] > 0
	ready, err := r.findReady()
	if err != nil {
		return err
	}
	for _, item := range r.choose(ready) {
		if err := r.startTurn(item); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) findEnded() error {
	for _, j := range r.running {
		item, err := r.t.Claimed(j.claim())
		if err != nil {
			return err
		}
		if item != nil {
			continue
		}
		// Most often the job has just committed, and then stopping it does nothing.
		cause := bus.ErrTurnOver
		if j.worker.guest.inCall.Load() {
			ref, err := r.t.Deliveries().Ref(j.delivery.DeliveryID)
			if err != nil {
				return err
			}
			if ref != nil && ref.State == store.Dropped {
				cause = errCancelled
			}
		}
		if r.ended == nil {
			r.ended = map[*job]error{}
		}
		r.ended[j] = cause
	}
	return nil
}

// candidate is the first delivery of a conversation, which is the only one that may start.
type candidate struct {
	*store.QueueItem
	// priority is the highest in the conversation: an urgent message does not overtake, but hurries those before it.
	priority abi.Priority
	// holder is the delivery of the conversation that has a host, if any.
	holder *store.QueueItem
	// hasFollowers reports that later messages of the conversation wait for it.
	hasFollowers bool
}

// startedTurns has the lowest sequence numbers of the turns that an urgent message could still steer.
type startedTurns struct{ running, runningOrRetrying int64 }

// scanLines returns the candidate of each conversation.
func (r *round) scanLines() (candidates []candidate, oldest startedTurns, err error) {
	oldest = startedTurns{math.MaxInt64, math.MaxInt64}
	err = r.t.Deliveries().Lines(r.spec.AgentID, func(line []*store.QueueItem) {
		c := candidate{QueueItem: line[0], hasFollowers: len(line) > 1}
		for _, item := range line {
			c.priority = max(c.priority, item.Priority)
			if item.Running() {
				c.holder = item
				oldest.running = min(oldest.running, item.Sequence)
			}
			if item.Running() || item.RetryAtMs != 0 {
				oldest.runningOrRetrying = min(oldest.runningOrRetrying, item.Sequence)
			}
		}
		candidates = append(candidates, c)
	})
	return candidates, oldest, err
}

// findReady returns the deliveries that this host could start now. On the way it frees
// the claims that have lapsed, and acknowledges the messages that are done with steering.
func (r *round) findReady() (ready []candidate, err error) {
	candidates, oldest, err := r.scanLines()
	if err != nil {
		return nil, err
	}
	prefers := r.share.Prefers()
	liveHosts := map[string]bool{}
	for _, c := range candidates {
		busy, err := r.isBusy(c, liveHosts)
		switch {
		case err != nil:
			return nil, err
		case busy:
		case c.RetryAtMs > r.t.Now.UnixMilli():
			r.dueAt = earliest(r.dueAt, time.UnixMilli(c.RetryAtMs))
		case c.Turn.Joined:
			if c.Sequence < oldest.runningOrRetrying {
				r.t.Acknowledge(c.Ref)
			}
		case r.steering.Offered(c.QueueItem) && c.Sequence > oldest.running:
		case prefers(c.Conversation(&c.Ref)):
			ready = append(ready, c)
		}
	}
	return ready, nil
}

// isBusy reports whether a turn of the candidate's conversation is running. It frees a claim that has lapsed.
func (r *round) isBusy(c candidate, liveHosts map[string]bool) (busy bool, err error) {
	if r.running[c.DeliveryID] != nil {
		return true, nil
	}
	if c.holder == nil {
		return false, nil
	}
	host := c.holder.Turn.Host
	live, known := liveHosts[host]
	switch {
	case host == r.share.Host():
		live = r.running[c.holder.DeliveryID] != nil
	case !known:
		live, err = r.share.IsHeldBy(r.t, host)
		liveHosts[host] = live
	}
	if err == nil && !live {
		r.t.ReleaseTurn(c.holder.Ref, c.holder.Turn.Conversation)
	}
	return live, err
}

// choose returns those of the ready deliveries that start now.
func (r *round) choose(ready []candidate) []candidate {
	if len(ready) == 0 || isClosed(r.quit) {
		return nil
	}
	notBefore := time.UnixMilli(r.heldUntil.Load())
	if quota := r.limiter.QuotaExceeded(r.t.Now); quota != nil {
		notBefore = r.t.Now.Add(quota.Wait)
	}
	if r.t.Now.Before(notBefore) {
		r.dueAt = earliest(r.dueAt, notBefore)
		return nil
	}
	if _, probes := r.breaker.snapshot(); probes.open() {
		ready = r.whilePaused(ready, probes)
	}
	busy := map[string]int{}
	for _, j := range r.running {
		busy[j.delivery.From.AgentID]++
	}
	return r.fairness.choose(ready, r.spec.Limits.Concurrency-len(r.running), busy)
}

// whilePaused returns the deliveries that have not failed yet, so that some
// senders' bad messages delay nobody else. It adds one of the others if a probe is due.
func (r *round) whilePaused(ready []candidate, probes probes) (allowed []candidate) {
	var failed []candidate
	for _, c := range ready {
		if c.RetryAtMs == 0 {
			allowed = append(allowed, c)
		} else {
			failed = append(failed, c)
		}
	}
	for _, j := range r.running {
		if j.isProbe {
			return allowed
		}
	}
	switch {
	case len(failed) == 0:
	case r.t.Now.Before(probes.nextAt):
		r.dueAt = earliest(r.dueAt, probes.nextAt)
	default:
		probe := r.chooseProbe(failed, probes)
		r.probeID = probe.DeliveryID
		allowed = append(allowed, probe)
	}
	return allowed
}

// chooseProbe picks the oldest delivery that holds up others, or else the newest that has not been a probe.
func (r *round) chooseProbe(failed []candidate, probes probes) candidate {
	bySequence := func(a, b candidate) int { return int(a.Sequence - b.Sequence) }
	if blocking := slices.DeleteFunc(slices.Clone(failed), func(c candidate) bool { return !c.hasFollowers }); len(blocking) > 0 {
		return slices.MinFunc(blocking, bySequence)
	}
	untried := slices.DeleteFunc(slices.Clone(failed), func(c candidate) bool { return probes.tried[c.DeliveryID] })
	if len(untried) == 0 {
		r.t.After(r.breaker.forgetProbes)
		untried = failed
	}
	return slices.MaxFunc(untried, bySequence)
}

func (r *round) startTurn(c candidate) error {
	caller := r.spec.Caller()
	d, err := r.t.StartTurn(caller.Call, c.QueueItem, r.share.Host(), r.steering)
	if d != nil {
		r.started = append(r.started, &job{caller: caller, delivery: *d, isProbe: c.DeliveryID == r.probeID})
	}
	return err
}
