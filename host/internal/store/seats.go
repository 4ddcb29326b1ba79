package store

import (
	"encoding/json"
	"time"
)

// Seats holds the participants of runs.
type Seats interface {
	// OfRun returns a run's seats in the order in which they were created.
	OfRun(runID string) ([]Seat, error)
	Get(runID, participantID string) (*Seat, error)
	ByKey(hash []byte) (*Seat, error)
	// NextDue returns the agent's seat that is due first.
	NextDue(agentID string) (*Seat, error)
	Put(*Seat)
	// Wake marks as due the run's seats whose plugins had read every event, and returns those plugins' agent ids.
	Wake(runID string, now time.Time) ([]string, error)
}

// Seat is a participant's place in a run, and who holds it.
type Seat struct {
	RunID, ParticipantID string
	// AgentID is set if a plugin holds the seat.
	AgentID string
	// Binding is an encoded runs.Binding.
	Binding json.RawMessage
	KeyHash []byte

	// Position is the seq of the last event that the plugin has handled.
	Position int64
	// Due is zero while there is no event after Position.
	Due      time.Time
	Attempts int

	// Left reports that the seat's process has exited or its plugin has given up.
	Left bool
	// Failure says why the holder left. It is empty after a clean exit.
	Failure string
}
