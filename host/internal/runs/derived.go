package runs

import (
	"encoding/json"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
)

// derivedData is the data of the events that follow a message.sent event and describe the message for readers.
type derivedData struct {
	ModeName        string `json:"modeName"`
	MessageType     string `json:"messageType"`
	MessageID       string `json:"messageId"`
	SessionID       string `json:"sessionId"`
	Sender          string `json:"sender"`
	Payload         any    `json:"payload,omitzero"`
	DecodedPayload  any    `json:"decodedPayload,omitzero"`
	PayloadTypeName string `json:"payloadTypeName,omitzero"`
}

// addDerivedEvents appends up to three events for an accepted message: message.received, an event that says what the
// message means, and a progress report if the message is about a task's progress.
func (l runLog) addDerivedEvents(machine *runMachine, m *message, messageID string) {
	add := func(eventType, subjectKind, subjectID string, data derivedData) {
		event := l.nextEvent(eventType, subjectKind, subjectID, data)
		event.Source.Kind = "runtime"
		event.Source.RawType = m.Type
		l.tx.Runs().AppendEvent(event, "")
	}
	common := derivedData{
		ModeName:    machine.params.Mode,
		MessageType: m.Type,
		MessageID:   messageID,
		SessionID:   l.run.SessionID,
		Sender:      m.Sender,
	}
	payload, typeName := eventPayload(machine, m)

	received := common
	received.Payload = payload
	add("message.received", "message", messageID, received)

	meaning := common
	meaning.DecodedPayload = payload
	meaning.PayloadTypeName = typeName
	eventType, subjectKind, subjectID := classify(machine.params.Mode, m, messageID)
	add(eventType, subjectKind, subjectID, meaning)

	if progress := taskProgress(m); progress != nil {
		report := common
		report.DecodedPayload = progress
		add(abi.EventProgressReported, "message", messageID, report)
	}
}

// eventPayload returns a message's payload as events show it, and the name of the payload's schema if it has one.
func eventPayload(machine *runMachine, m *message) (payload any, typeName string) {
	if m.opaque != nil {
		return m.opaque, ""
	}
	fields := machine.EventPayload(m.Message)
	switch m.Type {
	case "Contribute":
		return envelope{Encoding: "json", JSON: fields}, ""
	case modes.TypeCommitment, modes.TypeSignal, modes.TypeProgress:
		return fields, "macp.v1." + m.Type + "Payload"
	}
	schemaPackage := strings.Replace(machine.params.Mode, "macp.mode.", "macp.modes.", 1)
	return fields, schemaPackage + "." + m.Type + "Payload"
}

// proposalIDKeys names, for each mode that has one, the payload field that identifies a proposal.
var proposalIDKeys = map[string]string{
	modes.Decision: "proposal_id",
	modes.Proposal: "proposal_id",
	modes.Quorum:   "request_id",
}

// classify returns the type and the subject of the event that says what a message means.
func classify(mode string, m *message, messageID string) (eventType, subjectKind, subjectID string) {
	proposalID := messageID
	if key, ok := proposalIDKeys[mode]; ok {
		proposalID = m.Payload.Text(key)
	}
	switch m.Type {
	case "Proposal", "CounterProposal", "ApprovalRequest", "TaskRequest", "HandoffOffer":
		return abi.EventProposalCreated, "proposal", proposalID
	case modes.TypeCommitment:
		return abi.EventDecisionFinalized, "decision", m.Payload.Text("commitment_id")
	case modes.TypeSignal:
		return abi.EventSignalEmitted, "signal", messageID
	case modes.TypeProgress:
		return abi.EventProgressReported, "message", messageID
	}
	return abi.EventProposalUpdated, "proposal", proposalID
}

// taskProgress returns the progress that a task's message implies, or nil for any other message.
func taskProgress(m *message) object {
	switch m.Type {
	case "TaskUpdate":
		var progress float64
		_ = json.Unmarshal(m.Payload.Field("progress"), &progress) // an absent field counts as 0
		return object{"percentage": progress, "message": m.Payload.Text("status")}
	case "TaskComplete":
		return object{"percentage": 100, "message": "completed"}
	case "TaskFail":
		return object{"message": m.Payload.Text("reason")}
	}
	return nil
}
