// Package tables holds the statements that both stores run, which is all of them except those
// for deliveries, state and the overview. They are written in the SQL that SQLite and PostgreSQL
// share, with SQLite's placeholders and index hints, which the PostgreSQL store translates.
//
// Each subject of store.Tx has a small type here. Package store documents its methods.
package tables

import "github.com/macp-host/macp-host/host/internal/store"

// Conn is what a store's transaction provides to this package. Its errors are sticky.
type Conn interface {
	// Scan reads each row into dest and calls next, until next returns false.
	Scan(query string, args, dest []any, next func() bool) error
	// Visit does the same as Scan, for a query of which few rows may be wanted. A store may
	// read it in pages, so the query must have a total order and no LIMIT.
	Visit(query string, args, dest []any, next func() bool) error
	// Write runs a statement, now or before the next read.
	Write(query string, args ...any)
	// Change runs a statement now, and returns how many rows it changed.
	Change(query string, args ...any) (int64, error)

	// Share keeps other writers from changing a scope until the transaction ends.
	// Lock keeps them from reading it too. In a store with one writer, both do nothing.
	Share(Scope)
	Lock(Scope)

	// Session implements store.Sessions.Get, through the store's cache.
	Session(agentID string) (*store.Session, error)
	// ForgetSession drops a session from that cache. It must be called before any change to what Session returns.
	ForgetSession(agentID string)
}

// Dialect is the SQL that the stores do not share.
type Dialect struct {
	// Millis returns an expression that reads one of the protocol's time columns as Unix milliseconds.
	Millis func(column string) string
	// HasTags is a condition that holds if the list in tags_json contains every tag of the list in its one parameter.
	HasTags string
	// Lease is an expression for store.Session.Lease, given a row s of sessions.
	Lease string
	// EmptyContent has the assignments that remove the content of a row of messages.
	EmptyContent string
}

// Tx implements the accessors of store.Tx that are the same in both stores. A store's transaction embeds it.
type Tx struct{ base base }

// NewTx returns the accessors for the transaction conn.
func NewTx(conn Conn, dialect *Dialect) Tx { return Tx{base{conn, dialect}} }

// base is what every subject needs. A subject is a struct of one pointer to it,
// which fits in an interface value without an allocation.
type base struct {
	conn    Conn
	dialect *Dialect
}

// shared takes a shared lock on a scope, and returns the connection.
func (t *base) shared(s Scope) Conn {
	t.conn.Share(s)
	return t.conn
}

// locked takes an exclusive lock on a scope, and returns the connection.
func (t *base) locked(s Scope) Conn {
	t.conn.Lock(s)
	return t.conn
}
