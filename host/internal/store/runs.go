package store

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Runs holds coordination runs, with their documents and events.
type Runs interface {
	Get(runID string) (*Run, error)
	ByKey(idempotencyKey string) (*Run, error)
	// Find returns a page of runs, and how many match in all.
	Find(q RunQuery) (page []Run, total int, err error)
	// ListOpen returns up to limit runs that are still running, the earliest deadline first.
	ListOpen(limit int) ([]Run, error)
	Put(*Run)
	// Document returns the run's document of that name, or nil.
	Document(runID, name string) (json.RawMessage, error)
	PutDocument(runID, name string, text json.RawMessage)
	// Events visits, in order, the events whose seq is greater than after. An empty type matches all.
	Events(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error
	// Message returns the event that was appended with that message id.
	Message(runID, messageID string) (*abi.RunEvent, error)
	AppendEvent(e abi.RunEvent, messageID string)
}

// Run is the small, changing part of a run. The rest is in its documents and events.
type Run struct {
	ID, SessionID, TraceID, IdempotencyKey string
	Status, Error                          string
	Tags                                   []string
	LastSeq                                int64
	// Revision changes with each accepted message, and never repeats.
	Revision                       string
	CreatedAt, UpdatedAt, Deadline time.Time
}

// Ended reports whether the run has ended. If so, it ended at UpdatedAt.
func (r *Run) Ended() bool { return r.Status != abi.RunRunning }

// RunQuery selects runs. A zero field matches all.
type RunQuery struct {
	Status                      string
	Tags                        []string
	CreatedAfter, CreatedBefore time.Time
	ByUpdate, Ascending         bool
	Limit, Offset               int
}
