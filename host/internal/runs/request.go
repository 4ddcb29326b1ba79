package runs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// MaxBodyBytes bounds a request or a message.
const MaxBodyBytes = 1 << 20

// Request asks for a run.
type Request struct {
	Mode      string         `json:"mode" check:"required,enum=live|sandbox"`
	Runtime   Runtime        `json:"runtime" check:"required"`
	Session   SessionRequest `json:"session" check:"required"`
	Kickoff   []Kickoff      `json:"kickoff,omitzero" check:"items=100"`
	Execution Execution      `json:"execution,omitzero"`
}

// Runtime is only a label.
type Runtime struct {
	Kind    string `json:"kind" check:"required,name"`
	Version string `json:"version,omitzero" check:"max=256"`
}

// Versions is what a session binds, other than its participants.
type Versions struct {
	ModeName             string `json:"modeName" check:"required,name"`
	ModeVersion          string `json:"modeVersion" check:"required,name"`
	ConfigurationVersion string `json:"configurationVersion" check:"required,name"`
	PolicyVersion        string `json:"policyVersion,omitzero" check:"max=256"`
	TTLMs                int64  `json:"ttlMs" check:"required,min=1,max=86400000"`
	Initiator            string `json:"initiatorParticipantId,omitzero" check:"name"`
}

// SessionRequest is the session that a request asks for.
type SessionRequest struct {
	Versions
	Participants []Participant `json:"participants" check:"required,items=1000"`
	Roots        []struct {
		URI  string `json:"uri" check:"required"`
		Name string `json:"name,omitzero"`
	} `json:"roots,omitzero"`
	Context         json.RawMessage `json:"context,omitzero"`
	ContextEnvelope json.RawMessage `json:"contextEnvelope,omitzero"`
	Metadata        json.RawMessage `json:"metadata,omitzero"`
}

// Participant is a seat that a request asks for.
type Participant struct {
	ID                string          `json:"id" check:"required,name"`
	Role              string          `json:"role,omitzero" check:"max=256"`
	TransportIdentity string          `json:"transportIdentity,omitzero" check:"max=1024"`
	Metadata          json.RawMessage `json:"metadata,omitzero"`
}

// Kickoff is a message that the host sends at the start.
type Kickoff struct {
	From            string          `json:"from" check:"required,name"`
	To              []string        `json:"to" check:"required,items=1000,name"`
	Kind            string          `json:"kind" check:"required,enum=request|broadcast|proposal|context"`
	MessageType     string          `json:"messageType" check:"name"`
	Payload         json.RawMessage `json:"payload,omitzero"`
	PayloadEnvelope json.RawMessage `json:"payloadEnvelope,omitzero"`
	Metadata        json.RawMessage `json:"metadata,omitzero"`
}

func (k *Kickoff) message() abi.RunMessage {
	return abi.RunMessage{From: k.From, To: k.To, MessageType: k.MessageType, Payload: k.Payload, PayloadEnvelope: k.PayloadEnvelope, Metadata: k.Metadata}
}

// Execution is about the run, and not its session.
type Execution struct {
	IdempotencyKey string   `json:"idempotencyKey,omitzero" check:"name"`
	Tags           []string `json:"tags,omitzero" check:"items=64,name"`
	Requester      struct {
		ActorID   string `json:"actorId,omitzero" check:"name"`
		ActorType string `json:"actorType,omitzero" check:"enum=user|service|system"`
	} `json:"requester,omitzero"`
}

// ReadRequest reads and checks a request, and names its initiator. Unknown fields are dropped.
func ReadRequest(text []byte) (*Request, error) {
	r := new(Request)
	if len(text) > MaxBodyBytes {
		return nil, Errorf(PayloadTooLarge, "the request has %d bytes; the limit is %d", len(text), MaxBodyBytes)
	}
	err := shape.DecodeKnown(text, r)
	if err == nil {
		err = r.settle()
	}
	if err != nil {
		return nil, Errorf(ValidationError, "%v", err)
	}
	return r, nil
}

func (r *Request) settle() error {
	s, ids := &r.Session, r.participantIDs()
	if len(ids) == 0 {
		return errors.New("session.participants must not be empty")
	}
	for i, id := range ids {
		if slices.Index(ids, id) < i {
			return fmt.Errorf("session.participants has %q twice", id)
		}
	}
	for i, k := range r.Kickoff {
		if len(k.To) == 0 || k.MessageType == "" {
			return fmt.Errorf("kickoff[%d] needs a messageType, and someone in to", i)
		}
		s.Initiator = cmp.Or(s.Initiator, k.From)
	}
	s.Initiator = cmp.Or(s.Initiator, r.Execution.Requester.ActorID, ids[0])
	return cmp.Or(mustBeObject("session.context", s.Context), mustBeObject("session.metadata", s.Metadata))
}

func absent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

func mustBeObject(field string, value json.RawMessage) error {
	if !absent(value) && value[0] != '{' {
		return fmt.Errorf("%s must be an object", field)
	}
	return nil
}

func orEmpty(value json.RawMessage) json.RawMessage {
	if absent(value) {
		return []byte("{}")
	}
	return value
}

func (r *Request) participantIDs() []string {
	ids := make([]string, len(r.Session.Participants))
	for i, p := range r.Session.Participants {
		ids[i] = p.ID
	}
	return ids
}

// Named lists the participants, and the initiator if it is not one of them.
func (r *Request) Named() []string {
	ids := r.participantIDs()
	if !slices.Contains(ids, r.Session.Initiator) {
		ids = append(ids, r.Session.Initiator)
	}
	return ids
}

func (r *Request) terms(rules modes.Rules, deadline time.Time) modes.Parameters {
	s := &r.Session
	return modes.Parameters{
		Mode: s.ModeName, Initiator: s.Initiator, Participants: r.participantIDs(), Rules: rules, Deadline: deadline,
		ModeVersion: s.ModeVersion, ConfigurationVersion: s.ConfigurationVersion, PolicyVersion: cmp.Or(s.PolicyVersion, modes.DefaultPolicy),
	}
}

// source is what the session's metadata says of where the request comes from.
func (r *Request) source() (kind, ref string) {
	var named struct{ Source, SourceRef string }
	_ = json.Unmarshal(r.Session.Metadata, &named) // what is not a string names nothing
	return named.Source, named.SourceRef
}
