package journal

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
)

const (
	// maxWaitMs is the longest timeout of wait. It stands for none.
	maxWaitMs = 86_400_000
	// maxIdle is how long a turn keeps its instance while nothing but an answer or a held write could let it go on.
	maxIdle = 2 * time.Second
)

// pendingCall is a request or a question whose result the guest has yet to read.
type pendingCall struct {
	id   string
	step *step
	// At most one of these is set. With neither, the result comes from the step.
	live *liveRequest
	held *abi.HTTPStartInput

	// beganWallMs is the guest's wall clock at the call.
	beganWallMs int64
	// wasCancelled reports that the guest gave up on this request in an earlier attempt.
	wasCancelled bool

	// arrived counts the bytes of the response that have reached the guest.
	arrived int
	// isReady reports that the guest can read part, and then failure.
	isReady bool
	part    abi.HTTPReadResult
	failure *abi.Error
	// hasHead reports that the guest has read the response's status.
	hasHead bool
}

// pendingCalls holds an attempt's pending calls, in the order in which they were made.
type pendingCalls struct {
	calls []*pendingCall
	// idle is how long the guest has waited since anything happened.
	idle time.Duration
}

func (j *Journal) addPending(s *step) *pendingCall {
	// The id has a part of the turn's, so that one left over from an earlier turn is not taken for it.
	p := &pendingCall{id: j.record.ID[len(j.record.ID)-8:] + "-" + strconv.Itoa(s.position), step: s}
	p.beganWallMs = j.clock.wallMs
	j.pending.calls = append(j.pending.calls, p)
	return p
}

func (j *Journal) removePending(p *pendingCall) {
	j.pending.calls = slices.DeleteFunc(j.pending.calls, func(other *pendingCall) bool { return other == p })
}

func (j *Journal) findPending(id string) (*pendingCall, error) {
	for _, p := range j.pending.calls {
		if p.id == id {
			return p, nil
		}
	}
	return nil, abi.Errorf(abi.ErrNotFound, "there is no open request %q in this call", id).With("requestId", id)
}

// addEvent moves the clock to an event that is happening for the first time.
func (j *Journal) addEvent(e event) {
	j.clock.apply(e)
	j.unsaved.events = append(j.unsaved.events, e)
	j.bytes += eventOverhead
}

// wait implements the operation wait. It lets one thing happen at a time, so that the order is on record.
func (j *Journal) wait(ctx context.Context, in *abi.WaitInput) (result abi.WaitResult, err error) {
	awaited := make([]*pendingCall, len(in.RequestIDs))
	for i, id := range in.RequestIDs {
		awaited[i], err = j.findPending(id)
		if err != nil {
			return result, err
		}
	}
	if !slices.ContainsFunc(awaited, func(p *pendingCall) bool { return p.isReady }) {
		var replayed bool
		result.Mail, replayed = j.replayWait(awaited, in)
		if !replayed {
			result.Mail, err = j.waitLive(ctx, awaited, in)
		}
	}
	for _, p := range awaited {
		if p.isReady {
			result.ReadyRequestIDs = append(result.ReadyRequestIDs, p.id)
		}
	}
	if err == nil {
		err = j.checkLimits(0)
	}
	return result, err
}

// replayWait ends a wait at once and as it has ended before, if the script says how that was.
func (j *Journal) replayWait(awaited []*pendingCall, in *abi.WaitInput) (mail, replayed bool) {
	deadline := j.clock.now.after(in.TimeoutMs)
	next := j.script.nextLoose()
	var owner *pendingCall
	for _, p := range awaited {
		if script := p.step.script; p.hasResult() && len(script) > 0 && (next == nil || script[0].order < next.order) {
			next = script[0]
			owner = p
		}
	}
	switch {
	case next == nil && !j.script.covers(deadline):
		return false, false
	case (owner == nil || deadline <= next.From) && slices.ContainsFunc(awaited, (*pendingCall).mayEndSooner):
		return false, false
	case next == nil, deadline <= next.From:
		j.clock.skipTo(deadline)
	case owner != nil:
		owner.step.script = owner.step.script[1:]
		owner.deliver(next.Upto)
		j.clock.apply(next.event)
	case next.before > j.script.passed:
		return false, false // the guest has left out a step that came before the event
	default:
		j.script.loose = j.script.loose[1:]
		j.clock.apply(next.event)
		mail = next.Mail && in.MinPriority != nil
	}
	return mail, true
}

// mayEndSooner reports whether a call must get its full time, since the script has nothing on it, or a timer that no longer holds.
func (p *pendingCall) mayEndSooner() bool {
	return p.wasCancelled || p.step.Inserted || p.hasResult() && p.step.result.Assumed
}

// hasResult reports whether the step has the call's result, so that nothing needs to be waited for.
func (p *pendingCall) hasResult() bool {
	return p.live == nil && !p.step.Void && !p.isOpenQuestion()
}

