package journal

import (
	"context"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Replay returns a journal that answers as a recording's last attempt was answered, with no host behind it.
// It ends the guest's call with a *Difference, or with the *Stop that has ended the recorded attempt.
func Replay(r *Recording) (*Journal, error) {
	j := &Journal{ctx: context.Background()}
	if err := j.decode(&r.Journal, r.Steps); err != nil {
		return nil, err
	}
	j.earlierStop = j.header.Stop
	for _, s := range j.steps {
		s.Void = s.Void || !s.hasResult()
	}
	j.prepare(j.header.Tail)
	return j, nil
}

// differ deals with a replayed call that has no usable result.
func (j *Journal) differ(equal *equalCalls) (*step, error) {
	i := slices.IndexFunc(equal.void, func(s *step) bool { return !j.isSuperseded(s) })
	if i < 0 {
		if j.wasCutShort() && j.unmatched() == nil {
			return nil, j.endAsRecorded()
		}
		j.stopped = new(Difference)
		return nil, j.stopped
	}
	s := equal.void[i]
	equal.void = equal.void[i+1:]
	if stop := j.earlierStop; s.Op != opRequest || stop != nil && stop.Status == store.TurnInDoubt && stop.Step == s.position {
		return nil, j.endAsRecorded()
	}
	// The request was still open, or held back, when the attempt ended.
	return s, nil
}

// unmatched returns the calls of the last attempt that have a result, and that the guest has not made.
func (j *Journal) unmatched() (steps []*step) {
	for _, s := range j.steps {
		if !s.matched && !s.Void && !j.isSuperseded(s) {
			steps = append(steps, s)
		}
	}
	return steps
}

// wasCutShort reports whether the guest of the recorded attempt may have gone on to make calls that the journal lacks.
func (j *Journal) wasCutShort() bool {
	if stop := j.earlierStop; stop != nil {
		return stop.Status == store.TurnFailed // at a limit of the journal
	}
	return j.record.Status != store.TurnDone && (j.header.Ending == Interrupted || j.header.Ending == AtLimit)
}

// endAsRecorded ends a replay that has come to where the recorded attempt was cut short.
func (j *Journal) endAsRecorded() error {
	if j.earlierStop != nil {
		return j.stop(*j.earlierStop)
	}
	return j.stop(Stop{Status: j.record.Status, Cause: "the recorded attempt got no further"})
}

// endReplayedWait ends a wait for which a replay has no event.
func (j *Journal) endReplayedWait(awaited []*pendingCall, in *abi.WaitInput) error {
	deadline := j.clock.now.after(in.TimeoutMs)
	if deadline > j.header.EndedAt && (len(awaited) > 0 || j.wasCutShort() && j.unmatched() == nil) {
		return j.endAsRecorded()
	}
	j.clock.skipTo(deadline)
	return nil
}
