// Package store is the seam between the protocol's rules and a database. A
// store runs transactions over rows and reports commits; it decides nothing.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// ErrUnavailable marks a failure that left nothing written and may pass: a
// locked file, a full disk, a store that is closing.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrInDoubt marks a write whose commit was sent to a database that then stayed out of reach.
var ErrInDoubt = errors.New("the database went away during the commit, which may or may not have happened")

// Store is a durable database of the bus.
type Store interface {
	// Write runs fn atomically and returns once its writes are durable. If fn
	// returns an error, its writes are undone. An error from ctx means that fn
	// left nothing behind.
	//
	// A store may roll back and run fn again, so fn must set its results anew
	// each time. It must not block: other writes wait for it.
	Write(ctx context.Context, fn func(Tx) error) error
	// Await is Write, again at each new mail for the agent, until fn is done. It
	// may run fn in the very transaction that brings the mail. What fn wrote
	// before it was done stays, also if ctx ends.
	Await(ctx context.Context, agentID string, fn func(Tx) (done bool, err error)) error
	// Read runs fn on one snapshot. It must not write. A long read ends with ctx.
	Read(ctx context.Context, fn func(Tx) error) error
	// Listen names the one function that is told of commits. It must not block.
	Listen(fn func([]Event))
	// Close waits for the writes in progress and refuses later ones.
	Close() error

	Maintenance
}

// Event says that a commit concerned an agent.
type Event struct {
	Kind    EventKind
	AgentID string
}

// EventKind is what happened to the agent.
type EventKind uint8

// The kinds of event. Hosts of different releases must agree on the values of all but the last.
const (
	// Mail: it has a new delivery.
	Mail EventKind = iota
	// Drained: it finished with a delivery, so its queue is moving.
	Drained
	// ExternalChange: another program changed its session or its mail.
	ExternalChange
	// Logged: a run that it follows has new events.
	Logged
	// Called: one host has word for another, under an id that is no agent's.
	Called
	// Missed: events were lost, so any of the above may have happened to anyone. It names no agent.
	Missed
)

// Tx is a transaction.
//
// Methods that only write return nothing: the first failure sticks, and comes
// back from every later read and from Write. That leaves a store free to batch
// them. A lookup returns nil when there is no such row.
type Tx interface {
	Sessions() Sessions
	Channels() Channels
	Deliveries() Deliveries
	Receipts() Receipts
	DeadLetters() DeadLetters
	Reservations() Reservations
	Owners() Owners
	Guards() Guards
	Timers() Timers
	Schedules() Schedules
	State() State
	Usage() Usage
	AuditEntries() AuditEntries
	Tokens() Tokens
	Leases() Leases
	Overview() Overview
	Runs() Runs
	Seats() Seats
	Policies() Policies
	Statuses() Statuses
	Claims() Claims
	Memories() Memories
	Profiles() Profiles
	Goals() Goals
	Tasks() Tasks
	Vault() Vault
	Watches() Watches
	Search() Search

	// Atomic runs fn, and undoes its writes and events if it returns an error.
	Atomic(fn func() error) error
	// Announce has the event reported after the commit.
	Announce(Event)
	Audit(AuditEvent)
}

// Sessions holds agents and their sessions, one for each.
type Sessions interface {
	// Get returns a row that may be shared, and must not be changed.
	Get(agentID string) (*Session, error)
	// Owner is the agent whose session has that id, active or not, or else empty.
	Owner(sessionID string) (agentID string, err error)
	// List lists them by agent id.
	List() ([]Session, error)
	// Put creates or replaces the agent and its session. If the session's
	// id changes, the agent must be in no channel; its claims and tasks follow it.
	Put(Session)
	End(agentID string)
}

// Channels holds channels and their members.
type Channels interface {
	IsOpen(channelID string) (bool, error)
	// Members lists the agents with an active session, sorted.
	Members(channelID string) ([]string, error)
	IsMember(channelID, agentID, sessionID string) (bool, error)
	// OfAgent lists an agent's channels, sorted.
	OfAgent(agentID string) ([]string, error)
	// Join creates the channel if needed.
	Join(channelID, agentID, sessionID string, now time.Time)
	Leave(channelID, agentID string)
	LeaveAll(agentID string)
}

