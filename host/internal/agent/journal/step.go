package journal

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// The JSON of the types in this file is stored, so their names must not change.
//
// A step is in one of four states:
//
//	Void and Held   a write that has never been sent
//	no result       the call is being made, or was when its host stopped
//	a result        the call is over, and is replayed
//	Void            the call is to be made again; any old result still says whether that is safe

const (
	opRequest = "http_start"
	opTool    = "call_tool"
	opAsk     = "ask"
)

// kind says what repeating a call would do.
type kind string

const (
	// A read changes nothing.
	read kind = ""
	// A write changes something that others can see.
	write kind = "write"
	// A privateWrite is not repeated either, but new code may leave it out.
	privateWrite kind = "private"
)

// call describes a step's request.
type call struct {
	Op   string `json:"op"`
	Kind kind   `json:"kind,omitzero"`
	// Occurrence tells equal calls apart, and counts from 1.
	Occurrence int `json:"occurrence"`
	// Events are those that the guest saw between the previous step and this one.
	Events []event `json:"events,omitzero"`
	// At is the guest's clock at the call, and StartedMs is the real time.
	At        instant `json:"at"`
	StartedMs int64   `json:"startedMs"`

	Method         string `json:"method,omitzero"`
	URL            string `json:"url,omitzero"`
	ContentType    string `json:"contentType,omitzero"`
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
	IsModelCall    bool   `json:"model,omitzero"`
	// RequestBytes is the size of the request as it is stored.
	RequestBytes int `json:"requestBytes,omitzero"`
	// Base is the position of the step from whose body the stored body is a delta.
	Base *int `json:"base,omitzero"`
	// HeldSummary takes the place of a held write's summary, which would list it among the turn's changes.
	HeldSummary string `json:"heldSummary,omitzero"`
	// Tool is the tool that a call_tool names.
	Tool string `json:"tool,omitzero"`
	// StateKey is the key that a read of state has read.
	StateKey string `json:"stateKey,omitzero"`

	// Void says that the result is not to be replayed. The step stays, since its events lead the guest to the same request.
	Void bool `json:"void,omitzero"`
	// Inserted marks a read that a replay has added before recorded steps, as a new instance does to fill a cache.
	// It has no events, so that the guest goes on to make the recorded requests.
	Inserted bool `json:"inserted,omitzero"`
	// Held marks a write that has never been sent. Every write begins so, and stays so if the turn stops at it.
	Held bool `json:"held,omitzero"`
	// WasInDoubt marks a write that is being sent again under its key. Whatever comes of that, it may have arrived before.
	WasInDoubt bool `json:"wasInDoubt,omitzero"`
	// Released marks a write that the operator has allowed a turn to leave out.
	Released bool `json:"released,omitzero"`
}

// result is how a call has ended. The response's body, or the operation's result, is stored beside it.
type result struct {
	Status     int               `json:"status,omitzero"`
	Headers    map[string]string `json:"headers,omitzero"`
	URL        string            `json:"url,omitzero"`
	Redirected bool              `json:"redirected,omitzero"`
	Error      *abi.Error        `json:"error,omitzero"`
	DurationMs int64             `json:"ms,omitzero"`

	// Connected says that the request may have reached its server.
	Connected bool `json:"connected,omitzero"`
	// Converted says that a redirect has turned the request into a GET, so that the status is not the write's own.
	Converted bool `json:"converted,omitzero"`
	// CancelledAt is how many steps the journal had when the guest cancelled the request.
	CancelledAt int `json:"cancelledAt,omitzero"`
	// Refused says that the call has failed as it was started.
	Refused bool `json:"refused,omitzero"`
	// Unseen says that the end of the attempt has cut the call short, so that the guest never got this result.
	Unseen bool `json:"unseen,omitzero"`
	// Assumed says that the operator has supplied the result.
	Assumed bool `json:"assumed,omitzero"`

	// ModelFailed says that a model's response began with a 200 and ended in an error.
	ModelFailed bool `json:"modelFailed,omitzero"`
	// Notes are the urgent messages that the host has added to the prompt.
	Notes []model.Note `json:"notes,omitzero"`
	// QuestionID is the id of the message that an ask has sent. Its response is a bus.Answer, once there is one.
	QuestionID string `json:"questionId,omitzero"`
}

