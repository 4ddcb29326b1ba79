// Package modes holds the rules of a coordination session: the six modes and
// their policies. It has no clock, no storage and no network, so the same
// messages always lead to the same state.
package modes

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/macp-host/macp-host/internal/shape"
)

// The modes.
const (
	Decision   = "macp.mode.decision.v1"
	Proposal   = "macp.mode.proposal.v1"
	Task       = "macp.mode.task.v1"
	Handoff    = "macp.mode.handoff.v1"
	Quorum     = "macp.mode.quorum.v1"
	MultiRound = "ext.multi_round.v1"
)

var modes = map[string]func() mode{
	Decision: newDecision, Proposal: newNegotiation, Task: newTask, Handoff: newHandoff, Quorum: newQuorum, MultiRound: newRounds,
}

// Names lists the modes.
func Names() []string { return slices.Sorted(maps.Keys(modes)) }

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

// Parameters is what a session binds at its start.
type Parameters struct {
	Mode         string
	Initiator    string
	Participants []string
	// An empty PolicyVersion is DefaultPolicy.
	ModeVersion, ConfigurationVersion, PolicyVersion string
	Rules                                            Rules
	// Deadline is the last instant at which it is open.
	Deadline time.Time
}

// Message is one that a session is asked to accept.
type Message struct {
	Sender, Type string
	Payload      Payload
	At           time.Time
	// Kickoff marks one that the host sends at the start.
	Kickoff bool
}

// mode is the state of one mode, which it shows as JSON.
type mode interface {
	// rules is by message type.
	rules() map[string]rule
	// commit changes the state only if it accepts.
	commit(t *Parameters, positive bool, at time.Time) error
}

// rule is how a mode takes one type of message. Neither function changes anything if it refuses.
type rule struct {
	// from is nil if any participant may send it.
	from  func(*Parameters, Message) error
	apply func(*Parameters, Message) error
	// schema is nil for a payload that may have any field.
	schema reflect.Type
}

// on gives apply the payload as a P, held to its tags.
func on[P any](apply func(*Parameters, Message, *P) error) rule {
	return rule{schema: reflect.TypeFor[P](), apply: func(t *Parameters, m Message) error {
		var p P
		if err := m.Payload.into(&p); err != nil {
			return err
		}
		return apply(t, m, &p)
	}}
}

func (r rule) sentBy(from func(*Parameters, Message) error) rule {
	r.from = from
	return r
}

func participant(t *Parameters, m Message) error {
	if !slices.Contains(t.Participants, m.Sender) {
		return forbidden("%q is not a participant", m.Sender)
	}
	return nil
}

func initiator(t *Parameters, m Message) error {
	if m.Sender != t.Initiator {
		return forbidden("only the initiator, %q, may send a %s", t.Initiator, m.Type)
	}
	return nil
}

func participantOrInitiator(t *Parameters, m Message) error {
	if m.Sender == t.Initiator {
		return nil
	}
	return participant(t, m)
}

// ownName holds a field such as assignee to be empty or the sender.
func ownName(field, value string, m Message) error {
	if value != "" && value != m.Sender {
		return invalid("%s must be empty or the sender, %q", field, m.Sender)
	}
	return nil
}

// Machine is not safe for concurrent use.
type Machine struct {
	terms      Parameters
	mode       mode
	state      string
	resolution *commitment
}

// New opens a session.
func New(t Parameters) (*Machine, error) {
	t.PolicyVersion = cmp.Or(t.PolicyVersion, DefaultPolicy)
	distinct := slices.Compact(slices.Sorted(slices.Values(t.Participants)))
	switch {
	case len(distinct) == 0 || distinct[0] == "" || len(distinct) < len(t.Participants):
		return nil, invalid("a session needs participants, each with an id of its own")
	case modes[t.Mode] == nil:
		return nil, refuse(ModeNotSupported, "there is no mode %q; the nearest is %q", t.Mode, shape.Nearest(t.Mode, Names()))
	case (t.Mode == Task || t.Mode == Handoff) && (len(distinct) < 2 || !slices.Contains(distinct, t.Initiator)):
		return nil, invalid("%s needs at least two participants, one of them the initiator", t.Mode)
	}
	return &Machine{terms: t, mode: modes[t.Mode](), state: Open}, nil
}

// ErrNotOpen refuses a message to a session that has ended.
var ErrNotOpen = late(SessionNotOpen, "the session is no longer open")

// Apply accepts a message, or returns a *Refusal and changes nothing.
func (s *Machine) Apply(m Message) error {
	if s.state != Open || m.At.After(s.terms.Deadline) {
		return ErrNotOpen
	}
	r, from := s.ruleFor(m.Type), participant
	if r.from != nil {
		from = r.from
	}
	if err := from(&s.terms, m); err != nil {
		return err
	}
	return r.apply(&s.terms, m)
}

func (s *Machine) ruleFor(messageType string) rule {
	rules := s.mode.rules()
	rules[TypeCommitment] = on(s.commit).sentBy(authority)
	rules[TypeSignal] = rule{from: participantOrInitiator, apply: func(_ *Parameters, m Message) error { return m.Payload.into(new(signal)) }}
	rules[TypeProgress] = rule{from: participantOrInitiator, apply: func(_ *Parameters, m Message) error { return m.Payload.into(new(struct{})) }}
	if r, known := rules[messageType]; known {
		return r
	}
	return rule{apply: func(t *Parameters, _ Message) error {
		return invalid("%s has no message type %q; the nearest is %q", t.Mode, messageType, shape.Nearest(messageType, slices.Sorted(maps.Keys(rules))))
	}}
}

// Shown is an accepted message's payload as events show it. It has only the
// fields that were checked, so that no other can be mistaken for one of them.
func (s *Machine) Shown(m Message) json.RawMessage {
	schema := s.ruleFor(m.Type).schema
	return m.Payload.camelCase(func(key string) bool {
		return schema == nil || slices.Contains(binary[m.Type], key) ||
			key != "sender" && slices.ContainsFunc(shape.Fields(schema), func(f shape.Field) bool { return f.Key == key })
	})
}

type signal struct {
	SignalType           string  `json:"signal_type"`
	Confidence           float64 `json:"confidence"`
	CorrelationSessionID string  `json:"correlation_session_id"`
}

// State is Open or Resolved. It is for the session's keeper to expire or cancel it.
func (s *Machine) State() string { return s.state }

// ModeState is JSON.
func (s *Machine) ModeState() []byte { return shape.Encode(s.mode) }

// Resolution is the Commitment as JSON, or nil.
func (s *Machine) Resolution() []byte {
	if s.resolution == nil {
		return nil
	}
	return shape.Encode(s.resolution)
}
