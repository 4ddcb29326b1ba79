package runs

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// State is the view of a run that is built up from its events. The zero value has seen no events.
type State struct {
	abi.RunStateResult
	Participants []*participantState `json:"participants"`
	Graph        struct {
		Nodes []graphNode `json:"nodes"`
		Edges []graphEdge `json:"edges"`
	} `json:"graph"`
	Decision struct {
		Current *decisionState `json:"current,omitzero"`
	} `json:"decision"`
	Signals struct {
		Signals []signalEntry `json:"signals"`
	} `json:"signals"`
	Progress struct {
		Entries []progressEntry `json:"entries"`
	} `json:"progress"`
	Timeline struct {
		LatestSeq   int64         `json:"latestSeq"`
		TotalEvents int           `json:"totalEvents"`
		Recent      []recentEvent `json:"recent"`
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
	graphNode struct {
		ID     string `json:"id"`
		Kind   string `json:"kind"`
		Status string `json:"status"`
	}
	graphEdge struct {
		From string `json:"from"`
		To   string `json:"to"`
		Kind string `json:"kind"`
		Ts   string `json:"ts"`
	}
	decisionState struct {
		Action     string   `json:"action"`
		Confidence *float64 `json:"confidence,omitzero"`
		Reasons    []string `json:"reasons"`
		Finalized  bool     `json:"finalized"`
		ProposalID string   `json:"proposalId"`
	}
	signalEntry struct {
		ID         string   `json:"id"`
		Name       string   `json:"name"`
		Severity   string   `json:"severity,omitzero"`
		Source     string   `json:"sourceParticipantId"`
		Ts         string   `json:"ts"`
		Confidence *float64 `json:"confidence,omitzero"`
	}
	progressEntry struct {
		ParticipantID string   `json:"participantId"`
		Percentage    *float64 `json:"percentage,omitzero"`
		Message       string   `json:"message,omitzero"`
		Ts            string   `json:"ts"`
	}
	recentEvent struct {
		ID      string           `json:"id"`
		Seq     int64            `json:"seq"`
		Ts      string           `json:"ts"`
		Type    string           `json:"type"`
		Subject abi.EventSubject `json:"subject"`
	}
)

// The lists in a State keep only their latest entries.
const (
	maxRecentEvents    = 50
	maxReasons         = 50
	maxProgressEntries = 100
	maxSignals         = 200
	maxGraphEdges      = 200
)

// CatchUp applies the events that the state has not seen yet.
func (s *State) CatchUp(t *bus.Tx, runID string) error {
	run, err := Find(t, runID)
	if err != nil {
		return err
	}
	s.RunStateResult, err = summarize(t, run)
	if err != nil {
		return err
	}
	err = t.Runs().Events(runID, s.Timeline.LatestSeq, "", func(event abi.RunEvent) bool {
		s.apply(event)
		return true
	})
	if err != nil {
		return err
	}
	s.Trace.TraceID = run.TraceID
	s.Graph.Nodes = nil
	for _, p := range s.Participants {
		s.Graph.Nodes = append(s.Graph.Nodes, graphNode{ID: p.ParticipantID, Kind: "participant", Status: p.Status})
	}
	return nil
}

// summarize returns a run's status and the state of its session.
func summarize(t *bus.Tx, run *store.Run) (abi.RunStateResult, error) {
	request, err := readDocument[Request](t, run.ID, docRequest)
	if err != nil {
		return abi.RunStateResult{}, err
	}
	view, err := viewOf(t, run)
	if err != nil {
		return abi.RunStateResult{}, err
	}
	summary := abi.RunSummary{
		RunID:            run.ID,
		Status:           run.Status,
		RuntimeSessionID: run.SessionID,
		StartedAt:        store.FormatTime(run.CreatedAt),
		TraceID:          run.TraceID,
		ModeName:         request.Session.ModeName,
	}
	if run.Ended() {
		summary.EndedAt = store.FormatTime(run.UpdatedAt)
	}
	return abi.RunStateResult{Run: summary, Session: view}, nil
}

// appendCapped appends an item to a list, and drops the oldest items beyond the limit.
func appendCapped[T any](limit int, list []T, item T) []T {
	if len(list) >= limit {
		list = list[len(list)-limit+1:]
	}
	return append(list, item)
}

// eventData has the fields that a State reads from the data of any event.
type eventData struct {
	ParticipantID  string
	Role           string
	Sender         string
	MessageType    string
	To             []string
	DecodedPayload map[string]json.RawMessage
}

// payloadField returns a field of the decoded payload, or the zero value if the field is absent or is not a T.
func payloadField[T any](d *eventData, key string) T {
	var value, zero T
	if err := json.Unmarshal(d.DecodedPayload[key], &value); err != nil {
		return zero
	}
	return value
}

func (d *eventData) text(key string) string { return payloadField[string](d, key) }

func (d *eventData) number(key string) *float64 { return payloadField[*float64](d, key) }

func (s *State) apply(e abi.RunEvent) {
	s.Timeline.LatestSeq = e.Seq
	s.Timeline.TotalEvents++
	recent := recentEvent{ID: e.ID, Seq: e.Seq, Ts: e.Ts, Type: e.Type, Subject: e.Subject}
	s.Timeline.Recent = appendCapped(maxRecentEvents, s.Timeline.Recent, recent)

	d := new(eventData)
	_ = json.Unmarshal(e.Data, d) // the host wrote this data, so it is valid
	switch e.Type {
	case eventSeen:
		s.Participants = append(s.Participants, &participantState{ParticipantID: d.ParticipantID, Role: d.Role, Status: "idle"})
	case eventSendFailed:
		s.OutboundMessages.Total++
		s.OutboundMessages.Rejected++
	case eventMessageSent:
		s.OutboundMessages.Total++
		s.OutboundMessages.Accepted++
		s.applyMessage(e, d)
	case abi.EventProposalCreated, abi.EventProposalUpdated:
		s.applyProposal(e, d)
	case abi.EventDecisionFinalized:
		s.Decision.Current = &decisionState{
			Action:     d.text("action"),
			Reasons:    []string{d.text("reason")},
			Finalized:  true,
			ProposalID: e.Subject.ID,
		}
	case abi.EventSignalEmitted:
		s.Signals.Signals = appendCapped(maxSignals, s.Signals.Signals, signalEntry{
			ID:         e.Subject.ID,
			Name:       cmp.Or(d.text("signalType"), d.MessageType),
			Severity:   d.text("severity"),
			Source:     d.Sender,
			Ts:         e.Ts,
			Confidence: d.number("confidence"),
		})
	case abi.EventProgressReported:
		s.Progress.Entries = appendCapped(maxProgressEntries, s.Progress.Entries, progressEntry{
			ParticipantID: d.Sender,
			Percentage:    cmp.Or(d.number("percentage"), d.number("progress")),
			Message:       d.text("message"),
			Ts:            e.Ts,
		})
	}
}

func (s *State) applyMessage(e abi.RunEvent, d *eventData) {
	for _, p := range s.Participants {
		if p.ParticipantID == d.Sender {
			p.Status = "active"
			p.LatestActivityAt = e.Ts
			p.LatestSummary = d.MessageType
		} else if slices.Contains(d.To, p.ParticipantID) {
			p.Status = "waiting"
		}
	}
	for _, to := range d.To {
		edge := graphEdge{From: d.Sender, To: to, Kind: d.MessageType, Ts: e.Ts}
		s.Graph.Edges = appendCapped(maxGraphEdges, s.Graph.Edges, edge)
	}
}

func (s *State) applyProposal(e abi.RunEvent, d *eventData) {
	if s.Decision.Current == nil || e.Type == abi.EventProposalCreated {
		s.Decision.Current = &decisionState{Action: e.Subject.ID, ProposalID: e.Subject.ID}
	}
	current := s.Decision.Current
	if reason := cmp.Or(d.text("reason"), d.text("rationale"), d.text("summary")); reason != "" {
		current.Reasons = appendCapped(maxReasons, current.Reasons, reason)
	}
	if confidence := d.number("confidence"); confidence != nil {
		current.Confidence = confidence
	}
}
