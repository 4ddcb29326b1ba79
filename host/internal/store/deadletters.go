package store

import "time"

// DeadLetters holds the deliveries that were given up on. A dead letter is open until it is retried or dropped.
type DeadLetters interface {
	Put(DeadLetter)
	// List returns up to q.Limit open dead letters, oldest first.
	List(q DeadLetterQuery) ([]DeadLetter, error)
	// CountByAgent counts the open dead letters of each agent.
	CountByAgent() (map[string]int, error)
	Close(deliveryID string, now time.Time)
}

// DeadLetter explains why a delivery was given up on.
type DeadLetter struct {
	DeliveryID string
	AgentID    string
	Reason     string
	Error      string
	Attempts   int
	At         time.Time
	// Prunable lets retention remove the dead letter while it is still open. It is not read back.
	Prunable bool
}

// DeadLetterQuery selects dead letters. An empty field matches all.
type DeadLetterQuery struct {
	AgentID    string
	DeliveryID string
	Limit      int
}
