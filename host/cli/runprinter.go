package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// story tells a run to a person.
type story struct {
	in     *invocation
	client *httpapi.Client
	path   string
	out    io.Writer

	// told is the seq of the last event.
	told  int64
	began time.Time
	// width is that of the longest participant's id.
	width int
	// status and why are set by the run's last event.
	status, why string
}

func (s *story) get(route string, result any) error {
	return s.client.Do(s.in.ctx, http.MethodGet, s.path+route, nil, result)
}

func (s *story) cancel(reason string) error {
	err := s.client.Do(context.WithoutCancel(s.in.ctx), http.MethodPost, s.path+"/cancel", shape.Encode(map[string]string{"reason": reason}), nil)
	if runs.ProblemOf(err).ErrorCode == runs.InvalidStateTransition {
		return nil // it has ended by itself
	}
	return err
}

// tell prints the events. If it follows, it waits for the end, and cancels a run that nobody is left to end.
func (s *story) tell(follow bool) (err error) {
	waitMs := 0
	if follow {
		waitMs = 30_000
	}
	for more := true; more && s.status == "" && err == nil; {
		var events []abi.RunEvent
		err = s.get(fmt.Sprintf("/events?afterSeq=%d&waitMs=%d", s.told, waitMs), &events)
		for i := 0; i < len(events) && err == nil; i++ {
			var stranded bool
			if stranded, err = s.print(events[i]); stranded && follow {
				err = s.cancel("nobody is left who may send the Commitment")
			}
			s.told = events[i].Seq
		}
		more = follow || len(events) > 0
	}
	return err
}

func (s *story) print(e abi.RunEvent) (stranded bool, err error) {
	var data struct {
		runs.WorkerFailure
		ModeName, Sender, MessageType, Status, Error, Reason string
		Participants                                         []string
		Payload                                              map[string]any
	}
	_ = json.Unmarshal(e.Data, &data) // the host wrote it
	at, _ := time.Parse(time.RFC3339, e.Ts)
	line := func(who, what, detail string) {
		fmt.Fprintln(s.out, strings.TrimRight(fmt.Sprintf("%7.2fs  %-*s  %-11s %s", at.Sub(s.began).Seconds(), s.width, plain.Line(who), what, detail), " "))
	}
	switch e.Type {
	case "run.created":
		s.began = at
		fmt.Fprintf(s.out, "Run %s, in %s\n", e.RunID, plain.Line(data.ModeName))
	case "session.bound":
		for _, id := range data.Participants {
			s.width = min(max(s.width, len(id)), 32)
		}
	case "message.received":
		line(data.Sender, data.MessageType, gist(data.Payload))
	case abi.EventWorkerFailed:
		var workers []runs.Worker
		err = s.get("/workers", &workers)
		if i := slices.IndexFunc(workers, func(w runs.Worker) bool { return w.ParticipantID == data.ParticipantID }); i >= 0 {
			line(data.ParticipantID, "failed", strings.ReplaceAll(plain.Text(workers[i].Error), "\n", "\n          | "))
		}
	case "run.completed", "run.failed", "run.cancelled":
		s.status, s.why = data.Status, cmp.Or(data.Error, data.Reason)
	}
	return data.Stranded, err
}

// gist is what a payload decides, and then why.
func gist(payload map[string]any) string {
	if inner, ok := payload["json"].(map[string]any); ok {
		payload = inner
	}
	pick := func(keys ...string) (parts []string) {
		for _, key := range keys {
			if value, has := payload[key]; has && value != "" {
				parts = append(parts, fmt.Sprint(value))
			}
		}
		return parts
	}
	what := pick("option", "title", "action", "recommendation", "vote", "signalType", "severity", "confidence", "targetParticipant", "status", "progress", "value")
	why := pick("reason", "rationale", "summary", "instructions", "message", "text")
	return plain.Short(strings.Trim(strings.Join(what, " ")+": "+strings.Join(why, "; "), ": "), 400)
}

// conclude says how the run stands, and with --json prints its state.
func (s *story) conclude() error {
	var text json.RawMessage
	var state abi.RunStateResult
	var resolution struct{ Action string }
	if err := s.get("/state", &text); err != nil {
		return err
	} else if err := json.Unmarshal(text, &state); err != nil {
		return err
	}
	_ = json.Unmarshal(state.Session.Resolution, &resolution) // there may be none
	fmt.Fprintln(s.out, strings.TrimSuffix(state.Run.Status+": "+plain.Line(cmp.Or(resolution.Action, s.why)), ": "))
	s.in.show(text, func() {})
	return nil
}
