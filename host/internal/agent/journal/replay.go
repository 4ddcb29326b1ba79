package journal

import (
	"context"
	"fmt"

	"github.com/macp-host/macp-host/abi"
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
		s.Void = s.Void || s.result == nil || s.result.Unseen
	}
	j.prepare(j.header.Tail)
	return j, nil
}

// Difference is where a replay has left its recording.
type Difference struct {
	// Made describes the call that the guest has made. It is empty if the guest has ended without making a recorded call.
	Made string
	// Expected is the position of the first recorded call that the guest has not made, or -1.
	Expected int
}

func (d *Difference) Error() string {
	if d.Made == "" {
		return fmt.Sprintf("it did not make the call of step %d", d.Expected+1)
	}
	return "it made a call that is not in the journal: " + d.Made
}

// differ deals with a replayed call that has no usable result.
func (j *Journal) differ(summary string, equal *equalCalls) (*step, error) {
	if len(equal.void) == 0 {
		j.stopped = &Difference{Made: summary, Expected: j.firstUnmatched()}
		return nil, j.stopped
	}
	s := equal.void[0]
	equal.void = equal.void[1:]
	if s.Op != opRequest || j.earlierStop.needsDecision() && !s.Held {
		return nil, j.endAsRecorded()
	}
	// The request was still open when the attempt ended.
	return s, nil
}

func (j *Journal) firstUnmatched() int {
	for _, s := range j.steps {
		if !s.matched && !s.Void {
			return s.position
		}
	}
	return -1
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
	if len(awaited) > 0 && deadline > j.header.EndedAt {
		return j.endAsRecorded()
	}
	j.clock.skipTo(deadline)
	return nil
}

// Unmatched returns a *Difference if the guest of a replay has left out a recorded call, and otherwise nil.
func (j *Journal) Unmatched() error {
	if position := j.firstUnmatched(); position >= 0 {
		return &Difference{Expected: position}
	}
	return nil
}
