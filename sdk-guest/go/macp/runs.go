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

// OnRun registers the handler for runs, which needs the runs grant. The handler is called with the new events of
// one run. What it does through the Context and the Run commits together with the plugin's position in that run,
// exactly once.
//
// If the handler returns an error, or the session refuses a message, the handler is called again later with the
// same events and any newer ones. After limits.maxAttempts, or a [Permanent] error, the plugin leaves the run. A
// message that is refused only for being too late does not count as a failure, but nothing else from that call
// commits either.
func OnRun(fn func(c *Context, run *Run) error) { onRun = fn }

// Run is the plugin's view of a run in which it takes part.
type Run struct {
	Bootstrap
	// Events holds the events that the plugin has not yet handled, oldest first.
	Events []RunEvent
	// Status is the run's current status, which may be newer than Events.
	Status string

	c *Context
}

// Run returns a [Run] outside the [OnRun] handler, such as in a timer that was given the Bootstrap as its data.
func (c *Context) Run(b Bootstrap) (*Run, error) {
	state, err := RunState(RunStateInput{RunID: b.Run.RunID})
	return &Run{Bootstrap: b, Status: state.Run.Status, c: c}, err
}

// ID returns the run's id.
func (r *Run) ID() string { return r.Run.RunID }

// Over reports whether the run has ended, and so accepts no more messages.
func (r *Run) Over() bool { return r.Status != RunRunning }

// Inputs decodes the run's inputs, which are the session's context, into v.
func (r *Run) Inputs(v any) error { return json.Unmarshal(r.Session.Context, v) }

// Said is a message that the session has accepted.
type Said struct {
	Sender, MessageType, MessageID string
	// Payload has keys in camelCase.
	Payload json.RawMessage
	// ProposalID is the payload's proposalId, if it has one.
	ProposalID string
}

// Decode reads the payload into v.
func (s Said) Decode(v any) error { return json.Unmarshal(s.Payload, v) }

// New returns the messages in Events that have one of the given types, or any type if none is given. It returns
// nothing once the run is over, because it is then too late to answer.
func (r *Run) New(messageTypes ...string) []Said {
	if r.Over() {
		return nil
	}
	return saidIn(r.Events, messageTypes, math.MaxInt64)
}

// Proposals returns the new proposals that can still be evaluated. It returns nothing if Events also holds a Vote.
func (r *Run) Proposals() []Said {
	if len(r.New("Vote")) > 0 {
		return nil
	}
	return r.New("Proposal")
}

// All is like [Run.New], but reads from the start of the run. It stops at the end of Events, so a condition on its
// result becomes true in exactly one call of the handler.
func (r *Run) All(messageTypes ...string) (all []Said, err error) {
	before := int64(math.MaxInt64)
	if len(r.Events) > 0 {
		before = r.Events[0].Seq
	}
	for after := int64(0); after+1 < before; {
		limit := int(min(before-after-1, 1000))
		page, err := RunEvents(RunEventsInput{RunID: r.ID(), AfterSeq: after, Limit: limit})
		if err != nil {
			return nil, err
		}
		all = append(all, saidIn(page.Events, messageTypes, before)...)
		if !page.More {
			break
		}
		after = page.Events[len(page.Events)-1].Seq
	}
	return append(all, saidIn(r.Events, messageTypes, math.MaxInt64)...), nil
}

// saidIn returns the messages of the given types among the events whose Seq is less than before.
func saidIn(events []RunEvent, messageTypes []string, before int64) (said []Said) {
	for _, e := range events {
		if e.Type != "message.received" || e.Seq >= before {
			continue
		}
		if len(messageTypes) > 0 && !slices.Contains(messageTypes, e.Source.RawType) {
			continue
		}
		var s Said
		var inner struct {
			ProposalID string
			JSON       json.RawMessage
		}
		_ = json.Unmarshal(e.Data, &s) // the host wrote it
		_ = json.Unmarshal(s.Payload, &inner)
		s.ProposalID = inner.ProposalID
		if s.MessageType == "Contribute" {
			s.Payload = inner.JSON // a Contribute has no schema, so the event wraps its payload
		}
		said = append(said, s)
	}
	return said
}

// Send adds a message of any type to the run. The payload is encoded with encoding/json.
func (r *Run) Send(messageType string, payload any) error {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	message := RunMessage{From: r.Participant.ParticipantID, MessageType: messageType, Payload: encoded}
	r.c.Do(RunSendInput{RunID: r.ID(), RunMessage: message})
	return nil
}

// Evaluate sends an Evaluation. The recommendation is APPROVE, REVIEW, BLOCK or REJECT, and the confidence is from
// 0 to 1.
func (r *Run) Evaluate(proposalID, recommendation string, confidence float64, reason string) error {
	return r.Send("Evaluation", map[string]any{
		"proposalId":     proposalID,
		"recommendation": recommendation,
		"confidence":     confidence,
		"reason":         reason,
	})
}

// Object sends an Objection. The severity is low, medium, high or critical.
func (r *Run) Object(proposalID, severity, reason string) error {
	return r.Send("Objection", map[string]any{"proposalId": proposalID, "severity": severity, "reason": reason})
}

// Vote sends a Vote, which is APPROVE, REJECT or ABSTAIN.
func (r *Run) Vote(proposalID, vote, reason string) error {
	return r.Send("Vote", map[string]any{"proposalId": proposalID, "vote": vote, "reason": reason})
}

// Commit sends the Commitment that ends the run. It fills in the session's versions.
func (r *Run) Commit(action string, positive bool, reason string) error {
	return r.Send("Commitment", map[string]any{
		"commitmentId":         NewID(),
		"action":               action,
		"outcomePositive":      positive,
		"reason":               reason,
		"authorityScope":       cmp.Or(r.Participant.Role, "session"),
		"modeVersion":          r.Execution.ModeVersion,
		"configurationVersion": r.Execution.ConfigurationVersion,
		"policyVersion":        r.Execution.PolicyVersion,
	})
}

// handleRunEvents implements on_run_events.
func handleRunEvents(input []byte) ([]byte, error) {
	var in wireRunCall
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	if onRun == nil {
		return nil, nil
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
