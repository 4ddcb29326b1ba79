package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/macp-host/macp-host/host/internal/store"
)

// conn is a connection that prepares each statement once. Statements run
// without a context: interrupting one would roll back its neighbours' work.
type conn struct {
	raw        *sql.Conn
	statements map[string]*sql.Stmt
}

func openConn(ctx context.Context, db *sql.DB) (*conn, error) {
	raw, err := db.Conn(ctx)
	if err != nil {
		return nil, explain(err)
	}
	return &conn{raw: raw, statements: map[string]*sql.Stmt{}}, nil
}

func (c *conn) prepared(query string) (*sql.Stmt, error) {
	if stmt := c.statements[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := c.raw.PrepareContext(context.Background(), query)
	if err == nil {
		c.statements[query] = stmt
	}
	return stmt, err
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
	for _, stmt := range c.statements {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.raw.Close())
}

var (
	errClosed  = fmt.Errorf("%w: it is closing", store.ErrUnavailable)
	errDamaged = errors.New("the file is damaged")
	errLocked  = fmt.Errorf("%w: another program holds the database's lock", store.ErrUnavailable)
)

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
		return fmt.Errorf("%w: the disk is full", store.ErrUnavailable)
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return fmt.Errorf("%w: %w; check the disk's free space and the file's permissions", store.ErrUnavailable, err)
	case sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %w", errDamaged, err)
	case sqlite3.SQLITE_NOTADB:
		return errors.New("it is not an SQLite database")
	}
	return err
}