// Deliveries holds mail. A delivery is pending while it is queued or surfaced,
// and live until the whole second in which its TTL ends has passed.
type Deliveries interface {
	// Preload says that these agents' sessions and queues are about to be read.
	Preload(agentIDs []string)
	// Queue sums up an agent's pending deliveries.
	Queue(agentID string, now time.Time) (Queue, error)
	// Pending visits live pending deliveries by priority, then sequence, until
	// visit returns false. Visit must not use the transaction.
	Pending(q PendingQuery, visit func(*Delivery) bool) error
	// Oversized lists the live pending deliveries below interrupt priority whose
	// content is over q.MaxBytes. It ignores q.Limit.
	Oversized(q PendingQuery) ([]Ref, error)
	// Overdue lists the pending deliveries that are no longer live.
	Overdue(agentID string, now time.Time) ([]Overdue, error)
	// AgentsWithOverdue lists the agents that have a pending delivery which is no longer live. Unless all are
	// asked for, only those count that the host has to act on: a plugin's, with DefaultTTL or with NotifyOnFailure.
	AgentsWithOverdue(all bool, now time.Time) ([]string, error)
	// NextToEvict finds the oldest live queued delivery of the lowest priority.
	NextToEvict(agentID string, now time.Time) (*Ref, error)
	Ref(deliveryID string) (*Ref, error)
	Get(deliveryID string) (*Delivery, error)
	// OfMessage lists a message's deliveries, oldest first.
	OfMessage(messageID string) ([]Copy, error)
	// Since visits up to limit deliveries after a position, oldest first. A
	// negative position counts back from the end.
	Since(position int64, limit int, visit func(*Delivery) bool) error
	// Lost lists deliveries sent since a time that are dropped or expired
	// and never became dead letters.
	Lost(agentID string, since time.Time) ([]Ref, error)
	// NextRetry is the first time after now at which a held delivery is due, or zero.
	NextRetry(agentID string, now time.Time) (time.Time, error)
	// Insert stores a delivery under the recipient's next sequence number.
	Insert(*Delivery)
	// SetState moves a pending delivery on.
	SetState(ref Ref, state string)
	// ExtendTTL gives a pending delivery whose sender chose no TTL a longer one.
	ExtendTTL(ref Ref, ttlSeconds int64)
	// RecordAck notes when a level was first reached. It may not be seen before the commit.
	RecordAck(deliveryID, level string, now time.Time)
	// PutRetry holds a delivery back. Finishing the delivery clears it.
	PutRetry(ref Ref, attempts int, notBefore time.Time)
}

// Receipts holds the results of sends that had an idempotency key.
type Receipts interface {
	// Get returns what an earlier send under this key answered, while it is live.
	Get(senderID, key string, now time.Time) (json.RawMessage, error)
	Put(senderID, key string, result json.RawMessage, until time.Time)
}

// DeadLetters holds the deliveries that were given up on.
type DeadLetters interface {
	Put(DeadLetter)
	// List lists up to q.Limit open dead letters, oldest first.
	List(q DeadLetterQuery) ([]DeadLetter, error)
	// CountByAgent counts the open ones by agent.
	CountByAgent() (map[string]int, error)
	Close(deliveryID string, now time.Time)
}

// Reservations holds the agent ids that are reserved for plugins.
type Reservations interface {
	Get(agentID string) (*Reservation, error)
	Put(Reservation)
	// Delete frees the id and removes the agent's timers. Its state stays.
	Delete(agentID string)
}

// Owners holds which plugin each agent's mail and state belong to.
type Owners interface {
	Get(agentID string) (*Owner, error)
	Put(Owner)
}

// Guards holds the plugins whose hooks must see a request first.
type Guards interface {
	// List lists them by entry.
	List() ([]Guard, error)
	Put(Guard)
	Delete(entryID string)
}

// Timers holds the timers of plugins' agents.
type Timers interface {
	Get(agentID, name string) (*Timer, error)
	// List lists up to limit of them, the first due first.
	List(agentID string, limit int) ([]Timer, error)
	Put(Timer)
	Delete(agentID, name string)
}

// Schedules holds how far each of the operator's schedules has fired.
type Schedules interface {
	// LastTick is the last of a schedule that was dealt with, or zero.
	LastTick(name string) (time.Time, error)
	PutLastTick(name string, tick time.Time)
}

// State holds each agent's private keys and values.
type State interface {
	Get(agentID, key string) (json.RawMessage, error)
	// Scan visits up to limit keys that have the prefix and follow after,
	// in byte order, until visit returns false.
	Scan(agentID, prefix, after string, limit int, visit func(key string, value json.RawMessage) bool) error
	Put(agentID, key string, value json.RawMessage)
	Delete(agentID, key string)
}
