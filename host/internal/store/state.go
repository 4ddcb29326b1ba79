package store

import "encoding/json"

// State holds each agent's private keys and values.
type State interface {
	Get(agentID, key string) (json.RawMessage, error)
	// Scan visits, in byte order, up to limit keys that have the prefix and sort later than after.
	Scan(agentID, prefix, after string, limit int, visit func(key string, value json.RawMessage) bool) error
	Put(agentID, key string, value json.RawMessage)
	Delete(agentID, key string)
}
