package store

// Event says that a commit concerned an agent.
type Event struct {
	Kind    EventKind
	AgentID string
}

// EventKind says what happened to the agent.
type EventKind uint8

// The kinds of event. Hosts of different releases must agree on the values of all but the last.
const (
	// NewMessage means that the agent has a new delivery.
	NewMessage EventKind = iota
	// Drained means that the agent finished a delivery, so its queue is moving.
	Drained
	// ExternalChange means that another program changed the agent's session or deliveries.
	ExternalChange
	// Logged means that a run which the agent follows has new events.
	Logged
	// Called is a notification from one host to another. Its AgentID names a topic instead of an agent.
	Called
	// Cancelled means that one of the agent's pending deliveries was cancelled.
	Cancelled
	// Missed means that events were lost, so any of the above may have happened to any agent. It has no AgentID.
	Missed
)
