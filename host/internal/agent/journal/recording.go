package journal

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Recording is a whole journal as it is stored, with its requests as deltas.
type Recording struct {
	Journal store.Journal
	// Input is what the guest was given in the last attempt that has ended, and Output is what it returned, if anything.
	Input, Output json.RawMessage
	Steps         []store.Step
}

// Read returns the recording of a journal.
func Read(t *bus.Tx, record *store.Journal) (r Recording, err error) {
	r.Journal = *record
	r.Input, r.Output, err = t.Journals().Payloads(record.ID)
	if err == nil {
		r.Steps, err = t.Journals().Steps(record.ID, true)
	}
	return r, err
}

// Digest returns the digest of the module that has made the last attempt.
func (r *Recording) Digest() string {
	var h header
	_ = json.Unmarshal(r.Journal.Detail, &h) // Calls and Replay report a damaged journal
	return h.Digest
}

// Call is a step for people to read.
type Call struct {
	Op string
	// IsWrite reports that the call is not repeated. Superseded reports that the last attempt did not use its result.
	IsWrite, Superseded bool
	StartedAt           time.Time
	Duration            time.Duration
	// Outcome describes the result in a few words.
	Outcome string
	// Error is set if the call has failed with no status, or has broken off. HasResult is false if it has not ended.
	Error     *abi.Error
	HasResult bool

	// Request is an operation's input, or a request's body. Added is the part of the body that no earlier request had.
	Request, Added []byte
	// Response is an operation's result, or a response's body. For an ask it is a bus.Answer, once there is one.
	Response []byte

	// These are for an HTTP request. Head has no body.
	Method, URL, ContentType, IdempotencyKey string
	Head                                     abi.HTTPReadResult
	// Sent is the prompt as the host has sent it, if the host has repaired it or has added urgent messages.
	Sent  []byte
	Usage model.Usage

	// QuestionID is the id of the message that an ask has sent.
	QuestionID string
}

// Calls returns the steps with their requests in full.
func (r *Recording) Calls() ([]Call, error) {
	calls := make([]Call, len(r.Steps))
	for i := range r.Steps {
		s, err := decodeStep(&r.Steps[i])
		if err != nil {
			return nil, err
		}
		calls[i] = s.describe()
		c := &calls[i]
		if s.Base != nil && *s.Base < i {
			c.Request, c.Added, err = decodeDelta(calls[*s.Base].Request, s.request)
		}
		if err == nil && len(s.sent) > 0 {
			c.Sent, _, err = decodeDelta(c.Request, s.sent)
		}
		if err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return calls, nil
}

func (s *step) describe() Call {
	c := Call{
		Op: s.Op, IsWrite: s.Kind != read, Superseded: s.Void && !s.Held, Outcome: s.outcome(),
		Request: s.request, Added: s.request, Response: s.response,
		Method: s.Method, URL: s.URL, ContentType: s.ContentType, IdempotencyKey: s.IdempotencyKey,
	}
	if s.StartedMs != 0 {
		c.StartedAt = time.UnixMilli(s.StartedMs)
	}
	switch {
	case s.Held:
		c.Outcome = "held back"
	case c.Outcome == "":
		c.Outcome = "no result"
	case s.result.Assumed:
		c.Outcome += ", as the operator has assumed"
	}
	if r := s.result; r != nil && !r.Unseen {
		c.HasResult = true
		c.Duration = time.Duration(r.DurationMs) * time.Millisecond
		c.Error = r.Error
		c.Head = abi.HTTPReadResult{Status: r.Status, Headers: r.Headers, URL: r.URL, Redirected: r.Redirected}
		c.QuestionID = r.QuestionID
	}
	if s.IsModelCall {
		c.Usage = model.UsageOf(s.URL, s.response)
	}
	return c
}
