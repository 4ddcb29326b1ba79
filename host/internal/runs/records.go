package runs

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Record is the response to GET /runs/{id}. Fields that are not set are null.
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
	request, err := readDocument[Request](t, run.ID, docRequest)
	if err != nil {
		return Record{}, err
	}
	sourceKind, sourceRef := request.source()
	record := Record{
		ID:               run.ID,
		Status:           run.Status,
		Mode:             request.Mode,
		RuntimeKind:      request.Runtime.Kind,
		RuntimeVersion:   orNull(request.Runtime.Version),
		RuntimeSessionID: run.SessionID,
		TraceID:          run.TraceID,
		IdempotencyKey:   orNull(run.IdempotencyKey),
		LastEventSeq:     run.LastSeq,
		SourceKind:       orNull(sourceKind),
		SourceRef:        orNull(sourceRef),
		Tags:             run.Tags,
		ErrorMessage:     orNull(run.Error),
		CreatedAt:        store.FormatTime(run.CreatedAt),
		StartedAt:        store.FormatTime(run.CreatedAt),
		UpdatedAt:        store.FormatTime(run.UpdatedAt),
	}
	record.Metadata.ExecutionRequest = request
	if requester := request.Execution.Requester; requester.ActorID != "" || requester.ActorType != "" {
		record.Metadata.Requester = requester
	}
	if run.Ended() {
		record.EndedAt = &record.UpdatedAt
	}
	if run.Status == abi.RunFailed {
		record.ErrorCode = new("RUN_FAILED")
	}
	return record, nil
}

// Worker describes the holder of a seat to the operator.
type Worker struct {
	ParticipantID string `json:"participantId"`
	AgentRef      string `json:"agentRef,omitzero"`
	Framework     string `json:"framework,omitzero"`
	// Kind is process, plugin or external.
	Kind string `json:"kind"`
	// Status is active, done or failed.
	Status string `json:"status"`
	// Error says why the worker failed. For a process, it ends with the tail of its standard error.
	Error string `json:"error,omitzero"`
}

// Workers lists the seats that the host fills or has issued a key for.
func Workers(t *bus.Tx, run *store.Run) ([]Worker, error) {
	seats, err := t.Seats().OfRun(run.ID)
	if err != nil {
		return nil, err
	}
	var workers []Worker
	for _, seat := range seats {
		binding, err := BindingOf(&seat)
		if err != nil {
			return nil, err
		}
		workers = append(workers, Worker{
			ParticipantID: seat.ParticipantID,
			AgentRef:      binding.AgentRef,
			Framework:     binding.Agent.Framework,
			Kind:          workerKind(&binding),
			Status:        workerStatus(run, &seat),
			Error:         seat.Failure,
		})
	}
	return workers, nil
}

func workerKind(binding *Binding) string {
	switch {
	case binding.Process != nil:
		return "process"
	case binding.AgentID != "":
		return "plugin"
	}
	return "external"
}

func workerStatus(run *store.Run, seat *store.Seat) string {
	switch {
	case seat.Failure != "":
		return "failed"
	case seat.Left || run.Ended():
		return "done"
	}
	return "active"
}
