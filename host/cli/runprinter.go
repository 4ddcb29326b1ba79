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

// runPrinter prints a run for a person to read.
type runPrinter struct {
	in     *invocation
	client *httpapi.Client
	path   string
	out    io.Writer

	// lastSeq is the seq of the last event printed.
	lastSeq int64
	began   time.Time
	// width is the length of the longest participant's id.
	width int
	// status and reason are set by the run's last event.
	status, reason string
}

func (p *runPrinter) get(route string, result any) error {
	return p.client.Do(p.in.ctx, http.MethodGet, p.path+route, nil, result)
}

func (p *runPrinter) cancel(reason string) error {
	body := shape.Encode(map[string]string{"reason": reason})
	err := p.client.Do(context.WithoutCancel(p.in.ctx), http.MethodPost, p.path+"/cancel", body, nil)
	if runs.ProblemOf(err).ErrorCode == runs.InvalidStateTransition {
		return nil // it has ended by itself
	}
	return err
}

// printEvents prints the run's events. With follow, it waits for the end, and cancels a run in which nobody can commit.
func (p *runPrinter) printEvents(follow bool) error {
	waitMs := 0
	if follow {
		waitMs = 30_000
	}
	for p.status == "" {
		var events []abi.RunEvent
		if err := p.get(fmt.Sprintf("/events?afterSeq=%d&waitMs=%d", p.lastSeq, waitMs), &events); err != nil {
			return err
		}
		if len(events) == 0 && !follow {
			break
		}
		for _, e := range events {
			stranded, err := p.print(e)
			p.lastSeq = e.Seq
			if stranded && follow {
				err = p.cancel("nobody is left who may send the Commitment")
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *runPrinter) print(e abi.RunEvent) (stranded bool, err error) {
	var data struct {
		runs.WorkerFailure
		ModeName, Sender, MessageType, Status, Error, Reason string
		Participants                                         []string
		Payload                                              map[string]any
	}
	_ = json.Unmarshal(e.Data, &data) // the host wrote it
	at, _ := time.Parse(time.RFC3339, e.Ts)
	line := func(who, what, detail string) {
		text := fmt.Sprintf("%7.2fs  %-*s  %-11s %s", at.Sub(p.began).Seconds(), p.width, plain.Line(who), what, detail)
		fmt.Fprintln(p.out, strings.TrimRight(text, " "))
	}
	switch e.Type {
	case "run.created":
		p.began = at
		fmt.Fprintf(p.out, "Run %s, in %s\n", e.RunID, plain.Line(data.ModeName))
	case "session.bound":
		for _, id := range data.Participants {
			p.width = min(max(p.width, len(id)), 32)
		}
	case "message.received":
		line(data.Sender, data.MessageType, summarizePayload(data.Payload))
	case abi.EventWorkerFailed:
		var workers []runs.Worker
		err = p.get("/workers", &workers)
		if i := slices.IndexFunc(workers, func(w runs.Worker) bool { return w.ParticipantID == data.ParticipantID }); i >= 0 {
			line(data.ParticipantID, "failed", strings.ReplaceAll(plain.Text(workers[i].Error), "\n", "\n          | "))
		}
	case "run.completed", "run.failed", "run.cancelled":
		p.status = data.Status
		p.reason = cmp.Or(data.Error, data.Reason)
	}
	return data.Stranded, err
}

// summarizePayload returns what a payload decides, and then why.
func summarizePayload(payload map[string]any) string {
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
	what := pick("option", "title", "action", "recommendation", "vote", "signalType",
		"severity", "confidence", "targetParticipant", "status", "progress", "value")
	why := pick("reason", "rationale", "summary", "instructions", "message", "text")
	return plain.Short(strings.Trim(strings.Join(what, " ")+": "+strings.Join(why, "; "), ": "), 400)
}

// printStatus prints the run's status, and with --json its whole state.
func (p *runPrinter) printStatus() error {
	var text json.RawMessage
	var state abi.RunStateResult
	var resolution struct{ Action string }
	if err := p.get("/state", &text); err != nil {
		return err
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return err
	}
	_ = json.Unmarshal(state.Session.Resolution, &resolution) // there may be none
	fmt.Fprintln(p.out, strings.TrimSuffix(state.Run.Status+": "+plain.Line(cmp.Or(resolution.Action, p.reason)), ": "))
	p.in.show(text, func() {})
	return nil
}
