package journal

// script is what an attempt has left to replay of the recorded events.
type script struct {
	// starts has the guest's clock at each recorded step. passed counts the steps up to the last one that was matched.
	starts []instant
	passed int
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
	for _, step := range steps {
		s.starts = append(s.starts, step.At)
		add(step.Events, step.position)
	}
	add(tail, len(steps))
}

// covers reports whether the guest, when it was recorded, made no call and did not suspend before an instant.
func (s *script) covers(until instant) bool {
	if s.passed < len(s.starts) {
		return until <= s.starts[s.passed]
	}
	return until <= s.suspendedAt
}

// isReplaying reports whether the guest has yet to reach the end of the script.
func (j *Journal) isReplaying() bool {
	return j.script.passed < len(j.script.starts) || j.clock.now <= j.script.suspendedAt && j.earlierStop != nil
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
