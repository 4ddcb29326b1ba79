package macptest

import (
	"cmp"
	"encoding/json"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Run is a fake run. It does not enforce a session's rules.
type Run struct {
	h         *Host
	bootstrap macp.Bootstrap
	events    []macp.RunEvent
	// position counts the events that the plugin has handled.
	position int
}

// Seat starts a run whose participants are the plugin and the others. The inputs are encoded with encoding/json.
func (h *Host) Seat(inputs any, others ...string) *Run {
	h.t.Helper()
	r := &Run{h: h}
	context, err := json.Marshal(inputs)
	h.must(err)
	r.bootstrap.Run.RunID = macp.NewID()
	r.bootstrap.Participant.ParticipantID = h.options.AgentID
	r.bootstrap.Session = macp.BootstrapSession{Context: context, Participants: append([]string{h.options.AgentID}, others...)}
	h.runs[r.bootstrap.Run.RunID] = r
	return r
}

// Say adds a participant's message to the run, and calls the plugin's OnRun handler. The payload's keys must be in
// camelCase. Say returns the messages that the plugin sent to the run.
func (r *Run) Say(sender, messageType string, payload any) ([]macp.Said, Result) {
	h := r.h
	h.t.Helper()
	encoded, err := json.Marshal(payload)
	h.must(err)
	r.add(sender, messageType, encoded)
	h.conversation = macp.Conversation{RunID: r.bootstrap.Run.RunID}
	h.turn = turn{id: macp.NewID()}
	var out outcome
	input := map[string]any{"bootstrap": r.bootstrap, "events": r.events[r.position:], "status": macp.RunRunning}
	err = h.call("on_run_events", input, &out)
	result := h.settle(out, err)
	if result.Err == nil && result.RetryAfter == nil {
		r.position = len(r.events)
	}
	var said []macp.Said
	for _, in := range inputsOf[macp.RunSendInput](h, result, "run_send") {
		said = append(said, r.add(cmp.Or(in.From, h.options.AgentID), in.MessageType, in.Payload))
	}
	return said, result
}

func (r *Run) add(sender, messageType string, payload json.RawMessage) macp.Said {
	said := macp.Said{Sender: sender, MessageType: messageType, MessageID: macp.NewID(), Payload: payload}
	said.ProposalID = parse[struct{ ProposalID string }](r.h, payload).ProposalID
	var shown any = payload
	if messageType == "Contribute" {
		shown = map[string]any{"encoding": "json", "json": payload}
	}
	data, err := json.Marshal(map[string]any{"sender": sender, "messageType": messageType, "messageId": said.MessageID, "payload": shown})
	r.h.must(err)
	r.events = append(r.events, macp.RunEvent{
		RunID:  r.bootstrap.Run.RunID,
		Seq:    int64(len(r.events) + 1),
		Type:   "message.received",
		Source: macp.EventSource{RawType: messageType},
		Data:   data,
	})
	return said
}

func (r *Run) page(in macp.RunEventsInput) macp.RunEventsResult {
	rest := r.events[min(int(in.AfterSeq), len(r.events)):]
	n := min(cmp.Or(in.Limit, 200), len(rest))
	return macp.RunEventsResult{Events: rest[:n], More: n < len(rest)}
}