// step is one call of a turn.
type step struct {
	call
	position int
	hash     string
	summary  string
	// request and sent are in their stored form, and are dropped once they are stored.
	request, sent []byte
	// result is nil until the call has ended.
	result   *result
	response []byte

	// matched reports that this attempt has made the call.
	matched bool
	// script has the step's recorded events that this attempt has yet to replay.
	script []*scripted
	// seenBefore is the position of the first step that began after the guest had the result.
	seenBefore int
}

func decodeStep(row *store.Step) (*step, error) {
	s := &step{position: row.Position, hash: row.Hash, summary: row.Summary, request: row.Request, sent: row.Sent, response: row.Response}
	if len(row.Result) > 0 {
		if err := json.Unmarshal(row.Result, &s.result); err != nil {
			return nil, err
		}
	}
	err := json.Unmarshal(row.Detail, &s.call)
	s.summary += s.HeldSummary
	s.HeldSummary = ""
	return s, err
}

func (s *step) row() *store.Step {
	row := s.resultRow()
	detail := s.call
	if s.Held {
		detail.HeldSummary = s.summary
	} else {
		row.Summary = s.summary
	}
	row.Detail = shape.Encode(detail)
	row.Request = s.request
	return row
}

func (s *step) resultRow() *store.Step {
	row := &store.Step{Position: s.position, Hash: s.hash, Response: s.response, Sent: s.sent}
	if s.result != nil {
		row.Result = shape.Encode(s.result)
	}
	if s.summary != "" {
		row.Outcome = s.outcome()
	}
	return row
}

// outcome describes the result in a few words. It is empty if nobody knows whether the call has taken effect.
func (s *step) outcome() string {
	switch r := s.result; {
	case r == nil, s.inDoubt():
		return ""
	case r.Status != 0:
		return strings.TrimSpace(fmt.Sprint(r.Status, " ", http.StatusText(r.Status)))
	case r.Error != nil:
		return r.Error.Message
	case s.Op != opAsk:
		return "done"
	}
	switch answer := s.answer(); {
	case answer.Reply != nil:
		return "answered " + quote(answer.Reply.Content)
	case answer.Failure != nil:
		return answer.Failure.Message
	}
	return "asked"
}

// answer returns what has come of an ask so far.
func (s *step) answer() (answer bus.Answer) {
	if s.Op == opAsk {
		_ = json.Unmarshal(s.response, &answer) // an empty response is no answer
	}
	return answer
}

func (s *step) succeeded() bool {
	switch r := s.result; {
	case r == nil:
		return false
	case s.Op == opRequest:
		return r.Status != 0 && r.Status < http.StatusBadRequest && !r.ModelFailed && (r.Error == nil || r.CancelledAt > 0)
	default:
		return r.Error == nil && s.answer().Failure == nil
	}
}

// inDoubt reports whether the step is an HTTP write that may have arrived, and whose result is unknown.
func (s *step) inDoubt() bool {
	switch r := s.result; {
	case s.Op != opRequest || s.Kind != write || s.Held || s.succeeded():
		return false
	case r == nil:
		return true
	default:
		return r.Connected && (r.Status < http.StatusBadRequest || r.Converted)
	}
}

// isIdempotent reports whether a server is to treat a repeat of the request as the same request.
func (s *step) isIdempotent() bool {
	return s.Method == http.MethodPut || s.Method == http.MethodDelete || s.IdempotencyKey != ""
}

// mayHaveEffect reports whether the call has changed something, or may have.
func (s *step) mayHaveEffect() bool {
	switch r := s.result; {
	case s.Kind == read || s.Held:
		return false
	case s.Op == opTool:
		return r == nil || r.Error == nil || r.Error.ReasonCode == abi.ErrUnavailable || r.Error.Metadata[toolHasWritten] != ""
	default:
		return s.succeeded() || s.inDoubt() || s.WasInDoubt
	}
}

// failedForNow reports whether the call has failed in a way that a later try may not.
func (s *step) failedForNow() bool {
	switch r := s.result; {
	case r == nil || s.succeeded():
		return false
	case s.mayHaveEffect() || r.ModelFailed || r.QuestionID != "":
		return true
	case r.Error != nil:
		code := r.Error.ReasonCode
		return code == abi.ErrUnavailable || code == abi.ErrRateLimited || code == abi.ErrQueueFullRejectIncoming
	default:
		return r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests || r.Status >= http.StatusInternalServerError
	}
}
