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
	// Find returns a page, and how many match in all.
	Find(q RunQuery) (page []Run, total int, err error)
	// ListOpen lists up to limit of those that are running, the first deadline first.
	ListOpen(limit int) ([]Run, error)
	Put(*Run)
	// Document is nil if the run has none of that name.
	Document(runID, name string) (json.RawMessage, error)
	PutDocument(runID, name string, text json.RawMessage)
	// Events visits the events after a seq in order, until visit returns
	// false. An empty type matches all.
	Events(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error
	// Message finds the event that was appended with that message id.
	Message(runID, messageID string) (*abi.RunEvent, error)
	AppendEvent(e abi.RunEvent, messageID string)
}

// Seats holds the participants of runs.
type Seats interface {
	// OfRun lists a run's in the order in which they were first put.
	OfRun(runID string) ([]Seat, error)
	Get(runID, participantID string) (*Seat, error)
	ByKey(hash []byte) (*Seat, error)
	// NextDue is the agent's seat that is first due.
	NextDue(agentID string) (*Seat, error)
	Put(*Seat)
	// Wake makes due those of plugins that had nothing to read, and lists their agents.
	Wake(runID string, now time.Time) ([]string, error)
}

// Policies holds the policies that runs can name.
type Policies interface {
	Get(policyID string) (json.RawMessage, error)
	Put(policyID string, definition json.RawMessage)
}

// Run is the part of a run that is small and changes.
type Run struct {
	ID, SessionID, TraceID, IdempotencyKey string
	Status, Error                          string
	Tags                                   []string
	LastSeq                                int64
	// Revision is new with each accepted message, and never comes again.
	Revision                       string
	CreatedAt, UpdatedAt, Deadline time.Time
}

// Ended reports that it has ended, which it did at UpdatedAt.
func (r *Run) Ended() bool { return r.Status != abi.RunRunning }

// RunQuery selects runs. A zero field matches all.
type RunQuery struct {
	Status                      string
	Tags                        []string
	CreatedAfter, CreatedBefore time.Time
	ByUpdate, Ascending         bool
	Limit, Offset               int
}

// Seat is a participant's place in a run, and who holds it.
type Seat struct {
	RunID, ParticipantID string
	// AgentID is set if a plugin holds it.
	AgentID string
	// Binding is runs.Binding.
	Binding json.RawMessage
	KeyHash []byte

	// Position is the last seq that the plugin is done with. Due is zero while there is none after it.
	Position int64
	Due      time.Time
	Attempts int

	// Left reports that its process has exited or its plugin has given up. Failure is why, unless all was well.
	Left    bool
	Failure string
}
