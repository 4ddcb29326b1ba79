package journal

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
	"github.com/macp-host/macp-host/internal/shape"
)

// matcher finds the recorded step of a call.
type matcher struct {
	byHash map[string]*equalCalls
	// writes has the recorded writes that this attempt may not have made yet, in order.
	writes []*step
	// inDoubt has, by target, the writes that have ended in this attempt with no result and may not be repeated.
	inDoubt map[string]*step
}

// equalCalls is the steps that have one hash.
type equalCalls struct {
	// finished and void have the steps that this attempt has not matched.
	finished, void []*step
	count          int
	// last is the latest of them that this attempt has made.
	last *step
}

func (e *equalCalls) voidComesFirst() bool {
	return len(e.void) > 0 && e.void[0].position < e.finished[0].position
}

func (m *matcher) load(steps []*step) {
	m.byHash = map[string]*equalCalls{}
	m.inDoubt = map[string]*step{}
	for _, s := range steps {
		equal := m.callsWith(s.hash)
		equal.count++
		if s.Void {
			equal.void = append(equal.void, s)
		} else {
			equal.finished = append(equal.finished, s)
		}
		if s.Kind == write && s.mayHaveEffect() && !s.Released {
			m.writes = append(m.writes, s)
		}
	}
}

func (m *matcher) callsWith(hash string) *equalCalls {
	if m.byHash[hash] == nil {
		m.byHash[hash] = new(equalCalls)
	}
	return m.byHash[hash]
}

// skipped returns the first recorded write that this attempt has not made, or nil.
func (m *matcher) skipped() *step {
	for len(m.writes) > 0 && m.writes[0].matched {
		m.writes = m.writes[1:]
	}
	if len(m.writes) == 0 {
		return nil
	}
	return m.writes[0]
}

func (m *matcher) noteResult(s *step) {
	if s.inDoubt() && !s.isIdempotent() {
		m.inDoubt[s.target()] = s
	}
}

func hashOf(line string, body []byte) string {
	h := sha256.New()
	fmt.Fprintf(h, "%d %s", len(line), line)
	h.Write(body)
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:18])
}

// maxSummaryBytes bounds the description of a write in a note or a dead letter.
const maxSummaryBytes = 600

// summarize describes a call in one short line.
func summarize(line string, body []byte) string {
	if len(body) > 0 {
		line += " " + string(body[:min(len(body), maxSummaryBytes)])
	}
	return clip.WithEllipsis(line, maxSummaryBytes)
}

func quote(text string) string { return string(shape.Encode(clip.WithEllipsis(text, maxSummaryBytes))) }

// match returns the step for a call, and the previous equal call of this attempt, if any. The step is Void if the call has to be made.
// A finished step goes before a void one, so a request that has failed and then succeeded is not sent again.
// Equal questions keep their order, since each answer is meant for its own.
func (j *Journal) match(made call, hash, summary string) (s, previous *step, err error) {
	equal := j.matcher.callsWith(hash)
	switch {
	case len(equal.finished) > 0 && (made.Op != opAsk || j.host == nil || !equal.voidComesFirst()):
		s = equal.finished[0]
		equal.finished = equal.finished[1:]
	case j.host == nil:
		s, err = j.differ(equal)
		if err != nil {
			return nil, nil, err
		}
	case len(equal.void) > 0:
		s = equal.void[0]
		equal.void = equal.void[1:]
		s.Kind = made.Kind // the operator may have made the request repeatable
	default:
		if err := j.checkLimits(1); err != nil {
			return nil, nil, err
		}
		equal.count++
		s = &step{call: made, position: len(j.steps), hash: hash}
		s.Occurrence = equal.count
		s.Void = true
		s.Held = s.Kind == write // until it is known to be safe
		s.Inserted = s.Kind == read && !s.IsModelCall && j.script.passed < j.script.needed
		j.steps = append(j.steps, s)
	}
	j.script.pass(s)
	if s.Void && s.Kind == write {
		s.summary = summary
	}
	s.matched = true
	j.pending.idle = 0
	previous = equal.last
	equal.last = s
	return s, previous, nil
}

// prepareStep notes when a void step was reached and what its request is, and has it stored with the next commit.
func (j *Journal) prepareStep(s *step, request []byte) {
	s.Events = slices.Concat(s.Events, j.unsaved.events)
	j.unsaved.events = nil
	s.At = j.clock.now
	s.request = request
	j.bytes += int64(stepOverhead + len(request) - s.RequestBytes - len(s.response))
	s.RequestBytes = len(request)
	j.unsaved.add(s, wholeStep)
}

// begin clears a step whose call is about to be made.
func (j *Journal) begin(s *step) {
	j.hasMadeCall = true
	s.Void = false
	s.Held = false
	s.StartedMs = time.Now().UnixMilli()
	s.result = nil
	s.response = nil
	j.unsaved.add(s, wholeStep)
}

// mustHold reports whether a write is new, while the guest has yet to make a recorded one.
// Changed code may be about to pay again in another form.
func (j *Journal) mustHold(s *step) bool { return s.Held && j.matcher.skipped() != nil }

func (j *Journal) stopDiverged(s *step) error {
	skipped := j.matcher.skipped()
	cause := fmt.Sprintf("it now asks for %s, where an earlier attempt has made %s; the new request was not sent",
		s.summary, skipped.summary)
	return j.stop(Stop{Status: store.TurnDiverged, Cause: cause, Step: s.position, Skipped: skipped.position})
}

func (j *Journal) stopInDoubt(s *step) error {
	cause := fmt.Sprintf("%s may have arrived, and its result is unknown; it was not sent again", s.summary)
	return j.stop(Stop{Status: store.TurnInDoubt, Cause: cause, Step: s.position})
}
