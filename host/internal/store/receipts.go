package store

import (
	"encoding/json"
	"time"
)

// Receipts holds the results of sends that had an idempotency key.
type Receipts interface {
	// Get returns the result of an earlier send under this key, unless the receipt has expired.
	Get(senderID, key string, now time.Time) (json.RawMessage, error)
	Put(senderID, key string, result json.RawMessage, until time.Time)
}
