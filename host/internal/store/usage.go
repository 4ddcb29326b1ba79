package store

// Usage holds what plugins and tokens have used of their storage and their daily requests.
type Usage interface {
	// StoredBytes returns the sum of an agent's charges, values and timers. A value or
	// a timer counts with its name and RowBytes.
	StoredBytes(agentID string) (int64, error)
	// Charge returns the bytes that an agent is charged for an item, or 0.
	Charge(agentID, item string) (int64, error)
	PutCharge(agentID, item string, bytes int64)
	// Requests returns the count of an agent's HTTP requests on a day. Only the latest day's count is kept.
	Requests(agentID string, day int64) (int, error)
	PutRequests(agentID string, day int64, count int)
}

// RowBytes is the storage that a row is charged in addition to its content.
const RowBytes = 128
