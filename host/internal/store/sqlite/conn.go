package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/macp-host/macp-host/host/internal/store"
)

// conn is a connection that prepares each statement once. Statements run
// without a context: interrupting one would roll back its neighbours' work.
type conn struct {
	raw     *sql.Conn
	queries map[string]*sql.Stmt
	// statements are the driver's own, since database/sql copies every argument.
	statements map[string]driver.Stmt

	// These are empty, and are kept to reuse their capacity.
	spareArgs   []driver.NamedValue
	spareValues []any
	spareBuffer buffer
}

func openConn(ctx context.Context, db *sql.DB) (*conn, error) {
	raw, err := db.Conn(ctx)
	if err != nil {
		return nil, explain(err)
	}
	return &conn{raw: raw, queries: map[string]*sql.Stmt{}, statements: map[string]driver.Stmt{}}, nil
}

func (c *conn) prepared(query string) (*sql.Stmt, error) {
	if stmt := c.queries[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := c.raw.PrepareContext(context.Background(), query)
	if err == nil {
		c.queries[query] = stmt
	}
	return stmt, err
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

func (c *conn) exec(query string, args []any) (result sql.Result, err error) {
	named := c.spareArgs
	defer func() {
		clear(named)
		c.spareArgs = named[:0]
	}()
	for i, arg := range args {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		if err != nil {
			return nil, err
		}
		named = append(named, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	err = c.raw.Raw(func(raw any) (err error) {
		stmt := c.statements[query]
		if stmt == nil {
			stmt, err = raw.(driver.Conn).Prepare(query)
			if err != nil {
				return err
			}
			c.statements[query] = stmt
		}
		result, err = stmt.(driver.StmtExecContext).ExecContext(context.Background(), named)
		return err
	})
	return result, err
}

// script runs statements that are not worth preparing, or that act when prepared.
func (c *conn) script(statements string) error {
	_, err := c.raw.ExecContext(context.Background(), statements)
	return explain(err)
}

// rollback ends the transaction, which SQLite may already have done after an error.
func (c *conn) rollback() { (&tx{conn: c}).exec("ROLLBACK") }

func (c *conn) close() error {
	var err error
	for _, stmt := range c.queries {
		err = errors.Join(err, stmt.Close())
	}
	for _, stmt := range c.statements {
		err = errors.Join(err, c.raw.Raw(func(any) error { return stmt.Close() }))
	}
	return errors.Join(err, c.raw.Close())
}

var (
	errClosed    = fmt.Errorf("%w: it is closing", store.ErrUnavailable)
	errDamaged   = errors.New("the file is damaged")
	errNotSQLite = errors.New("it is not an SQLite database")
	errDiskFull  = diskError{fmt.Errorf("%w: the disk is full", store.ErrUnavailable)}
	errLocked    = fmt.Errorf("%w: another program holds the database's lock", store.ErrUnavailable)
)

// diskError marks an error from a disk that fails to read or write.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// explain says what an SQLite error means to an operator.
func explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch cause.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return errLocked
	case sqlite3.SQLITE_FULL:
		return errDiskFull
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return diskError{fmt.Errorf("%w: %w; check the disk's free space and the file's permissions", store.ErrUnavailable, err)}
	case sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", errDamaged, err)
	case sqlite3.SQLITE_NOTADB:
		return errNotSQLite
	}
	return err
}
