package journal

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// failureGrace is how long an attempt that has failed waits for its open writes.
const failureGrace = 5 * time.Second

// Close ends the requests that the guest has left open. If the turn is going to be run again, it first lets the writes
// and the model calls finish, which would otherwise be in doubt or be paid for twice.
func (j *Journal) Close(succeeded bool) {
	if j.host == nil {
		return
	}
	if succeeded && j.stopped == nil {
		j.stopAtHeldWrite()
	}
	switch stop := j.header.Stop; {
	case stop != nil && stop.Status == store.TurnWaiting:
		j.drain(time.Duration(j.turn.Limits.TimeoutMs)*time.Millisecond, func(s *step) bool { return s.Kind == write || s.IsModelCall })
	case !succeeded || j.stopped != nil:
		j.drain(failureGrace, func(s *step) bool { return s.Kind == write })
	}
	if j.record.ParentID != "" && j.stopped == nil {
		j.stopAtWriteInDoubt()
	}
	for _, p := range j.pending.calls {
		if p.live != nil {
			p.live.abandoned.Store(true)
			j.abort(p)
		}
	}
}

// stopAtHeldWrite stops a guest that has ended without waiting for a write that is still held back.
func (j *Journal) stopAtHeldWrite() {
	i := slices.IndexFunc(j.pending.calls, func(p *pendingCall) bool { return p.held != nil })
	if i >= 0 && j.mustHold(j.pending.calls[i].step) {
		_ = j.stopDiverged(j.pending.calls[i].step)
	}
}

// stopAtWriteInDoubt stops a tool's turn. Its caller could otherwise call the tool with other arguments, which starts a new journal.
func (j *Journal) stopAtWriteInDoubt() {
	for _, s := range j.steps {
		if j.matcher.inDoubt[s.target()] == s {
			j.void(s)
			_ = j.stopInDoubt(s)
			return
		}
	}
}

// drain reads the responses of some of the live requests to their end, so that their results are stored.
func (j *Journal) drain(timeout time.Duration, wanted func(*step) bool) {
	began := time.Now()
	for time.Since(began) < timeout {
		open := map[string]*pendingCall{}
		in := abi.WaitInput{TimeoutMs: 100}
		for _, p := range j.pending.calls {
			// The response to a write may be a stream that never ends, and its status is enough.
			hasAnswered := p.part.Status != 0 && p.step.Kind == write && time.Since(began) > failureGrace
			if p.live != nil && wanted(p.step) && !hasAnswered {
				open[p.live.id] = p
				in.RequestIDs = append(in.RequestIDs, p.live.id)
			}
		}
		if len(open) == 0 {
			return
		}
		outcome, err := ops.Typed[abi.WaitResult](j.ctx, j.host.Ops, j.host.Caller, "wait", in)
		if err != nil {
			return
		}
		for _, id := range outcome.ReadyRequestIDs {
			j.takePart(open[id])
		}
	}
}
