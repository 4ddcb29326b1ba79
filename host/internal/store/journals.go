package store

import (
	"encoding/json"
	"time"
)

// Journals holds what plugins' turns have done outside themselves, and the questions that they have asked.
// A journal is open while its turn may be run again, and finished after that.
type Journals interface {
	Get(turnID string) (*Journal, error)
	// Open returns the open journal with a key.
	Open(key string) (*Journal, error)
	// List returns up to q.Limit journals, the latest first.
	List(q JournalQuery) ([]Journal, error)
	// Insert stores a new journal, with the turn's input.
	Insert(j *Journal, input json.RawMessage)
	// Update stores the fields of a journal that can change.
	Update(j *Journal)
	// Payloads returns what the guest was given and what it returned, in the last attempt that has ended. Output may be nil.
	Payloads(turnID string) (input, output json.RawMessage, err error)
	PutPayloads(turnID string, input, output json.RawMessage)
	// Finish closes a journal, and counts its size toward FinishedBytes.
	Finish(turnID string, now time.Time)
	// Delete removes a journal with its steps and the text of its questions.
	Delete(turnID string)
	// OpenBytes returns the size of an agent's open journals.
	OpenBytes(agentID string) (int64, error)
	// FinishedBytes returns the size of all finished journals.
	FinishedBytes() (int64, error)
	// OldestFinished returns up to limit finished journals, the oldest first.
	OldestFinished(limit int) ([]FinishedJournal, error)

	// PutStep adds or replaces a step.
	PutStep(turnID string, s *Step)
	// PutResult stores the result of a step, unless the step has one or is no longer that call.
	PutResult(turnID string, s *Step)
	// PutDetail replaces the Detail of a step.
	PutDetail(turnID string, s *Step)
	// Truncate removes the steps from a position on.
	Truncate(turnID string, position int)
	// Steps returns a journal's steps in order. Without withRequests, their Request and Sent are left empty.
	Steps(turnID string, withRequests bool) ([]Step, error)
	// Changes returns the Position, Summary and Outcome of the steps that have a Summary.
	Changes(turnID string) ([]Step, error)

	Question(messageID string) (*Question, error)
	// Questions returns a turn's questions, the oldest first.
	Questions(turnID string) ([]Question, error)
	PutQuestion(Question)
}

// The statuses of a turn. A turn that has become a dead letter has the dead letter's reason, or else TurnFailed.
const (
	TurnRunning   = "running"
	TurnWaiting   = "waiting"
	TurnRetrying  = "retrying"
	TurnDone      = "done"
	TurnCancelled = "cancelled"
	TurnFailed    = "failed"
	TurnInDoubt   = "in_doubt"
	TurnDiverged  = "diverged"
)

// The kinds of work that a turn handles.
const (
	MessageTurn = "message"
	TimerTurn   = "timer"
	ToolTurn    = "tool"
	RunTurn     = "run"
)

// Journal describes a turn.
type Journal struct {
	ID, AgentID string
	// Key identifies the work that the turn handles. It is empty once the journal is finished.
	Key string
	// Subject is the id of the delivery, the name of the timer or the tool, or the id of the run, according to Kind.
	Kind, Subject string
	MessageID     string
	// ParentID is the turn that has called this turn's tool. The journal stays open as long as that turn's does.
	ParentID             string
	Conversation         Conversation
	Status, Error        string
	StartedAt, UpdatedAt time.Time
	Steps                int
	// Bytes is an estimate while the journal is open.
	Bytes int64
	// Detail belongs to package journal.
	Detail json.RawMessage
}

// DeliveryKey returns the Key of a delivery's journal.
func DeliveryKey(deliveryID string) string { return MessageTurn + "/" + deliveryID }

// TimerKey returns the Key of the journal of a timer's next firing.
func TimerKey(t *Timer) string { return TimerTurn + "/" + t.Token }

// JournalQuery selects journals. An empty field matches all.
type JournalQuery struct {
	AgentID, Status, ParentID, MessageID string
	Conversation                         Conversation
	OnlyOpen                             bool
	// Before keeps the journals with a lower ID, which are the older ones.
	Before string
	Limit  int
}

// FinishedJournal is what retention needs to know of a journal.
type FinishedJournal struct {
	ID    string
	At    time.Time
	Bytes int64
}

// Step is one call of a turn. Package journal gives the fields their meaning.
type Step struct {
	Position int
	// Hash identifies the call.
	Hash            string
	Detail, Request []byte
	// Result is empty until the call has ended. Sent is the request as the host has sent it, if that differs.
	Result, Response, Sent []byte
	// Summary is set for a call that changes something outside the turn. It and Outcome are short texts for a model.
	// Outcome is empty if the call may have arrived and had no result.
	Summary, Outcome string
}

// Question is a message for whose answer a turn waits. It outlives the turn, so that a late answer is recognised.
type Question struct {
	MessageID, TurnID string
	AskerID, AskedID  string
	// Content is the start of the question.
	Content string
	// An answer moves Deadline to the time of that answer.
	AskedAt, Deadline time.Time
	Open              bool
	// AnswerID is the id of the message that has answered it.
	AnswerID string
	// Result is the answer or the failure, from when the question closes until its turn ends.
	Result json.RawMessage
}
