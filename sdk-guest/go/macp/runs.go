package macp

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"
)

var onRun func(*Context, *Run) error

// OnRun names the handler for runs, which needs the runs grant. It is called
// with what is new in one run. What it does through the Context and the Run
// commits together with the plugin's position in that run, exactly once.
//
// If it returns an error, or the session refuses a message, it is called again
// later with the same events and any newer ones. After limits.maxAttempts, or
// a [Permanent] error, the plugin leaves the run. A message that only comes too
// late is no failure, but nothing else of that call commits either.
func OnRun(fn func(c *Context, run *Run) error) { onRun = fn }

// Run is the plugin's seat in a run.
type Run struct {
	Bootstrap
	// Events is what is new, oldest first.
	Events []RunEvent
	// Status is the run's now, which may be ahead of Events.
	Status string

	c *Context
}

// Run returns a seat outside OnRun, as in a timer that was given the Bootstrap as its data.
func (c *Context) Run(b Bootstrap) (*Run, error) {
	state, err := RunState(RunStateInput{RunID: b.Run.RunID})
	return &Run{Bootstrap: b, Status: state.Run.Status, c: c}, err
}

// ID is the run's.
func (r *Run) ID() string { return r.Run.RunID }

// Over reports that the run takes no more messages.
func (r *Run) Over() bool { return r.Status != RunRunning }

// Inputs decodes the session's context into v.
func (r *Run) Inputs(v any) error { return json.Unmarshal(r.Session.Context, v) }

// Said is a message that the session has accepted.
type Said struct {
	Sender, MessageType, MessageID string
	// Payload has keys in camelCase. ProposalID is from it.
	Payload    json.RawMessage
	ProposalID string
}

// Decode reads the payload into v.
func (s Said) Decode(v any) error { return json.Unmarshal(s.Payload, v) }

// New lists the messages of those types among Events, or of any type if none
// is named. It is empty once the run is over, when it is too late to answer.
func (r *Run) New(messageTypes ...string) []Said {
	if r.Over() {
		return nil
	}
	return saidIn(r.Events, messageTypes, math.MaxInt64)
}

// Proposals lists the new ones that can still be evaluated: none once there is a Vote.
func (r *Run) Proposals() []Said {
	if len(r.New("Vote")) > 0 {
		return nil
	}
	return r.New("Proposal")
}

// All is like New, from the start of the run. It goes no further than Events,
// so a condition on it becomes true in exactly one call.
func (r *Run) All(messageTypes ...string) (all []Said, err error) {
	before := int64(math.MaxInt64)
	if len(r.Events) > 0 {
		before = r.Events[0].Seq
	}
	for after, more := int64(0), true; more && after+1 < before; {
		page, err := RunEvents(RunEventsInput{RunID: r.ID(), AfterSeq: after, Limit: int(min(before-after-1, 1000))})
		if err != nil {
			return nil, err
		}
		if all, more = append(all, saidIn(page.Events, messageTypes, before)...), page.More; more {
			after = page.Events[len(page.Events)-1].Seq
		}
	}
	return append(all, saidIn(r.Events, messageTypes, math.MaxInt64)...), nil
}

func saidIn(events []RunEvent, messageTypes []string, before int64) (said []Said) {
	for _, e := range events {
		if e.Type != "message.received" || e.Seq >= before || len(messageTypes) > 0 && !slices.Contains(messageTypes, e.Source.RawType) {
			continue
		}
		var s Said
		var inner struct {
			ProposalID string
			JSON       json.RawMessage
		}
		_ = json.Unmarshal(e.Data, &s) // the host wrote it
		_ = json.Unmarshal(s.Payload, &inner)
		if s.ProposalID = inner.ProposalID; s.MessageType == "Contribute" {
			s.Payload = inner.JSON
		}
		said = append(said, s)
	}
	return said
}

// Send adds a message of any type. The payload goes through encoding/json.
func (r *Run) Send(messageType string, payload any) error {
	encoded, err := json.Marshal(payload)
	if err == nil {
		r.c.Do(RunSendInput{RunID: r.ID(), RunMessage: RunMessage{From: r.Participant.ParticipantID, MessageType: messageType, Payload: encoded}})
	}
	return err
}

// Evaluate recommends APPROVE, REVIEW, BLOCK or REJECT, with a confidence from 0 to 1.
func (r *Run) Evaluate(proposalID, recommendation string, confidence float64, reason string) error {
	return r.Send("Evaluation", map[string]any{"proposalId": proposalID, "recommendation": recommendation, "confidence": confidence, "reason": reason})
}

// Object objects with a severity of low, medium, high or critical.
func (r *Run) Object(proposalID, severity, reason string) error {
	return r.Send("Objection", map[string]any{"proposalId": proposalID, "severity": severity, "reason": reason})
}

// Vote casts APPROVE, REJECT or ABSTAIN.
func (r *Run) Vote(proposalID, vote, reason string) error {
	return r.Send("Vote", map[string]any{"proposalId": proposalID, "vote": vote, "reason": reason})
}

// Commit ends the run. It fills in the session's versions.
func (r *Run) Commit(action string, positive bool, reason string) error {
	terms := &r.Execution
	return r.Send("Commitment", map[string]any{
		"commitmentId": NewID(), "action": action, "outcomePositive": positive, "reason": reason, "authorityScope": cmp.Or(r.Participant.Role, "session"),
		"modeVersion": terms.ModeVersion, "configurationVersion": terms.ConfigurationVersion, "policyVersion": terms.PolicyVersion,
	})
}

func handleRunEvents(input []byte) ([]byte, error) {
	var in wireRunCall
	if err := decode(input, &in); err != nil || onRun == nil {
		return nil, err
	}
	c := Context{written: changes{}}
	var out wireRunOutput
	err := onRun(&c, &Run{Bootstrap: in.Bootstrap, Events: in.Events, Status: in.Status, c: &c})
	if delay, ok := errors.AsType[retryError](err); ok {
		out.RetryAfterMs = new(time.Duration(delay).Milliseconds())
	} else if err != nil {
		out.Error = new(err.Error())
		_, out.Permanent = errors.AsType[permanentError](err)
	} else {
		out.Effects = c.effects
	}
	return encode(&out), nil
}
