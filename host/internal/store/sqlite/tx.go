package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/macp-host/macp-host/host/internal/store"
)

// tx is a store.Tx on one connection.
type tx struct {
	conn  *conn
	cache *cache
	// reading is the context of a read, which may be given up between rows.
	reading context.Context
	// err is the first statement that failed.
	err    error
	events []store.Event
	// These hold rows that are yet to be inserted.
	messages    []*store.Delivery
	audit, acks []any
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
	newest marks
}

// errSpoiled says that Atomic had writes to undo and no savepoint. The whole
// transaction must then be rolled back and run again.
var errSpoiled = errors.New("the transaction needs savepoints")

// Atomic implements store.Tx.
func (t *tx) Atomic(fn func() error) error {
	if t.savepoints {
		t.saveMessages()
		t.exec("SAVEPOINT part")
	}
	before := *t
	err := fn()
	if err != nil {
		t.events, t.audit, t.audited, t.acks = before.events, before.audit, before.audited, before.acks
	}
	if err != nil && t.writes > before.writes {
		t.cache.clear()
		t.messages, t.newest = nil, before.newest
		if t.savepoints {
			t.exec("ROLLBACK TO part")
		} else {
			t.err = cmp.Or(t.err, errSpoiled)
		}
	}
	if t.savepoints {
		t.exec("RELEASE part")
	}
	return cmp.Or(t.err, err)
}

// Announce implements store.Tx.
func (t *tx) Announce(e store.Event) { t.events = append(t.events, e) }

// write runs a statement that changes rows.
func (t *tx) write(query string, args ...any) {
	t.writes++
	t.exec(query, args...)
}

// change is write, and returns how many rows it changed.
func (t *tx) change(query string, args ...any) (int64, error) {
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
	var result sql.Result
	stmt, err := t.conn.prepared(query)
	if err == nil {
		result, err = stmt.ExecContext(context.Background(), args...)
	}
	t.err = explain(err)
	return result
}

// scan reads each row into dest and calls next, until that returns false.
func (t *tx) scan(query string, args []any, dest []any, next func() bool) error {
	if t.err == nil {
		t.err = explain(t.conn.scan(query, args, dest, next))
	}
	return t.err
}

func (c *conn) scan(query string, args []any, dest []any, next func() bool) error {
	stmt, err := c.prepared(query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(context.Background(), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if !next() {
			break
		}
	}
	return rows.Err()
}

// one reads the first row into dest, and reports whether there was one.
func (t *tx) one(query string, args []any, dest ...any) (found bool, err error) {
	err = t.scan(query, args, dest, func() bool {
		found = true
		return false
	})
	return found, err
}

func (t *tx) strings(query string, args ...any) ([]string, error) {
	return collect(t, query, args, func(s *string) []any { return []any{s} })
}

// each visits rows until visit returns false. Columns says where in a T each column goes.
func each[T any](t *tx, query string, args []any, columns func(*T) []any, visit func(T) bool) error {
	var row T
	var abandoned error
	err := t.scan(query, args, columns(&row), func() bool {
		if t.reading != nil {
			abandoned = t.reading.Err()
		}
		return abandoned == nil && visit(row)
	})
	return cmp.Or(err, abandoned)
}

// collect reads all rows.
func collect[T any](t *tx, query string, args []any, columns func(*T) []any) (all []T, err error) {
	err = each(t, query, args, columns, func(row T) bool {
		all = append(all, row)
		return true
	})
	return all, err
}

// first reads the first row, or returns nil.
func first[T any](t *tx, query string, args []any, columns func(*T) []any) (*T, error) {
	row := new(T)
	if found, err := t.one(query, args, columns(row)...); !found {
		return nil, err
	}
	return row, nil
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// where gathers the conditions of the filters that are set. Each choice of
// filters is a statement of its own, which can use its own index.
type where struct {
	sql  string
	args []any
}

func (w *where) and(condition, value string) {
	if value != "" {
		w.sql, w.args = w.sql+" AND "+condition, append(w.args, value)
	}
}
