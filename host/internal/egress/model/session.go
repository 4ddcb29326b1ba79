// Package model knows the APIs of model providers, so that no SDK or adapter has to.
package model

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/egress"
)

// Options connects a Session to its turn.
type Options struct {
	Steering Steering
	// Memory is nil for a turn that is in no conversation.
	Memory Memory
	// Begin is called when a model call starts, and end when it is over, retries included.
	Begin func() (end func(succeeded bool))
}

// Note is an urgent message, as a prompt gets it.
type Note struct {
	// DeliveryID is empty for a note that an earlier turn has seen already.
	DeliveryID string `json:"deliveryId,omitzero"`
	Text       string `json:"text"`
	// Interrupt makes the note cancel a model call in flight, which is then made again with the note.
	Interrupt bool `json:"interrupt,omitzero"`
}

// Steering is the source of a turn's notes. It is safe for concurrent use.
type Steering interface {
	// Notes returns all of the turn's notes so far. A later call returns the same ones first.
	Notes(ctx context.Context) ([]Note, error)
	// Restore adds the notes that an earlier attempt has shown to a model.
	Restore(notes []Note)
	// Changed returns a channel that is closed when there may be a new note. Call it before Notes.
	Changed() <-chan struct{}
}

// Memory keeps small values with the turn's conversation. It is safe for concurrent use.
type Memory interface {
	// Get returns the values of those keys that have one. A key has at most 200 bytes.
	Get(ctx context.Context, keys []string) (map[string]json.RawMessage, error)
	// Put stores a value if the turn commits.
	Put(key string, value json.RawMessage)
}

// Failure is what a failed model call means for a turn that then fails too.
type Failure struct {
	Reason string
	// Permanent says that no retry can help. Otherwise RetryAfter, if set, is how long the provider wants all calls to wait.
	Permanent  bool
	RetryAfter time.Duration
}

// Usage counts tokens.
type Usage struct {
	// Input includes CachedInput, and Output includes the model's reasoning.
	Input, CachedInput, Output int64
}

// Session manages the model calls of one attempt at a turn. It is an egress.Screen, and safe for concurrent use.
type Session struct {
	options Options
	notes   notes
	// after is replaced in tests.
	after func(time.Duration) <-chan time.Time

	mu sync.Mutex
	// models is keyed by a model's address and name.
	models map[string]*lessons
	// failed has the reason for each request that has failed since the last success.
	failed  map[[sha256.Size]byte]string
	failure *Failure
	usage   Usage
}

// NewSession returns the session of an attempt.
func NewSession(options Options) *Session {
	return &Session{options: options, after: time.After, models: map[string]*lessons{}, failed: map[[sha256.Size]byte]string{}}
}

// Admit implements egress.Step.
func (*Session) Admit(*egress.Request) error { return nil }

// Answer implements egress.Screen. A framework gets to see a failure, as it may have another model
// to turn to. If it repeats the request, it gets a status that no client retries.
func (s *Session) Answer(r *egress.Request) *http.Response {
	if s.Failure() == nil {
		return nil
	}
	request := parseRequest(r.HTTP)
	if request == nil {
		return nil
	}
	key := request.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	reason, failed := s.failed[key]
	if !failed {
		return nil
	}
	return errorResponse(r.HTTP, http.StatusBadRequest, reason)
}

// Refused implements egress.Screen.
func (s *Session) Refused(r *egress.Request, refusal *abi.Error) {
	if request := parseRequest(r.HTTP); request != nil {
		s.fail(request, classifyError(refusal, r.Origin))
	}
}

// Send implements egress.Step.
func (s *Session) Send(r *egress.Request, next egress.Sender) (*http.Response, error) {
	request := parseRequest(r.HTTP)
	if request == nil {
		return next(r)
	}
	succeeded := false
	if s.options.Begin != nil {
		end := s.options.Begin()
		defer func() { end(succeeded) }()
	}
	c := &call{session: s, request: request, lessons: s.lessonsFor(request), outgoing: r, next: next}
	last := c.run()
	last.prompt.trace(r.HTTP.Context())
	switch {
	case r.HTTP.Context().Err() != nil: // the guest gave up, which is not the model's failure
		return nil, r.HTTP.Context().Err()
	case last.failure != nil:
		s.fail(request, last.failure)
	case last.succeeded():
		succeeded = true
		s.succeed(c, last)
	}
	return last.forGuest(r.HTTP)
}

func (s *Session) lessonsFor(r *request) *lessons {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.models[r.model] == nil {
		s.models[r.model] = newLessons()
	}
	return s.models[r.model]
}

func (s *Session) fail(r *request, f *failure) {
	key := r.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed[key] = f.Reason
	s.failure = &f.Failure
}

func (s *Session) succeed(c *call, last *try) {
	s.notes.markShown(last.prompt.notes)
	c.lessons.remember(last.prompt, last.events, s.options.Memory)
	used := c.request.api.usageOf(last.events)
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.failed)
	s.failure = nil
	s.usage = Usage{s.usage.Input + used.Input, s.usage.CachedInput + used.CachedInput, s.usage.Output + used.Output}
}

// Shown returns the notes that a model has answered a prompt with, in order.
func (s *Session) Shown() []Note { return s.notes.allShown() }

// Failure returns the last failure of a model call, or nil if a call has succeeded since.
func (s *Session) Failure() *Failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Usage returns the tokens that the providers have reported for the successful calls.
func (s *Session) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}
