package abi

import "encoding/json"

// The statuses of a run.
const (
	RunRunning = "running"
	// The run's session has a Commitment, whose outcome may be negative.
	RunCompleted = "completed"
	RunFailed    = "failed"
	RunCancelled = "cancelled"
)

// The types of event that a participant acts on.
const (
	// A Proposal, CounterProposal, ApprovalRequest, TaskRequest or HandoffOffer.
	EventProposalCreated = "proposal.created"
	// Any other message of the run's mode.
	EventProposalUpdated = "proposal.updated"
	// The Commitment.
	EventDecisionFinalized = "decision.finalized"
	EventSignalEmitted     = "signal.emitted"
	EventProgressReported  = "progress.reported"
	// A participant's process or plugin has failed, and will not answer.
	EventWorkerFailed = "worker.failed"
)

// RunMessage is a message to a run's session.
type RunMessage struct {
	// The sending participant. Only an agent that has several seats in the run needs to set it.
	From string `json:"from,omitzero" check:"name"`
	// For information only: every participant sees every message.
	To []string `json:"to,omitzero" check:"items=1000,name"`
	// A message type of the run's mode, or `Commitment`, `Signal` or `Progress`.
	MessageType string `json:"messageType" check:"required,name"`
	// If the run has already accepted a message with this id, the send succeeds and does nothing.
	MessageID string `json:"messageId,omitzero" check:"name"`
	// An object, with keys in camelCase or snake_case.
	Payload json.RawMessage `json:"payload,omitzero" check:"max=1048576"`
	// An alternative to `payload`, in the form that worker processes send.
	PayloadEnvelope json.RawMessage `json:"payloadEnvelope,omitzero" check:"max=1048576"`
	// Any object.
	Metadata json.RawMessage `json:"metadata,omitzero" check:"max=1048576"`
}

// RunSendInput is the input of run_send.
type RunSendInput struct {
	RunID string `json:"runId" check:"required,uuid"`
	RunMessage
}

// RunSendResult is the result of run_send.
type RunSendResult struct {
	MessageID string `json:"messageId"`
	Ack       RunAck `json:"ack"`
}

// RunAck says that a session has accepted a message.
type RunAck struct {
	OK bool `json:"ok"`
	// Whether the session had already accepted this message.
	Duplicate        bool   `json:"duplicate"`
	MessageID        string `json:"messageId"`
	SessionID        string `json:"sessionId"`
	AcceptedAtUnixMs int64  `json:"acceptedAtUnixMs"`
	// The session's state after the message, prefixed with `SESSION_STATE_`.
	SessionState string `json:"sessionState"`
}

// RunEventsInput is the input of run_events.
type RunEventsInput struct {
	RunID    string `json:"runId" check:"required,uuid"`
	AfterSeq int64  `json:"afterSeq,omitzero" check:"min=0"`
	Limit    int    `json:"limit,omitzero" check:"min=1,max=1000,default=200"`
	// How long to wait for an event, if there is none and the run has not ended.
	WaitMs int64 `json:"waitMs,omitzero" check:"min=0,max=60000"`
}

// RunEventsResult is the result of run_events.
type RunEventsResult struct {
	Events []RunEvent `json:"events"`
	// Whether there is another page. Large events can end a page before `limit`.
	More bool `json:"more"`
}

// RunEvent is an entry in a run's log.
type RunEvent struct {
	ID    string `json:"id"`
	RunID string `json:"runId"`
	// The event's position in the log, starting at 1.
	Seq           int64        `json:"seq"`
	Ts            string       `json:"ts"`
	Type          string       `json:"type"`
	SchemaVersion int          `json:"schemaVersion"`
	Subject       EventSubject `json:"subject"`
	Source        EventSource  `json:"source"`
	Trace         *EventTrace  `json:"trace,omitzero"`
	// For a message: `sender`, `messageType`, `messageId`, and `decodedPayload` with keys in camelCase.
	Data json.RawMessage `json:"data"`
}

// EventSubject identifies what an event is about.
type EventSubject struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// EventSource identifies where an event comes from.
type EventSource struct {
	// `runtime` for an event that a message caused, and otherwise `control-plane`.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// The message's type.
	RawType string `json:"rawType,omitzero"`
}

// EventTrace holds the run's trace id. Only the events about the run itself have it.
type EventTrace struct {
	TraceID string `json:"traceId"`
}

// RunStateInput is the input of run_state.
type RunStateInput struct {
	RunID string `json:"runId" check:"required,uuid"`
}

// RunStateResult is the result of run_state.
type RunStateResult struct {
	Run     RunSummary `json:"run"`
	Session RunSession `json:"session"`
}

// RunSummary reports a run's status.
type RunSummary struct {
	RunID            string `json:"runId"`
	Status           string `json:"status"`
	RuntimeSessionID string `json:"runtimeSessionId"`
	StartedAt        string `json:"startedAt"`
	EndedAt          string `json:"endedAt,omitzero"`
	TraceID          string `json:"traceId"`
	ModeName         string `json:"modeName"`
}

// RunSession is the state of a run's session.
type RunSession struct {
	// `OPEN`, `RESOLVED`, `EXPIRED` or `CANCELLED`.
	State string `json:"state"`
	// The mode's own state, with keys in snake_case. Its shape depends on the mode.
	ModeState json.RawMessage `json:"modeState"`
	// The Commitment's payload, with keys in snake_case.
	Resolution json.RawMessage `json:"resolution,omitzero"`
}

// RunCall is the input of on_run_events, which gets the new events of one run.
type RunCall struct {
	Bootstrap Bootstrap  `json:"bootstrap"`
	Events    []RunEvent `json:"events"`
	// The run's current status, which may be newer than the events.
	Status string `json:"status"`
}

// RunOutput is the output of on_run_events.
type RunOutput struct {
	// These effects commit together with the plugin's position in the run.
	Effects []Effect `json:"effects,omitzero" check:"items=1000"`
	// Why the handler failed. The plugin gets the events again later.
	Error *string `json:"error,omitzero"`
	// With `error`: the plugin leaves the run.
	Permanent bool `json:"permanent,omitzero"`
	// Asks for the events again after this delay. This does not count as a failure.
	RetryAfterMs *int64 `json:"retryAfterMs,omitzero" check:"min=0,max=3155760000000"`
}
