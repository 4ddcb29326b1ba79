package testcli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
)

// Run is one in which the test speaks for others, with the operator's token.
type Run struct {
	*Process
	ID   string
	seen int64
}

// StartRun starts one with no kickoff. The first participant is the initiator.
func (s *Process) StartRun(mode string, inputs any, participants ...string) *Run {
	s.Helper()
	var seats []any
	for _, id := range participants {
		seats = append(seats, map[string]any{"id": id})
	}
	session := map[string]any{
		"modeName": mode, "modeVersion": "1", "configurationVersion": "1", "ttlMs": 600_000, "participants": seats, "context": inputs,
	}
	reply := s.post("/runs", map[string]any{"mode": "live", "runtime": map[string]any{"kind": "test"}, "session": session})
	return &Run{Process: s, ID: Decode[struct{ RunID string }](s, reply).RunID}
}

func (s *Process) post(path string, body any) string {
	s.Helper()
	text, err := json.Marshal(body)
	require.NoError(s, err)
	status, reply := Request(s.Context(), http.DefaultClient, http.MethodPost, s.URL()+path, s.Token(), "", string(text))
	require.Equal(s, http.StatusCreated, status, reply)
	return reply
}

// Say wants the session to accept a message.
func (r *Run) Say(from, messageType string, payload any) {
	r.Helper()
	r.post("/runs/"+r.ID+"/messages", map[string]any{"from": from, "messageType": messageType, "payload": payload})
}

// Cancel ends the run.
func (r *Run) Cancel() {
	r.Helper()
	r.post("/runs/"+r.ID+"/cancel", struct{}{})
}

// Next waits for a participant's next message, and returns its payload with the field messageType added.
// If the participant has left the run instead, that field is worker.failed.
func (r *Run) Next(participant string) map[string]any {
	r.Helper()
	for {
		url := fmt.Sprintf("%s/runs/%s/events?limit=1&waitMs=60000&afterSeq=%d", r.URL(), r.ID, r.seen)
		status, reply := Request(r.Context(), http.DefaultClient, http.MethodGet, url, r.Token(), "", "")
		require.Equal(r, http.StatusOK, status, reply)
		events := Decode[[]abi.RunEvent](r, reply)
		require.NotEmpty(r, events, "%s has said no more", participant)
		event := events[0]
		r.seen = event.Seq
		if !slices.Contains([]string{"message.received", abi.EventWorkerFailed}, event.Type) {
			continue
		}
		said := Decode[struct {
			Sender, ParticipantID, MessageType string
			Payload                            map[string]any
		}](r, string(event.Data))
		if said.ParticipantID == participant {
			return map[string]any{"messageType": event.Type}
		} else if said.Sender == participant {
			said.Payload["messageType"] = said.MessageType
			return said.Payload
		}
	}
}
