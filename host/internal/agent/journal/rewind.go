package journal

import (
	"net/http"
	"slices"
	"strings"
)

// Ending is how an attempt has ended, which decides what the next attempt replays.
type Ending string

const (
	// Interrupted is for a crash, a shutdown, a failover or a wait. Every finished call is replayed.
	Interrupted Ending = ""
	// AtLimit is like Interrupted, but the calls that have failed last are made again.
	AtLimit Ending = "limit"
	// Postponed is for a guest that has asked to be tried later.
	Postponed Ending = "postponed"
	// Failed is for a failure.
	Failed Ending = "failed"
	// FailedOnce is like Failed, but the clock and the randomness repeat even where no write depends on them.
	FailedOnce Ending = "failed_once"
)

// findWhenSeen sets each step's seenBefore.
func (j *Journal) findWhenSeen() {
	for _, s := range j.steps {
		switch {
		case s.Op != opRequest && s.Op != opAsk:
			s.seenBefore = s.position + 1
		case s.result != nil && s.result.CancelledAt > 0:
			s.seenBefore = s.result.CancelledAt
		case s.result != nil && s.result.Refused:
			s.seenBefore = s.position + 1
		default:
			s.seenBefore = len(j.steps)
		}
	}
	for _, s := range j.steps {
		for _, e := range s.Events {
			if e.Step != nil && e.Upto == nil {
				j.steps[*e.Step].seenBefore = s.position
			}
		}
	}
}

// rewind voids the results that the next attempt must not get again.
func (j *Journal) rewind() {
	for _, s := range j.steps {
		if s.Kind != read && j.isRepeatable(&s.call) { // the operator has said so since
			s.Kind = read
			j.unsaved.add(s, detailOfStep)
		}
	}
	lastFailures := j.lastFailures()
	switch ending := j.header.Ending; {
	case ending == Interrupted:
	case ending == AtLimit, ending != Postponed && len(lastFailures) > 0:
		j.void(lastFailures...)
	default:
		j.rewindToLastWrite(ending, lastFailures)
	}
	for _, s := range j.steps {
		hasChanged := slices.Contains(j.turn.Reread, s.StateKey) || s.Op == "state_list" && len(j.turn.Reread) > 0
		if !s.hasResult() || hasChanged || s.hasExpiredToken() {
			j.void(s)
		}
	}
	j.dropStaleEvents()
}

// lastFailures returns the calls that have failed for now, and after which the guest got no further.
func (j *Journal) lastFailures() (failures []*step) {
	progress := -1
	for _, s := range j.steps {
		if !s.Void && s.succeeded() && (s.Op == opRequest || s.Op == opAsk || s.Kind == write) {
			progress = s.position
		}
	}
	for _, s := range j.steps {
		if !s.Void && s.failedForNow() && s.seenBefore > progress {
			failures = append(failures, s)
		}
	}
	return failures
}

// rewindToLastWrite keeps what has led to the last write, so that a bad answer or a "not ready yet" is not replayed for ever.
func (j *Journal) rewindToLastWrite(ending Ending, lastFailures []*step) {
	last := -1
	for _, s := range j.steps {
		if s.mayHaveEffect() {
			last = s.position
		}
	}
	if ending != Postponed {
		j.void(j.failuresToRepeat(last)...)
	}
	j.void(lastFailures...)
	keepEvents := ending == FailedOnce
	for _, s := range j.steps {
		switch isLate := !s.mayHaveEffect() && (s.position > last || s.seenBefore > last); {
		case !isLate:
		case len(lastFailures) > 0 && s.IsModelCall && s.succeeded():
			keepEvents = true // the guest waits for another request to work, and has found no fault with this answer
		default:
			keepEvents = keepEvents || s.Kind == write && slices.Contains(lastFailures, s) // so that the same write is sent again
			j.void(s)
		}
	}
	if keepEvents {
		return
	}
	j.truncate(last + 1)
	if last < 0 {
		j.header.Start = newStart()
	}
}

// failuresToRepeat returns the calls before the last write that may be why the guest has failed after it.
func (j *Journal) failuresToRepeat(last int) (steps []*step) {
	lastWriteTo := map[string]int{}
	for _, s := range j.steps[:last+1] {
		if s.mayHaveEffect() {
			lastWriteTo[s.target()] = s.position
		}
	}
	wentOn, wasUnauthorized := false, false
	for _, s := range j.steps[last+1:] {
		wentOn = wentOn || s.Op == opRequest
		wasUnauthorized = wasUnauthorized || s.result != nil && s.result.Status == http.StatusUnauthorized
	}
	for _, s := range j.steps[:last+1] {
		// A guest that has repeated a write, or has gone on to other requests, has made up for it. It must not be done twice.
		wasHandled := s.Op == opAsk || s.Kind == write && (wentOn || lastWriteTo[s.target()] > s.position)
		mayBeLogin := s.Kind == read && s.Method == http.MethodPost && !s.IsModelCall
		if s.failedForNow() && !wasHandled || wasUnauthorized && mayBeLogin {
			steps = append(steps, s)
		}
	}
	return steps
}

// target identifies a write's endpoint or tool, without its query or body.
func (s *step) target() string {
	address, _, _ := strings.Cut(s.URL, "?")
	return s.Op + " " + s.Method + " " + address + s.Tool
}

func (j *Journal) void(steps ...*step) {
	for _, s := range steps {
		if !s.Void {
			s.Void = true
			j.unsaved.add(s, detailOfStep)
		}
	}
}

// isStale reports whether an event is of a step that is gone, or is about a part of a response that is void.
func (j *Journal) isStale(e event) bool {
	return e.Step != nil && (*e.Step >= len(j.steps) || e.Upto != nil && j.steps[*e.Step].Void)
}

func (j *Journal) dropStaleEvents() {
	for _, s := range j.steps {
		count := len(s.Events)
		s.Events = slices.DeleteFunc(s.Events, j.isStale)
		if len(s.Events) < count {
			j.unsaved.add(s, detailOfStep)
		}
	}
}

// FailedAtQuestion reports whether the last thing that went wrong in this attempt was a question. A retry would not
// help such a turn: it would ask a person again who has let the time run out, or a plugin that has used up its attempts.
func (j *Journal) FailedAtQuestion() bool {
	if !slices.ContainsFunc(j.steps, func(s *step) bool { return s.Op == opAsk }) {
		return false
	}
	j.findWhenSeen()
	failures := j.lastFailures()
	return len(failures) > 0 && !slices.ContainsFunc(failures, func(s *step) bool { return s.result.QuestionID == "" })
}

// HasOnlyReplayed reports whether this attempt has replayed a write, and has made no new call. The next may then do the same.
func (j *Journal) HasOnlyReplayed() bool {
	return !j.hasMadeCall && slices.ContainsFunc(j.steps, func(s *step) bool { return s.matched && s.Kind == write })
}
