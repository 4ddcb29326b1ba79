package runs

import (
	"cmp"
	"encoding/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// What one participant may send in one run, beside a Commitment. It is for each, so that none can use up another's.
const (
	maxMessages  = 10_000
	maxSentBytes = 16 << 20
)

// Sent is the data of the event message.sent, which is all that a replay needs.
type Sent struct {
	SessionID   string          `json:"sessionId"`
	Sender      string          `json:"sender"`
	To          []string        `json:"to"`
	MessageType string          `json:"messageType"`
	Ack         abi.RunAck      `json:"ack"`
	Descriptor  json.RawMessage `json:"payloadDescriptor"`
	Metadata    json.RawMessage `json:"metadata,omitzero"`
	// Kind is set for a kickoff.
	Kind string `json:"kind,omitzero"`
}

// Said is the data of the event that a message leads to.
type Said struct {
	ModeName        string `json:"modeName"`
	MessageType     string `json:"messageType"`
	MessageID       string `json:"messageId"`
	SessionID       string `json:"sessionId"`
	Sender          string `json:"sender"`
	Payload         any    `json:"payload,omitzero"`
	DecodedPayload  any    `json:"decodedPayload,omitzero"`
	PayloadTypeName string `json:"payloadTypeName,omitzero"`
}

// Send offers a message to a run. The door has made sure that the caller may act as its sender.
func Send(t *bus.Tx, runID string, m abi.RunMessage) (result abi.RunSendResult, err error) {
	run, err := Find(t, runID)
	if err != nil {
		return result, err
	}
	if err := checkPosted(&m); err != nil {
		return result, Errorf(ValidationError, "%v", err)
	}
	if ack, err := earlierAck(t, run, &m); ack != nil || err != nil {
		return abi.RunSendResult{MessageID: m.MessageID, Ack: *cmp.Or(ack, &result.Ack)}, err
	}
	if run.Ended() {
		return result, refused(modes.ErrNotOpen)
	}
	s, err := takeSession(t, run)
	if err != nil {
		return result, err
	}
	defer keepSession(run, s)
	if used := s.sent[m.From]; m.MessageType != modes.TypeCommitment && (used.messages >= maxMessages || used.bytes >= maxSentBytes) {
		return result, Errorf(PayloadTooLarge, "%q has sent all that a participant may in one run: %d messages or %d MB", m.From, maxMessages, maxSentBytes>>20)
	}
	j := open(t, run)
	if result.Ack, err = j.accept(s, m, ""); err != nil {
		return result, refused(err)
	}
	result.MessageID = result.Ack.MessageID
	return result, j.save()
}

func earlierAck(t *bus.Tx, run *store.Run, m *abi.RunMessage) (*abi.RunAck, error) {
	if m.MessageID == "" {
		return nil, nil
	}
	e, err := t.Runs().Message(run.ID, m.MessageID)
	if e == nil {
		return nil, err
	}
	var sent Sent
	if err := json.Unmarshal(e.Data, &sent); err != nil {
		return nil, err
	}
	if sent.Sender != m.From { // to call it a repeat would lose it in silence
		return nil, Errorf(modes.InvalidEnvelope, "messageId %q is that of a message from %q; use a UUID", m.MessageID, sent.Sender)
	}
	if sent.Ack.Duplicate = true; run.Ended() {
		outcome, err := document[abi.RunSession](t, run.ID, docOutcome)
		sent.Ack.SessionState = wireState(outcome.State)
		return &sent.Ack, err
	}
	return &sent.Ack, nil
}

// accept applies a message and appends its events. A Commitment ends the run. Kind is set for a kickoff.
func (j journal) accept(s *session, posted abi.RunMessage, kind string) (abi.RunAck, error) {
	descriptor := descriptorOf(posted)
	m := readMessage(posted.From, posted.MessageType, descriptor, j.now, kind != "")
	if err := s.Apply(m.Message); err != nil {
		return abi.RunAck{}, err
	}
	id := cmp.Or(posted.MessageID, bus.NewID())
	ack := abi.RunAck{OK: true, MessageID: id, SessionID: j.SessionID, AcceptedAtUnixMs: j.now.UnixMilli(), SessionState: wireState(s.State())}
	sent := j.event(eventMessageSent, "message", id, Sent{
		SessionID: j.SessionID, Sender: m.Sender, To: posted.To, MessageType: m.Type, Ack: ack, Descriptor: descriptor, Metadata: posted.Metadata, Kind: kind,
	})
	j.t.Runs().AppendEvent(sent, id)
	j.Revision = sent.ID
	s.count(m.Sender, sent)

	j.addDerived(s, &m, Said{ModeName: s.terms.Mode, MessageType: m.Type, MessageID: id, SessionID: j.SessionID, Sender: m.Sender})
	if s.State() == modes.Resolved {
		j.end(abi.RunCompleted, "", s.view())
	}
	return ack, nil
}

var subjectKeys = map[string]string{modes.Decision: "proposal_id", modes.Proposal: "proposal_id", modes.Quorum: "request_id"}

func (j journal) addDerived(s *session, m *message, said Said) {
	add := func(eventType, kind, id string) {
		e := j.event(eventType, kind, id, said)
		e.Source.Kind, e.Source.RawType = "runtime", m.Type
		j.t.Runs().AppendEvent(e, "")
	}
	payload, typeName := m.decoded(s)
	said.Payload = payload
	add("message.received", "message", said.MessageID)

	said.Payload, said.DecodedPayload, said.PayloadTypeName = nil, payload, typeName
	subject := said.MessageID
	if key, has := subjectKeys[said.ModeName]; has {
		subject = m.Payload.Text(key)
	}
	switch m.Type {
	case "Proposal", "CounterProposal", "ApprovalRequest", "TaskRequest", "HandoffOffer":
		add(abi.EventProposalCreated, "proposal", subject)
	case modes.TypeCommitment:
		add(abi.EventDecisionFinalized, "decision", m.Payload.Text("commitment_id"))
	case modes.TypeSignal:
		add(abi.EventSignalEmitted, "signal", said.MessageID)
	case modes.TypeProgress:
		add(abi.EventProgressReported, "message", said.MessageID)
	default:
		add(abi.EventProposalUpdated, "proposal", subject)
	}

	switch said.PayloadTypeName = ""; m.Type {
	case "TaskUpdate":
		var progress float64
		_ = json.Unmarshal(m.Payload.Field("progress"), &progress) // absent is 0
		said.DecodedPayload = object{"percentage": progress, "message": m.Payload.Text("status")}
	case "TaskComplete":
		said.DecodedPayload = object{"percentage": 100, "message": "completed"}
	case "TaskFail":
		said.DecodedPayload = object{"message": m.Payload.Text("reason")}
	default:
		return
	}
	add(abi.EventProgressReported, "message", said.MessageID)
}
