package runs

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Record is a run as GET /runs/{id} answers it. What is unset is null.
type Record struct {
	ID               string   `json:"id"`
	Status           string   `json:"status"`
	Mode             string   `json:"mode"`
	RuntimeKind      string   `json:"runtimeKind"`
	RuntimeVersion   *string  `json:"runtimeVersion"`
	RuntimeSessionID string   `json:"runtimeSessionId"`
	TraceID          string   `json:"traceId"`
	IdempotencyKey   *string  `json:"idempotencyKey"`
	LastEventSeq     int64    `json:"lastEventSeq"`
	SourceKind       *string  `json:"sourceKind"`
	SourceRef        *string  `json:"sourceRef"`
	Tags             []string `json:"tags"`
	Metadata         struct {
		ExecutionRequest Request `json:"executionRequest"`
		Requester        any     `json:"requester"`
	} `json:"metadata"`
	ErrorCode    *string `json:"errorCode"`
	ErrorMessage *string `json:"errorMessage"`
	CreatedAt    string  `json:"createdAt"`
	StartedAt    string  `json:"startedAt"`
	EndedAt      *string `json:"endedAt"`
	UpdatedAt    string  `json:"updatedAt"`
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Describe returns a run's record.
func Describe(t *bus.Tx, run *store.Run) (Record, error) {
	r, err := document[Request](t, run.ID, docRequest)
	sourceKind, sourceRef := r.source()
	record := Record{
		ID: run.ID, Status: run.Status, Mode: r.Mode, RuntimeKind: r.Runtime.Kind, RuntimeVersion: orNull(r.Runtime.Version),
		RuntimeSessionID: run.SessionID, TraceID: run.TraceID, IdempotencyKey: orNull(run.IdempotencyKey), LastEventSeq: run.LastSeq,
		SourceKind: orNull(sourceKind), SourceRef: orNull(sourceRef), Tags: run.Tags, ErrorMessage: orNull(run.Error),
		CreatedAt: store.FormatTime(run.CreatedAt), StartedAt: store.FormatTime(run.CreatedAt), UpdatedAt: store.FormatTime(run.UpdatedAt),
	}
	if record.Metadata.ExecutionRequest = r; r.Execution.Requester != (Execution{}).Requester {
		record.Metadata.Requester = r.Execution.Requester
	}
	if run.Ended() {
		record.EndedAt = &record.UpdatedAt
	}
	if run.Status == abi.RunFailed {
		record.ErrorCode = new("RUN_FAILED")
	}
	return record, err
}

// Worker is who holds a seat, as the operator sees it.
type Worker struct {
	ParticipantID string `json:"participantId"`
	AgentRef      string `json:"agentRef,omitzero"`
	Framework     string `json:"framework,omitzero"`
	// Kind is process, plugin or external.
	Kind string `json:"kind"`
	// Status is active, done or failed.
	Status string `json:"status"`
	// Error ends with the last of what a process wrote to its standard error.
	Error string `json:"error,omitzero"`
}

// Workers lists the seats that the host fills, or has given a key.
func Workers(t *bus.Tx, run *store.Run) (workers []Worker, err error) {
	seats, err := t.Seats().OfRun(run.ID)
	for _, seat := range seats {
		bound, err := BindingOf(&seat)
		if err != nil {
			return nil, err
		}
		w := Worker{ParticipantID: seat.ParticipantID, AgentRef: bound.AgentRef, Framework: bound.Agent.Framework, Kind: "external", Status: "active", Error: seat.Failure}
		if bound.Process != nil {
			w.Kind = "process"
		} else if bound.AgentID != "" {
			w.Kind = "plugin"
		}
		if seat.Failure != "" {
			w.Status = "failed"
		} else if seat.Left || run.Ended() {
			w.Status = "done"
		}
		workers = append(workers, w)
	}
	return workers, err
}
