package store

// Owners records which plugin each agent's messages and state belong to.
type Owners interface {
	Get(agentID string) (*Owner, error)
	Put(Owner)
}

// Owner is the plugin to which an agent's messages and state belong. It outlasts
// the reservation of the id, and no longer applies once the agent has another session.
type Owner struct {
	AgentID, SessionID string
	Provenance
	// StartError says why the plugin did not start at its last load. It is empty if the plugin started.
	StartError string
	// Concurrent reports that the plugin runs conversations in parallel. It is known once the plugin has started.
	Concurrent bool
	// NameKey is a secret from which the agent's opaque conversation names are derived. The store chooses it, once.
	NameKey string
}

// Provenance distinguishes a plugin from another with the same id.
type Provenance struct {
	// Source says where the plugin came from.
	Source string `json:"source"`
	// Digest is the digest of the plugin's module.
	Digest string `json:"digest"`
	// Managed reports that the operator chooses the plugin's versions: it is installed, or
	// loaded by a program that embeds the host.
	Managed bool `json:"managed"`
}
