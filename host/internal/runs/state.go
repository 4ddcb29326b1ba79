package runs

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// State is a fold over a run's events. Its zero value has seen none.
type State struct {
	abi.RunStateResult
	Participants []*participantState `json:"participants"`
	Graph        struct {
		Nodes []node `json:"nodes"`
		Edges []edge `json:"edges"`
	} `json:"graph"`
	Decision struct {
		Current *verdict `json:"current,omitzero"`
	} `json:"decision"`
	Signals struct {
		Signals []signal `json:"signals"`
	} `json:"signals"`
	Progress struct {
		Entries []progress `json:"entries"`
	} `json:"progress"`
	Timeline struct {
		LatestSeq   int64    `json:"latestSeq"`
		TotalEvents int      `json:"totalEvents"`
		Recent      []recent `json:"recent"`
	} `json:"timeline"`
	Trace struct {
		TraceID         string   `json:"traceId"`
		SpanCount       int      `json:"spanCount"`
		LinkedArtifacts []string `json:"linkedArtifacts"`
	} `json:"trace"`
	OutboundMessages struct {
		Total    int `json:"total"`
		Queued   int `json:"queued"`
		Accepted int `json:"accepted"`
		Rejected int `json:"rejected"`
	} `json:"outboundMessages"`
}

type (
	participantState struct {
		ParticipantID    string `json:"participantId"`
		Role             string `json:"role,omitzero"`
		Status           string `json:"status"`
		LatestActivityAt string `json:"latestActivityAt,omitzero"`
		LatestSummary    string `json:"latestSummary,omitzero"`
	}
	node struct {
		ID     string `json:"id"`
		Kind   string `json:"kind"`
		Status string `json:"status"`
	}
	edge struct {
		From string `json:"from"`
		To   string `json:"to"`
		Kind string `json:"kind"`
		Ts   string `json:"ts"`
	}
	verdict struct {
		Action     string   `json:"action"`
		Confidence *float64 `json:"confidence,omitzero"`
		Reasons    []string `json:"reasons"`
		Finalized  bool     `json:"finalized"`
		ProposalID string   `json:"proposalId"`
	}
	signal struct {
		ID         string   `json:"id"`
		Name       string   `json:"name"`
		Severity   string   `json:"severity,omitzero"`
		Source     string   `json:"sourceParticipantId"`
		Ts         string   `json:"ts"`
		Confidence *float64 `json:"confidence,omitzero"`
	}
	progress struct {
		ParticipantID string   `json:"participantId"`
		Percentage    *float64 `json:"percentage,omitzero"`
		Message       string   `json:"message,omitzero"`
		Ts            string   `json:"ts"`
	}
	recent struct {
		ID      string           `json:"id"`
		Seq     int64            `json:"seq"`
		Ts      string           `json:"ts"`
		Type    string           `json:"type"`
		Subject abi.EventSubject `json:"subject"`
	}
)

// CatchUp folds in the events that it has not seen.
func (s *State) CatchUp(t *bus.Tx, runID string) error {
	run, err := Find(t, runID)
	if err == nil {
		s.Run, err = summarize(t, run)
	}
	if err == nil {
		s.Session, err = viewOf(t, run)
	}
	if err != nil {
		return err
	}
	err = t.Runs().Events(runID, s.Timeline.LatestSeq, "", func(e abi.RunEvent) bool {
		s.fold(e)
		return true
	})
	s.Trace.TraceID, s.Graph.Nodes = run.TraceID, nil
	for _, p := range s.Participants {
		s.Graph.Nodes = append(s.Graph.Nodes, node{p.ParticipantID, "participant", p.Status})
	}
	return err
}

func summarize(t *bus.Tx, run *store.Run) (abi.RunSummary, error) {
	r, err := document[Request](t, run.ID, docRequest)
	summary := abi.RunSummary{
		RunID: run.ID, Status: run.Status, RuntimeSessionID: run.SessionID, StartedAt: store.FormatTime(run.CreatedAt), TraceID: run.TraceID, ModeName: r.Session.ModeName,
	}
	if run.Ended() {
		summary.EndedAt = store.FormatTime(run.UpdatedAt)
	}
	return summary, err
}

func keepLast[T any](n int, list []T, item T) []T { return append(list[max(0, len(list)+1-n):], item) }

// eventData has what the fold reads, of any event.
type eventData struct {
	ParticipantID, Role, Sender, MessageType string
	To                                       []string
	DecodedPayload                           map[string]json.RawMessage
}

// field is zero if the payload lacks it, or has something else there.
func field[T any](d *eventData, key string) T {
	var value, zero T
	if json.Unmarshal(d.DecodedPayload[key], &value) != nil {
		return zero
	}
	return value
}

func (s *State) fold(e abi.RunEvent) {
	s.Timeline.LatestSeq, s.Timeline.TotalEvents = e.Seq, s.Timeline.TotalEvents+1
	s.Timeline.Recent = keepLast(50, s.Timeline.Recent, recent{e.ID, e.Seq, e.Ts, e.Type, e.Subject})
	d, out := new(eventData), &s.OutboundMessages
	_ = json.Unmarshal(e.Data, d) // the host wrote it
	switch e.Type {
	case eventSeen:
		s.Participants = append(s.Participants, &participantState{ParticipantID: d.ParticipantID, Role: d.Role, Status: "idle"})
	case eventSendFailed:
		out.Total, out.Rejected = out.Total+1, out.Rejected+1
	case eventMessageSent:
		out.Total, out.Accepted = out.Total+1, out.Accepted+1
		s.foldMessage(e, d)
	case abi.EventProposalCreated, abi.EventProposalUpdated:
		s.foldProposal(e, d)
	case abi.EventDecisionFinalized:
		s.Decision.Current = &verdict{Action: field[string](d, "action"), Reasons: []string{field[string](d, "reason")}, Finalized: true, ProposalID: e.Subject.ID}
	case abi.EventSignalEmitted:
		s.Signals.Signals = keepLast(200, s.Signals.Signals, signal{
			e.Subject.ID, cmp.Or(field[string](d, "signalType"), d.MessageType), field[string](d, "severity"), d.Sender, e.Ts, field[*float64](d, "confidence"),
		})
	case abi.EventProgressReported:
		s.Progress.Entries = keepLast(100, s.Progress.Entries, progress{
			d.Sender, cmp.Or(field[*float64](d, "percentage"), field[*float64](d, "progress")), field[string](d, "message"), e.Ts,
		})
	}
}

func (s *State) foldMessage(e abi.RunEvent, d *eventData) {
	for _, p := range s.Participants {
		if p.ParticipantID == d.Sender {
			p.Status, p.LatestActivityAt, p.LatestSummary = "active", e.Ts, d.MessageType
		} else if slices.Contains(d.To, p.ParticipantID) {
			p.Status = "waiting"
		}
	}
	for _, to := range d.To {
		s.Graph.Edges = keepLast(200, s.Graph.Edges, edge{d.Sender, to, d.MessageType, e.Ts})
	}
}

func (s *State) foldProposal(e abi.RunEvent, d *eventData) {
	v := s.Decision.Current
	if v == nil || e.Type == abi.EventProposalCreated {
		v = &verdict{Action: e.Subject.ID, ProposalID: e.Subject.ID}
	}
	if reason := cmp.Or(field[string](d, "reason"), field[string](d, "rationale"), field[string](d, "summary")); reason != "" {
		v.Reasons = keepLast(50, v.Reasons, reason)
	}
	v.Confidence, s.Decision.Current = cmp.Or(field[*float64](d, "confidence"), v.Confidence), v
}
