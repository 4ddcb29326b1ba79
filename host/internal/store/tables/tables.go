// Package tables holds the statements that both stores run: all but those for
// mail and state. They are in the SQL that SQLite and PostgreSQL share, with
// SQLite's placeholders and index hints, which the other store translates.
package tables

import "github.com/macp-host/macp-host/host/internal/store"

// Conn is a store's side of a transaction. Its first failure sticks.
type Conn interface {
	// Scan reads each row into dest and calls next, until that returns false.
	Scan(query string, args, dest []any, next func() bool) error
	// Visit is Scan, for a query in a total order of which few rows may be wanted.
	Visit(query string, args, dest []any, next func() bool) error
	Write(query string, args ...any)
	// Change is Write, and returns how many rows it changed.
	Change(query string, args ...any) (int64, error)

	// Share keeps other writers from changing a scope until the transaction
	// ends, and Lock from reading it too. A store with one writer does nothing.
	Share(Scope)
	Lock(Scope)

	Session(agentID string) (*store.Session, error)
	// ForgetSession comes before a change to what Session returns.
	ForgetSession(agentID string)
}

// Dialect is the SQL that the stores do not share.
type Dialect struct {
	// Millis reads a column that has a time as text, as Unix milliseconds.
	Millis func(column string) string
	// HasTags is true if the list tags_json has all of the list in its one parameter.
	HasTags string
	// Lease is store.Session's, for the session s.
	Lease string
}

// Tx is the part of a store.Tx that is the same in both stores.
type Tx struct {
	conn    Conn
	dialect *Dialect
}

// On returns the methods for one transaction.
func On(conn Conn, dialect *Dialect) Tx { return Tx{conn, dialect} }

// Scope is a set of rows that are locked as one.
type Scope struct {
	Kind Kind
	ID   string
}

// Kind is what a scope covers. Hosts of different releases must agree on the values.
type Kind byte

// These have an id.
const (
	OfSession    Kind = 's' // an agent's session, status, lease and list of channels
	OfQueue      Kind = 'q' // an agent's pending mail
	OfStorage    Kind = 'o' // an agent's state, timers and usage
	OfMessage    Kind = 'm'
	ofRecord     Kind = 'e'
	ofSessionID  Kind = 'i'
	ofChannel    Kind = 'c'
	ofReceipt    Kind = 'k'
	ofDeadLetter Kind = 'd'
	ofTick       Kind = 't'
	ofRun        Kind = 'r'
	ofRunKey     Kind = 'y'
	ofPolicy     Kind = 'p'
)

// These are read by filters, which only a lock on all their rows can cover. No send takes one alone.
var (
	allAssistants = Scope{Kind: 'A'}
	allClaims     = Scope{Kind: 'C'}
	allGuards     = Scope{Kind: 'G'}
	allMemories   = Scope{Kind: 'M'}
	allProfiles   = Scope{Kind: 'P'}
	allTasks      = Scope{Kind: 'T'} // and goals
	allTokens     = Scope{Kind: 'K'}
	allDocs       = Scope{Kind: 'V'}
	allWatches    = Scope{Kind: 'W'}
	allFinished   = Scope{Kind: 'F'} // what retention removes
)

func (t Tx) shared(s Scope) Conn {
	t.conn.Share(s)
	return t.conn
}

func (t Tx) locked(s Scope) Conn {
	t.conn.Lock(s)
	return t.conn
}