// deliver makes a step's response ready to read, up to a length or else with its end.
func (p *pendingCall) deliver(upto *int) {
	r := p.step.result
	end := len(p.step.response)
	if upto != nil {
		end = min(max(*upto, p.arrived), end)
	} else {
		p.failure = r.Error
	}
	p.part = abi.HTTPReadResult{
		Status: r.Status, Headers: r.Headers, URL: r.URL, Redirected: r.Redirected,
		Body: p.step.response[p.arrived:end], Done: upto == nil && r.Error == nil,
	}
	p.arrived = end
	p.isReady = true
}

// waitLive waits for real, and records how the wait has ended.
func (j *Journal) waitLive(ctx context.Context, awaited []*pendingCall, in *abi.WaitInput) (mail bool, err error) {
	if err := j.sendHeld(ctx); err != nil {
		return false, err
	}
	if err := j.collectAnswers(ctx); err != nil {
		return false, err
	}
	if i := slices.IndexFunc(awaited, (*pendingCall).hasResult); i >= 0 {
		awaited[i].deliver(nil)
		j.recordProgress(awaited[i], true)
		return false, nil
	}
	if j.host == nil {
		return false, j.endReplayedWait(awaited, in)
	}
	if isOver, err := j.stopIfStuck(awaited, in); isOver {
		return false, err
	}
	live := abi.WaitInput{TimeoutMs: in.TimeoutMs, MinPriority: in.MinPriority}
	for _, p := range awaited {
		if p.live != nil {
			live.RequestIDs = append(live.RequestIDs, p.live.id)
		}
	}
	outcome, err := ops.Typed[abi.WaitResult](ctx, j.host.Ops, j.host.Caller, "wait", live)
	switch {
	case err != nil:
		return false, j.errorForGuest(err)
	case len(outcome.ReadyRequestIDs) > 0:
		i := slices.IndexFunc(awaited, func(p *pendingCall) bool { return p.live != nil && p.live.id == outcome.ReadyRequestIDs[0] })
		j.takePart(awaited[i])
		j.recordProgress(awaited[i], awaited[i].live == nil)
	case outcome.Mail:
		j.addEvent(j.clock.stamp(event{Mail: true}, j.clock.now+1))
	default:
		j.timeOut(in.TimeoutMs)
	}
	return outcome.Mail && len(outcome.ReadyRequestIDs) == 0, nil
}

// errorForGuest returns an error as the guest is to get it.
func (j *Journal) errorForGuest(err error) error {
	refusal, err := j.refusalOf(err)
	if refusal != nil {
		return refusal
	}
	return err
}

// timeOut moves the clock to the end of a wait in which nothing has happened.
func (j *Journal) timeOut(timeoutMs int64) {
	j.pending.idle += time.Duration(timeoutMs) * time.Millisecond
	deadline := j.clock.now.after(timeoutMs)
	if j.clock.isBehindAt(deadline) && !j.isReplaying() {
		j.addEvent(j.clock.stamp(event{}, deadline))
	} else {
		j.clock.moveTo(deadline)
	}
}

// recordProgress records that a part of a call's response, or its end, has reached the guest. A call that is being
// made again ends at the time at which it has ended before, since later steps may have that time in their requests.
func (j *Journal) recordProgress(p *pendingCall, ended bool) {
	j.pending.idle = 0
	e := j.clock.stamp(event{Step: &p.step.position}, j.clock.now+1)
	if !ended {
		e.Upto = new(p.arrived)
	}
	switch script := p.step.script; {
	case p.step.Inserted && j.script.passed < j.script.needed:
		j.clock.rewindWall(p.beganWallMs)
	case len(script) == 0:
		j.addEvent(e)
	case ended:
		p.step.script = nil
		j.clock.apply(script[len(script)-1].event)
	default:
		j.clock.skipTo(j.clock.now + 1)
	}
}

// stopIfStuck deals with a wait that no request can end: the guest awaits only answers, or only held writes.
func (j *Journal) stopIfStuck(awaited []*pendingCall, in *abi.WaitInput) (isOver bool, err error) {
	isLive := func(p *pendingCall) bool { return p.live != nil }
	isLong := time.Duration(in.TimeoutMs)*time.Millisecond >= maxIdle
	switch {
	case slices.ContainsFunc(awaited, isLive):
		j.pending.idle = 0
		return false, nil
	case !isLong && j.pending.idle < maxIdle && !j.wasSuspendedHere():
		return false, nil
	case slices.ContainsFunc(awaited, (*pendingCall).isOpenQuestion):
		return true, j.suspend(in.TimeoutMs, isLong)
	}
	if i := slices.IndexFunc(awaited, func(p *pendingCall) bool { return p.held != nil }); i >= 0 {
		return true, j.stopDiverged(awaited[i].step)
	}
	return false, nil
}
