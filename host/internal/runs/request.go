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

// MaxBodyBytes is the size limit of a request or a message.
const MaxBodyBytes = 1 << 20

// Request asks for a run.
type Request struct {
	Mode      string         `json:"mode" check:"required,enum=live|sandbox"`
	Runtime   RuntimeLabel   `json:"runtime" check:"required"`
	Session   SessionRequest `json:"session" check:"required"`
	Kickoff   []Kickoff      `json:"kickoff,omitzero" check:"items=100"`
	Execution Execution      `json:"execution,omitzero"`
}

// RuntimeLabel labels a run. It has no effect on how the run is executed.
type RuntimeLabel struct {
	Kind    string `json:"kind" check:"required,name"`
	Version string `json:"version,omitzero" check:"max=256"`
}

// Versions holds the parameters that are fixed at a session's start, other than its participants.
type Versions struct {
	ModeName             string `json:"modeName" check:"required,name"`
	ModeVersion          string `json:"modeVersion" check:"required,name"`
	ConfigurationVersion string `json:"configurationVersion" check:"required,name"`
	PolicyVersion        string `json:"policyVersion,omitzero" check:"max=256"`
	TTLMs                int64  `json:"ttlMs" check:"required,min=1,max=86400000"`
	Initiator            string `json:"initiatorParticipantId,omitzero" check:"name"`
}

// SessionRequest describes the session that a request asks for.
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

// Participant describes one participant of the requested session.
type Participant struct {
	ID                string          `json:"id" check:"required,name"`
	Role              string          `json:"role,omitzero" check:"max=256"`
	TransportIdentity string          `json:"transportIdentity,omitzero" check:"max=1024"`
	Metadata          json.RawMessage `json:"metadata,omitzero"`
}

// Kickoff is a message that the host sends on a participant's behalf when the run starts.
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
	return abi.RunMessage{
		From:            k.From,
		To:              k.To,
		MessageType:     k.MessageType,
		Payload:         k.Payload,
		PayloadEnvelope: k.PayloadEnvelope,
		Metadata:        k.Metadata,
	}
}

// Execution holds the settings of the run itself, as opposed to those of its session.
type Execution struct {
	IdempotencyKey string   `json:"idempotencyKey,omitzero" check:"name"`
	Tags           []string `json:"tags,omitzero" check:"items=64,name"`
	Requester      struct {
		ActorID   string `json:"actorId,omitzero" check:"name"`
		ActorType string `json:"actorType,omitzero" check:"enum=user|service|system"`
	} `json:"requester,omitzero"`
}

// ReadRequest parses and validates a request, and fills in its initiator. It drops unknown fields.
func ReadRequest(text []byte) (*Request, error) {
	if len(text) > MaxBodyBytes {
		return nil, Errorf(PayloadTooLarge, "the request has %d bytes; the limit is %d", len(text), MaxBodyBytes)
	}
	r := new(Request)
	if err := shape.DecodeKnown(text, r); err != nil {
		return nil, Errorf(ValidationError, "%v", err)
	}
	if err := r.check(); err != nil {
		return nil, Errorf(ValidationError, "%v", err)
	}
	r.Session.Initiator = cmp.Or(r.Session.Initiator, r.defaultInitiator())
	return r, nil
}

// check enforces the rules that the fields' tags cannot express.
func (r *Request) check() error {
	ids := r.participantIDs()
	if len(ids) == 0 {
		return errors.New("session.participants must not be empty")
	}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			return fmt.Errorf("session.participants has %q twice", id)
		}
	}
	for i, kickoff := range r.Kickoff {
		if len(kickoff.To) == 0 || kickoff.MessageType == "" {
			return fmt.Errorf("kickoff[%d] needs a messageType, and someone in to", i)
		}
	}
	if err := checkObject("session.context", r.Session.Context); err != nil {
		return err
	}
	return checkObject("session.metadata", r.Session.Metadata)
}

// defaultInitiator returns the sender of the first kickoff, or else the requester, or else the first participant.
func (r *Request) defaultInitiator() string {
	if len(r.Kickoff) > 0 {
		return r.Kickoff[0].From
	}
	return cmp.Or(r.Execution.Requester.ActorID, r.Session.Participants[0].ID)
}

// roleOf returns a participant's role, or "" if it has none.
func (r *Request) roleOf(participantID string) string {
	for _, p := range r.Session.Participants {
		if p.ID == participantID {
			return p.Role
		}
	}
	return ""
}

func (r *Request) participantIDs() []string {
	ids := make([]string, len(r.Session.Participants))
	for i, p := range r.Session.Participants {
		ids[i] = p.ID
	}
	return ids
}

// SeatIDs returns the ids that can have a seat: the participants, and the initiator if it is not a participant.
func (r *Request) SeatIDs() []string {
	ids := r.participantIDs()
	if !slices.Contains(ids, r.Session.Initiator) {
		ids = append(ids, r.Session.Initiator)
	}
	return ids
}

func (r *Request) parameters(rules modes.Rules, deadline time.Time) modes.Parameters {
	session := &r.Session
	return modes.Parameters{
		Mode:                 session.ModeName,
		Initiator:            session.Initiator,
		Participants:         r.participantIDs(),
		ModeVersion:          session.ModeVersion,
		ConfigurationVersion: session.ConfigurationVersion,
		PolicyVersion:        cmp.Or(session.PolicyVersion, modes.DefaultPolicy),
		Rules:                rules,
		Deadline:             deadline,
	}
}

// source returns where the request comes from, according to the session's metadata.
func (r *Request) source() (kind, ref string) {
	var metadata struct{ Source, SourceRef string }
	_ = json.Unmarshal(r.Session.Metadata, &metadata) // a value that is not a string is ignored
	return metadata.Source, metadata.SourceRef
}
