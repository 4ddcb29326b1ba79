package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// tx is a store.Tx on one connection.
type tx struct {
	tables.Tx
	deliveries deliveries
	sessions   sessions
	timers     timers

	conn  *conn
	cache *cache
	// reading is the context of a read, which may be cancelled between rows.
	reading context.Context
	// err is the first statement that failed.
	err    error
	events []store.Event
	buffer
	// audited has the type of each row for audit_log.
	audited []string
	// writes counts statements that wrote, so that Atomic knows if there is
	// anything to undo.
	writes int
	// savepoints says whether Atomic sets one. They cost a fifth of the
	// throughput, and nearly every refusal comes before the first write.
	savepoints bool
	// began reports that the transaction got the lock.
	began bool
	// newest is where this transaction's own rows end.
	newest rowMarks
}

var dialect = tables.Dialect{
	Millis:       millisOf,
	HasTags:      `NOT EXISTS (SELECT value FROM json_each(?) EXCEPT SELECT value FROM json_each(tags_json))`,
	Lease:        `''`,
	EmptyContent: `content = ''`,
}

// millisOf reads a column of the protocol, in any form that SQLite knows, as
// Unix milliseconds.
func millisOf(column string) string {
	return "CAST(round(unixepoch(" + column + ", 'subsec') * 1000) AS INTEGER)"
}

func newTx(c *conn, cache *cache) *tx {
	t := &tx{conn: c, cache: cache, buffer: c.spareBuffer}
	t.Tx = tables.NewTx(t, &dialect)
	t.deliveries = deliveries{t, t.loadQueue}
	t.sessions = sessions{t.Tx.Sessions(), t}
	t.timers = timers{t.Tx.Timers(), t}
	return t
}

// errNeedsSavepoints says that Atomic had writes to undo and no savepoint. The whole
// transaction must then be rolled back and run again.
var errNeedsSavepoints = errors.New("the transaction needs savepoints")

// Atomic implements store.Tx.
func (t *tx) Atomic(fn func() error) error {
	if t.savepoints {
		t.flushMessages()
		t.exec("SAVEPOINT part")
	}
	before := undoPoint{events: t.events, audited: t.audited, audit: t.audit, acks: t.acks, writes: t.writes, newest: t.newest}
	err := fn()
	if err != nil {
		t.undo(&before)
	}
	if t.savepoints {
		t.exec("RELEASE part")
	}
	if t.err != nil {
		return t.err
	}
	return err
}

// undoPoint is the state of a transaction at the start of Atomic.
type undoPoint struct {
	events  []store.Event
	audited []string
	audit   []store.AuditEvent
	acks    []ack
	writes  int
	newest  rowMarks
}

// undo returns the transaction to an earlier state. If that needs a savepoint and there is none, it fails the transaction.
func (t *tx) undo(to *undoPoint) {
	t.events = to.events
	t.audited = to.audited
	t.audit = to.audit
	t.acks = to.acks
	if t.writes == to.writes {
		return
	}
	t.cache.clear()
	t.messages = nil
	t.stateChanges = nil
	t.newest = to.newest
	if t.savepoints {
		t.exec("ROLLBACK TO part")
	} else {
		t.fail(errNeedsSavepoints)
	}
}

// fail sets the transaction's error, unless it already has one.
func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Announce implements store.Tx.
func (t *tx) Announce(e store.Event) { t.events = append(t.events, e) }

// Write implements tables.Conn.
func (t *tx) Write(query string, args ...any) {
	t.writes++
	t.exec(query, args...)
}

// Change implements tables.Conn.
func (t *tx) Change(query string, args ...any) (int64, error) {
	t.writes++
	if result := t.exec(query, args...); t.err == nil {
		return result.RowsAffected()
	}
	return 0, t.err
}

func (t *tx) exec(query string, args ...any) sql.Result {
	if t.err != nil {
		return nil
	}
	result, err := t.conn.exec(query, args)
	t.err = explain(err)
	return result
}

// Scan implements tables.Conn.
func (t *tx) Scan(query string, args []any, dest []any, next func() bool) error {
	var abandoned error
	if t.err == nil {
		t.err = explain(t.conn.scan(query, args, dest, func() bool {
			if t.reading != nil {
				abandoned = t.reading.Err()
			}
			return abandoned == nil && next()
		}))
	}
	if t.err != nil {
		return t.err
	}
	return abandoned
}

// Visit implements tables.Conn. It needs no pages, because SQLite produces rows on demand.
func (t *tx) Visit(query string, args, dest []any, next func() bool) error {
	return t.Scan(query, args, dest, next)
}

// Share implements tables.Conn.
func (*tx) Share(tables.Scope) {}

// Lock implements tables.Conn.
func (*tx) Lock(tables.Scope) {}

func (t *tx) one(query string, args []any, dest ...any) (found bool, err error) {
	return tables.One(t, query, args, dest...)
}
