package journal

// script is what an attempt has left to replay of the recorded events.
type script struct {
	// steps has the recorded steps. passed counts those up to the last one that was matched,
	// and needed counts those up to the last one that the guest has to make in the same way again.
	steps          []*step
	passed, needed int
	// suspendedAt is set if the last attempt has ended in a wait, and is when that began.
	suspendedAt instant
	// loose has the events that belong to no step. Each step holds its own.
	loose []*scripted
}

// scripted is a recorded event.
type scripted struct {
	event
	// order numbers all events, and before is the position of the step that followed the event.
	order, before int
}

func (s *script) load(steps []*step, tail []event) {
	order := 0
	add := func(events []event, before int) {
		for _, e := range events {
			order++
			next := &scripted{e, order, before}
			if e.Step == nil {
				s.loose = append(s.loose, next)
			} else {
				steps[*e.Step].script = append(steps[*e.Step].script, next)
			}
		}
	}
	s.steps = steps
	for _, step := range steps {
		if !step.Inserted && (!step.Void || step.Kind == write) {
			s.needed = step.position + 1
		}
		add(step.Events, step.position)
	}
	add(tail, len(steps))
}

// pass notes that the guest has made a step's call.
func (s *script) pass(made *step) {
	if made.position < len(s.steps) && !made.Inserted {
		s.passed = max(s.passed, made.position+1)
	}
	for s.passed < len(s.steps) && s.steps[s.passed].Inserted {
		s.passed++
	}
}

// covers reports whether the guest, when it was recorded, made no call and did not suspend before an instant.
func (s *script) covers(until instant) bool {
	if s.passed < len(s.steps) {
		return until <= s.steps[s.passed].At
	}
	return until <= s.suspendedAt
}

// isReplaying reports whether the guest has yet to reach the end of the script.
func (j *Journal) isReplaying() bool {
	return j.script.passed < len(j.script.steps) || j.clock.now <= j.script.suspendedAt && j.earlierStop != nil
}

// nextLoose returns the first loose event that the guest is not past, or nil.
func (s *script) nextLoose() *scripted {
	for len(s.loose) > 0 && s.loose[0].before < s.passed {
		s.loose = s.loose[1:]
	}
	if len(s.loose) == 0 {
		return nil
	}
	return s.loose[0]
}
