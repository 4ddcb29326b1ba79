package store

import (
	"context"
	"errors"
	"time"
)

// ErrUnavailable marks a failure that wrote nothing and may be temporary, such as a
// locked file, a full disk or a store that is closing.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrInDoubt marks a write whose commit was sent to a database that then stayed unreachable.
var ErrInDoubt = errors.New("the database went away during the commit, which may or may not have happened")

// Store is the durable database of a bus.
type Store interface {
	// Write runs fn atomically and returns once its writes are durable. If fn
	// returns an error, its writes are undone. An error from ctx means that
	// nothing was written.
	//
	// A store may roll back and run fn again, so fn must set its results anew
	// each time. It must not block, because other writes wait for it.
	Write(ctx context.Context, fn func(Tx) error) error
	// Await runs fn as Write does, and runs it again whenever the agent gets a message, until
	// fn reports that it is done. It may run fn in the same transaction that stores the
	// message. The writes of earlier runs stay committed, even if ctx ends.
	Await(ctx context.Context, agentID string, fn func(Tx) (done bool, err error)) error
	// Read runs fn on one snapshot. Fn must not write. A long read stops when ctx ends.
	Read(ctx context.Context, fn func(Tx) error) error
	// Listen sets the one function that receives the events of each commit. Fn must not block.
	Listen(fn func([]Event))
	// Close waits for the writes in progress and refuses later ones.
	Close() error

	Maintenance
}

// Tx is a transaction. Each accessor returns the methods for one subject, and does not allocate.
//
// Methods that only write return no error, which leaves a store free to batch them. Instead,
// errors are sticky: the first failure is returned by every later read, and by Store.Write.
// A lookup returns nil when there is no such row. A scan stops when its visit function returns false.
type Tx interface {
	// Agents and their messages.
	Sessions() Sessions
	Channels() Channels
	Deliveries() Deliveries
	Receipts() Receipts
	DeadLetters() DeadLetters

	// What the host keeps for plugins and triggers.
	Reservations() Reservations
	Owners() Owners
	Guards() Guards
	Timers() Timers
	Schedules() Schedules
	State() State
	Conversations() Conversations
	Journals() Journals

	// Access, limits and what the operator sees.
	Tokens() Tokens
	Leases() Leases
	Usage() Usage
	AuditEntries() AuditEntries
	Overview() Overview

	// Coordination runs.
	Runs() Runs
	Seats() Seats
	Policies() Policies

	// The shared workspace.
	Statuses() Statuses
	Profiles() Profiles
	Claims() Claims
	Memories() Memories
	Goals() Goals
	Tasks() Tasks
	Vault() Vault
	Watches() Watches
	Search() Search

	// Atomic runs fn, and undoes its writes and events if it returns an error.
	Atomic(fn func() error) error
	// Announce queues an event, which the listener receives after the commit.
	Announce(Event)
	// Audit adds a row to the protocol's audit log.
	Audit(AuditEvent)
}

// FormatTime formats a time as the protocol does. The width is fixed because
// other programs sort these times as text.
func FormatTime(t time.Time) string {
	// Package time has a fast path for RFC3339, but not for a layout with milliseconds.
	text := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339)
	text = text[:len(text)-len("Z")]
	ms := t.Nanosecond() / 1e6
	return string(append(text, '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z'))
}
