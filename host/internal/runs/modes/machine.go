// Package modes holds the rules of a coordination session: the six modes and their policies.
// It uses no clock, storage or network, so the same messages always lead to the same state.
package modes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/macp-host/macp-host/internal/shape"
)

// The names of the modes.
const (
	Decision   = "macp.mode.decision.v1"
	Proposal   = "macp.mode.proposal.v1"
	Task       = "macp.mode.task.v1"
	Handoff    = "macp.mode.handoff.v1"
	Quorum     = "macp.mode.quorum.v1"
	MultiRound = "ext.multi_round.v1"
)

var constructors = map[string]func() mode{
	Decision:   newDecision,
	Proposal:   newNegotiation,
	Task:       newTask,
	Handoff:    newHandoff,
	Quorum:     newQuorum,
	MultiRound: newMultiRound,
}

// Names returns the names of all modes, sorted.
func Names() []string { return slices.Sorted(maps.Keys(constructors)) }

// The states of a session.
const (
	Open      = "OPEN"
	Resolved  = "RESOLVED"
	Expired   = "EXPIRED"
	Cancelled = "CANCELLED"
)

// The message types that every mode has.
const (
	TypeCommitment = "Commitment"
	TypeSignal     = "Signal"
	TypeProgress   = "Progress"
)

// Parameters holds what is fixed at a session's start.
type Parameters struct {
	Mode                 string
	Initiator            string
	Participants         []string
	ModeVersion          string
	ConfigurationVersion string
	// An empty PolicyVersion means DefaultPolicy.
	PolicyVersion string
	Rules         Rules
	// Deadline is the last instant at which the session is open.
	Deadline time.Time
}

// Message is a message that a session is asked to accept.
type Message struct {
	Sender  string
	Type    string
	Payload Payload
	At      time.Time
	// Kickoff reports that the host sends the message at the session's start.
	Kickoff bool
}

// mode holds the state and the rules that are specific to one mode. Its exported fields are its state as JSON.
type mode interface {
	// handlers returns a new map from each of the mode's message types to its handler.
	handlers() map[string]messageHandler
	// commit checks that the session may end with a positive or negative outcome. It changes nothing if it refuses.
	commit(params *Parameters, positive bool, at time.Time) error
}

// Machine is the state machine of one session. It is not safe for concurrent use.
type Machine struct {
	params     Parameters
	mode       mode
	state      string
	resolution *commitment
}

// New opens a session.
func New(params Parameters) (*Machine, error) {
	params.PolicyVersion = cmp.Or(params.PolicyVersion, DefaultPolicy)
	distinct := slices.Compact(slices.Sorted(slices.Values(params.Participants)))
	newMode := constructors[params.Mode]
	needsTwoParties := params.Mode == Task || params.Mode == Handoff
	switch {
	case len(distinct) == 0 || slices.Contains(distinct, "") || len(distinct) < len(params.Participants):
		return nil, invalid("a session needs participants, each with an id of its own")
	case newMode == nil:
		return nil, refuse(ModeNotSupported, "there is no mode %q; the nearest is %q", params.Mode, shape.Nearest(params.Mode, Names()))
	case needsTwoParties && (len(distinct) < 2 || !slices.Contains(distinct, params.Initiator)):
		return nil, invalid("%s needs at least two participants, one of them the initiator", params.Mode)
	}
	return &Machine{params: params, mode: newMode(), state: Open}, nil
}

// ErrNotOpen is the refusal of a message to a session that has ended.
var ErrNotOpen = late(SessionNotOpen, "the session is no longer open")

// Apply accepts a message, or returns a *Refusal and changes nothing.
// It checks the session's state first, then the sender, and then the payload.
func (s *Machine) Apply(m Message) error {
	if s.state != Open || m.At.After(s.params.Deadline) {
		return ErrNotOpen
	}
	handler := s.handlerFor(m.Type)
	if err := handler.checkSender(&s.params, m); err != nil {
		return err
	}
	return handler.apply(&s.params, m)
}

// handlerFor returns the handler of a message type. For an unknown type, the handler refuses every message.
func (s *Machine) handlerFor(messageType string) messageHandler {
	handlers := s.mode.handlers()
	handlers[TypeCommitment] = handle(s.commit).sentBy(onlyCommitAuthority)
	handlers[TypeSignal] = informational[signal]()
	handlers[TypeProgress] = informational[struct{}]()
	if handler, ok := handlers[messageType]; ok {
		return handler
	}
	return messageHandler{
		checkSender: onlyParticipants,
		apply: func(params *Parameters, _ Message) error {
			nearest := shape.Nearest(messageType, slices.Sorted(maps.Keys(handlers)))
			return invalid("%s has no message type %q; the nearest is %q", params.Mode, messageType, nearest)
		},
	}
}

// signal lists the fields of a Signal whose types are checked. A Signal may have any others.
type signal struct {
	SignalType           string  `json:"signal_type"`
	Confidence           float64 `json:"confidence"`
	CorrelationSessionID string  `json:"correlation_session_id"`
}

// EventPayload returns an accepted message's payload as events show it. It keeps only the fields that were checked,
// so that a reader cannot mistake an unchecked field for a checked one.
func (s *Machine) EventPayload(m Message) json.RawMessage {
	payloadType := s.handlerFor(m.Type).payloadType
	return m.Payload.camelCase(func(key string) bool {
		if payloadType == nil || slices.Contains(binaryFields[m.Type], key) {
			return true
		}
		if key == "sender" { // the machine ignores the sender that a payload claims
			return false
		}
		return slices.ContainsFunc(shape.Fields(payloadType), func(f shape.Field) bool { return f.Key == key })
	})
}

// State returns Open or Resolved. Expiry and cancellation are left to the machine's owner.
func (s *Machine) State() string { return s.state }

// ModeState returns the mode's state as JSON.
func (s *Machine) ModeState() []byte { return shape.Encode(s.mode) }

// Resolution returns the Commitment as JSON, or nil if there is none yet.
func (s *Machine) Resolution() []byte {
	if s.resolution == nil {
		return nil
	}
	return shape.Encode(s.resolution)
}
