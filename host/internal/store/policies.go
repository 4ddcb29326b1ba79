package store

import "encoding/json"

// Policies holds the policies that runs can name.
type Policies interface {
	Get(policyID string) (json.RawMessage, error)
	Put(policyID string, definition json.RawMessage)
}
