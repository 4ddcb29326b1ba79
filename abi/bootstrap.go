package abi

import "encoding/json"

// Bootstrap holds everything that a participant needs to take part in a run. A worker process finds it in the file
// that MACP_BOOTSTRAP_FILE names.
type Bootstrap struct {
	Run         BootstrapRun         `json:"run"`
	Participant BootstrapParticipant `json:"participant"`
	Runtime     BootstrapRuntime     `json:"runtime"`
	Execution   BootstrapExecution   `json:"execution"`
	Session     BootstrapSession     `json:"session"`
	Agent       BootstrapAgent       `json:"agent"`
	// The first message of the run. The host has already sent it.
	Kickoff *BootstrapKickoff `json:"kickoff,omitzero"`
}

// BootstrapRun identifies the run.
type BootstrapRun struct {
	RunID     string `json:"runId"`
	SessionID string `json:"sessionId"`
	TraceID   string `json:"traceId"`
}

// BootstrapParticipant identifies the participant.
type BootstrapParticipant struct {
	ParticipantID string `json:"participantId"`
	// The scenario's `agentRef`.
	AgentID     string `json:"agentId"`
	DisplayName string `json:"displayName"`
	Role        string `json:"role"`
}

// BootstrapRuntime tells a worker process how to reach the host. A plugin gets no URL and no key.
type BootstrapRuntime struct {
	BaseURL         string        `json:"baseUrl"`
	MessageEndpoint string        `json:"messageEndpoint"`
	EventsEndpoint  string        `json:"eventsEndpoint"`
	APIKey          string        `json:"apiKey,omitzero"`
	TimeoutMs       int64         `json:"timeoutMs"`
	JoinMetadata    BootstrapJoin `json:"joinMetadata"`
}

// BootstrapJoin names the transport, which is always `http`, and the message format, which is always `macp`.
type BootstrapJoin struct {
	Transport     string `json:"transport"`
	MessageFormat string `json:"messageFormat"`
}

// BootstrapExecution holds the mode, versions and time limit that the session was started with.
type BootstrapExecution struct {
	// Empty if the run was not started from a pack.
	ScenarioRef            string   `json:"scenarioRef"`
	ModeName               string   `json:"modeName"`
	ModeVersion            string   `json:"modeVersion"`
	ConfigurationVersion   string   `json:"configurationVersion"`
	PolicyVersion          string   `json:"policyVersion,omitzero"`
	TTLMs                  int64    `json:"ttlMs"`
	InitiatorParticipantID string   `json:"initiatorParticipantId"`
	Tags                   []string `json:"tags"`
	Requester              string   `json:"requester,omitzero"`
}

// BootstrapSession holds the run's inputs and lists its participants.
type BootstrapSession struct {
	// The run's inputs, as an object.
	Context      json.RawMessage `json:"context"`
	Participants []string        `json:"participants"`
	Metadata     json.RawMessage `json:"metadata"`
}

// BootstrapAgent holds the agent's manifest and framework settings.
type BootstrapAgent struct {
	// `{}` if the agent has no manifest.
	Manifest        json.RawMessage `json:"manifest"`
	Framework       string          `json:"framework"`
	FrameworkConfig json.RawMessage `json:"frameworkConfig,omitzero"`
}

// BootstrapKickoff is the first message of a run, with its payload as it was written.
type BootstrapKickoff struct {
	MessageType string          `json:"messageType"`
	Payload     json.RawMessage `json:"payload"`
}
