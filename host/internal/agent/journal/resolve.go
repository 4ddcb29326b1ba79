package journal

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Decision is what the operator says about the write at which a turn has stopped. It may be empty for any other dead letter.
type Decision struct {
	// Resend has the write sent.
	Resend bool `json:"resend,omitzero"`
	// AssumeSent has the turn go on as if the write had succeeded, with Response as the body of its response.
	AssumeSent bool   `json:"assumeSent,omitzero"`
	Response   []byte `json:"responseBase64,omitzero"`
}

func (d *Decision) check() error {
	switch {
	case d.Resend && d.AssumeSent:
		return abi.Errorf(abi.ErrInvalid, "resend and assumeSent exclude each other")
	case d.Response != nil && !d.AssumeSent:
		return abi.Errorf(abi.ErrInvalid, "a response needs assumeSent")
	}
	return nil
}

// RetryDeadLetter delivers a dead letter's message again, for its turn to resume, and returns the new delivery's id.
func (s Service) RetryDeadLetter(ctx context.Context, deliveryID string, decision Decision) (newID string, err error) {
	if err := decision.check(); err != nil {
		return "", err
	}
	err = s.Bus.Write(ctx, func(t *bus.Tx) (err error) {
		r := retry{t: t, decision: decision}
		newID, err = r.deadLetter(deliveryID)
		if err == nil && !r.decided && (decision.Resend || decision.AssumeSent) {
			const format = "dead letter %s has no request to decide on; retry it without --resend and --assume-sent"
			return abi.Errorf(abi.ErrWrongState, format, deliveryID)
		}
		return err
	})
	return newID, err
}

// retry is the retry of a dead letter, and of the turns on which its turn has failed.
type retry struct {
	t        *bus.Tx
	decision Decision
	decided  bool
}

func (r *retry) deadLetter(deliveryID string) (string, error) {
	if _, err := r.t.RequireDeadLetter(deliveryID); err != nil {
		return "", err
	}
	if err := r.resume(r.t.JournalOfDeadLetter(deliveryID)); err != nil {
		return "", err
	}
	return r.t.RetryDeadLetter(deliveryID)
}

// resume prepares a journal for its next attempt. It takes the results of the journal's lookup.
func (r *retry) resume(record *store.Journal, err error) error {
	if record == nil {
		return err
	}
	j := new(Journal)
	if err := j.load(r.t, record, true); err != nil {
		return err
	}
	if stop := j.header.Stop; stop.needsDecision() {
		err = r.decide(j, stop)
	} else {
		err = r.questions(j)
	}
	if err != nil {
		return err
	}
	j.header.Stop = nil
	j.write(r.t, j.record, j.header)
	return nil
}

func (r *retry) decide(j *Journal, stop *Stop) error {
	s := j.steps[stop.Step]
	if s.Op == opTool && !s.Held {
		return r.resume(r.t.Journals().Open(j.toolKey(s).String()))
	}
	if r.decided || !r.decision.Resend && !r.decision.AssumeSent {
		const format = "%s. Find out whether it has taken effect, and retry with --resend or --assume-sent"
		return abi.Errorf(abi.ErrWrongState, format, stop.Cause).With("reason", stop.Status)
	}
	r.decided = true
	j.unsaved.add(s, wholeStep)
	var skipped *step
	if stop.Status == store.TurnDiverged {
		skipped = j.steps[stop.Skipped]
		skipped.Released = true
		j.unsaved.add(skipped, detailOfStep)
	}
	s.Held = false
	s.Void = r.decision.Resend
	if r.decision.Resend {
		// As if the guest had cancelled the request before it left.
		s.result = &result{Error: abi.Errorf(abi.ErrUnavailable, "it is to be sent again"), Unseen: true, CancelledAt: len(j.steps)}
		s.response = nil
		return nil
	}
	return s.assume(r.decision.Response, skipped)
}

// assume gives a step a successful result. Without a response, that is the result of the write that it stands for, if any.
func (s *step) assume(response []byte, same *step) error {
	if response == nil && same != nil && same.Op == s.Op && same.succeeded() {
		s.result = new(*same.result)
		s.result.Assumed = true
		s.response = same.response
		return nil
	}
	if response == nil {
		response = []byte("{}")
	}
	s.result = &result{Assumed: true}
	s.response = response
	switch {
	case s.Op == opRequest:
		s.result.Status = http.StatusOK
		s.result.URL = s.URL
		s.result.Headers = map[string]string{"content-type": "text/plain"}
		if json.Valid(response) {
			s.result.Headers["content-type"] = "application/json"
		}
	case s.Op == opAsk:
		var asked abi.AskInput
		_ = json.Unmarshal(s.request, &asked) // the host has encoded it
		s.response = shape.Encode(bus.Answer{Reply: &abi.Delivery{From: abi.Sender{AgentID: asked.AgentID}, Content: string(response)}})
	case !json.Valid(response):
		return abi.Errorf(abi.ErrInvalid, "the response of %s must be JSON", s.Op)
	case s.Op == opTool:
		s.response = shape.Encode(abi.CallToolResult{Result: response})
	}
	return nil
}

// questions has a turn that has failed at a question wait for that question again. If the question is a dead letter,
// it is retried too: the agent that was asked then resumes its own turn, where a new question would make it start over.
func (r *retry) questions(j *Journal) error {
	for _, s := range j.lastFailures() {
		if s.result.QuestionID == "" {
			continue
		}
		if err := r.question(s.result.QuestionID); err != nil {
			return err
		}
		q, err := r.t.Journals().Question(s.result.QuestionID)
		if err != nil {
			return err
		}
		if q != nil && (q.Open || q.AnswerID != "") {
			s.response = nil
			j.unsaved.add(s, wholeStep)
			j.header.Ending = AtLimit // nothing else is to be forgotten
		}
	}
	return nil
}

func (r *retry) question(messageID string) error {
	copies, err := r.t.Deliveries().OfMessage(messageID)
	if len(copies) == 0 {
		return err
	}
	deliveryID := copies[len(copies)-1].DeliveryID
	letters, err := r.t.DeadLetters().List(store.DeadLetterQuery{DeliveryID: deliveryID, Limit: 1})
	if len(letters) > 0 {
		_, err = r.deadLetter(deliveryID)
	}
	return err
}
