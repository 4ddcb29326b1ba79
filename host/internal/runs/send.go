package runs

import (
	"cmp"
	"encoding/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// These limit what a participant may send in one run, apart from a Commitment.
// They apply to each participant separately, so that none can use up another's share.
const (
	maxMessages  = 10_000
	maxSentBytes = 16 << 20
)

// sentData is the data of the event message.sent. A replay needs no other event.
type sentData struct {
	SessionID   string          `json:"sessionId"`
	Sender      string          `json:"sender"`
	To          []string        `json:"to"`
	MessageType string          `json:"messageType"`
	Ack         abi.RunAck      `json:"ack"`
	Envelope    json.RawMessage `json:"payloadDescriptor"`
	Metadata    json.RawMessage `json:"metadata,omitzero"`
	// KickoffKind is empty unless the message is a kickoff.
	KickoffKind string `json:"kind,omitzero"`
}

// Send applies a message to a run and logs it. The entry point must have checked that its caller may send as m.From.
func Send(t *bus.Tx, runID string, m abi.RunMessage) (abi.RunSendResult, error) {
	var none abi.RunSendResult
	run, err := Find(t, runID)
	if err != nil {
		return none, err
	}
	if err := checkMessage(&m); err != nil {
		return none, Errorf(ValidationError, "%v", err)
	}
	earlier, err := earlierAck(t, run, &m)
	if err != nil {
		return none, err
	}
	if earlier != nil {
		return abi.RunSendResult{MessageID: m.MessageID, Ack: *earlier}, nil
	}
	if run.Ended() {
		return none, fromRefusal(modes.ErrNotOpen)
	}

	machine, err := takeMachine(t, run)
	if err != nil {
		return none, err
	}
	defer cache.put(run, machine)
	used := machine.sent[m.From]
	if m.MessageType != modes.TypeCommitment && (used.messages >= maxMessages || used.bytes >= maxSentBytes) {
		return none, Errorf(PayloadTooLarge, "%q has sent all that a participant may in one run: %d messages or %d MB",
			m.From, maxMessages, maxSentBytes>>20)
	}
	log := openLog(t, run)
	ack, err := log.accept(machine, m, "")
	if err != nil {
		return none, fromRefusal(err)
	}
	return abi.RunSendResult{MessageID: ack.MessageID, Ack: ack}, log.save()
}

// earlierAck returns the acknowledgement of an accepted message with the same id, or nil if there is no such message.
func earlierAck(t *bus.Tx, run *store.Run, m *abi.RunMessage) (*abi.RunAck, error) {
	if m.MessageID == "" {
		return nil, nil
	}
	event, err := t.Runs().Message(run.ID, m.MessageID)
	if err != nil || event == nil {
		return nil, err
	}
	var sent sentData
	if err := json.Unmarshal(event.Data, &sent); err != nil {
		return nil, err
	}
	if sent.Sender != m.From {
		// Treating another sender's message as a duplicate would silently lose it.
		return nil, Errorf(modes.InvalidEnvelope, "messageId %q is that of a message from %q; use a UUID", m.MessageID, sent.Sender)
	}
	sent.Ack.Duplicate = true
	if run.Ended() {
		outcome, err := readDocument[abi.RunSession](t, run.ID, docOutcome)
		if err != nil {
			return nil, err
		}
		sent.Ack.SessionState = wireState(outcome.State)
	}
	return &sent.Ack, nil
}

// accept applies a message to the machine and appends the message's events. A Commitment ends the run.
func (l runLog) accept(machine *runMachine, posted abi.RunMessage, kickoffKind string) (abi.RunAck, error) {
	envelope := envelopeOf(posted)
	m := parseMessage(posted.From, posted.MessageType, envelope, l.now, kickoffKind != "")
	if err := machine.Apply(m.Message); err != nil {
		return abi.RunAck{}, err
	}
	messageID := cmp.Or(posted.MessageID, bus.NewID())
	ack := abi.RunAck{
		OK:               true,
		MessageID:        messageID,
		SessionID:        l.run.SessionID,
		AcceptedAtUnixMs: l.now.UnixMilli(),
		SessionState:     wireState(machine.State()),
	}
	event := l.nextEvent(eventMessageSent, "message", messageID, sentData{
		SessionID:   l.run.SessionID,
		Sender:      m.Sender,
		To:          posted.To,
		MessageType: m.Type,
		Ack:         ack,
		Envelope:    envelope,
		Metadata:    posted.Metadata,
		KickoffKind: kickoffKind,
	})
	l.tx.Runs().AppendEvent(event, messageID)
	l.run.Revision = event.ID
	machine.count(m.Sender, event)

	l.addDerivedEvents(machine, &m, messageID)
	if machine.State() == modes.Resolved {
		l.end(abi.RunCompleted, "", machine.view())
	}
	return ack, nil
}
