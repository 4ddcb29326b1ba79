// Package model knows the APIs of model providers, so that no SDK or adapter has to.
package model

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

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
	DeliveryID string
	Text       string
	// Interrupt makes the note cancel a model call in flight, which is then made again with the note.
	Interrupt bool
}

// Steering is the source of a turn's notes. It is safe for concurrent use.
type Steering interface {
	// Notes returns all of the turn's notes so far. A later call returns the same ones first.
	Notes(ctx context.Context) ([]Note, error)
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

// Session manages the model calls of one attempt at a turn. It is an egress.Step, and safe for concurrent use.
type Session struct{ options Options }

// NewSession returns the session of an attempt.
func NewSession(options Options) *Session { return &Session{options} }

// IsCall reports whether a request is a call of a model.
func IsCall(*http.Request) bool { return false }

// Admit implements egress.Step.
func (*Session) Admit(*egress.Request) error { return nil }

// Send implements egress.Step.
func (*Session) Send(r *egress.Request, next egress.Sender) (*http.Response, error) { return next(r) }

// Shown returns the notes that a model has answered a prompt with, in order.
func (*Session) Shown() []Note { return nil }

// Failure returns the last failure of a model call, or nil if a call has succeeded since.
func (*Session) Failure() *Failure { return nil }
