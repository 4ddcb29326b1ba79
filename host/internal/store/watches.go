package store

import "github.com/macp-host/macp-host/abi"

// Watches holds the workspace changes that agents have asked to be notified of.
type Watches interface {
	// OfAgent returns an agent's watches, ordered by id.
	OfAgent(agentID string) ([]Watch, error)
	// OnTopic returns the watches of a topic whose session is active, ordered by agent and id.
	OnTopic(topic string) ([]Watch, error)
	// AnyWithPrefix reports whether any watch has a topic with that prefix.
	AnyWithPrefix(topicPrefix string) (bool, error)
	Put(Watch)
	Delete(agentID, watchID string)
	DeleteAll(agentID string)
}

// Watch is a stored watch.
type Watch struct {
	abi.WatchInput
	AgentID, SessionID string
	// Topic lets a change skip the watches that cannot match it.
	Topic string
	// Declared reports that the watch comes from a manifest.
	Declared bool
	// Behind is empty unless a full queue made the watch miss part of its backlog.
	Behind string
}
