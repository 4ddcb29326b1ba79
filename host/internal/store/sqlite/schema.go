package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

//go:embed protocol.sql
var protocolSQL string

//go:embed workspace.sql
var workspaceSQL string

// A migration's version is its place in name order, from 1. A released one is
// never edited.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const migrationNames = "migrations/*.sql"

// prepareFile inspects the file, and only then writes to it.
func prepareFile(ctx context.Context, c *conn, timeout time.Duration) error {
	migrations, err := fs.Glob(migrationFiles, migrationNames)
	if err != nil {
		return err
	}
	t := &tx{conn: c}
	t.exec("BEGIN")
	version, err := inspect(t, len(migrations))
	if err == nil && version == 0 {
		err = refuseClashes(ctx, t)
	}
	c.rollback()
	if err != nil {
		return err
	}
	if err := useWAL(ctx, c, timeout); err != nil {
		return err
	}
	if version < len(migrations) {
		return migrate(c, migrations)
	}
	// The reference implementation also does this at each open. If nothing is missing, it takes no lock.
	return c.script(workspaceSQL)
}

// inspect returns the version of the host's tables: 0 if there are none.
func inspect(t *tx, latest int) (version int, err error) {
	found, err := t.one(`SELECT 1 FROM sqlite_schema WHERE name = 'macp_host_migrations'`, nil, new(int))
	if err != nil || !found {
		return 0, err
	}
	if _, err := t.one(`SELECT ifnull(max(version), 0) FROM macp_host_migrations`, nil, &version); err != nil {
		return 0, fmt.Errorf("its table macp_host_migrations is not this host's: %w", err)
	}
	if version > latest {
		return 0, fmt.Errorf("a newer macp-host wrote it (format %d; this one reads up to %d); upgrade macp-host", version, latest)
	}
	return version, nil
}

// refuseClashes finds tables that have one of our names but are not ours.
func refuseClashes(ctx context.Context, t *tx) (err error) {
	var name string
	found, err := t.one(`SELECT name FROM sqlite_schema WHERE name LIKE 'macp\_host\_%' ESCAPE '\'`, nil, &name)
	if err != nil {
		return err
	}
	if found {
		return fmt.Errorf("it has a table or index %s that is not this host's", name)
	}

	scratch, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	c, err := openConn(ctx, scratch)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	if err := c.script(protocolSQL + workspaceSQL); err != nil {
		return err
	}
	model := &tx{conn: c}
	names, err := tables.Strings(model, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`)
	for _, table := range names {
		const columns = `SELECT name FROM pragma_table_info(?) ORDER BY name`
		want, _ := tables.Strings(model, columns, table)
		if got, _ := tables.Strings(t, columns, table); len(got) > 0 && !slices.Equal(got, want) {
			return fmt.Errorf("its table %s does not have the columns of a MACP bus; is it another program's database?", table)
		}
	}
	return errors.Join(err, model.err, t.err)
}

// useWAL retries by itself, because SQLite does not wait for the lock that
// changing the journal mode needs.
func useWAL(ctx context.Context, c *conn, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(5 * time.Millisecond) {
		err := c.script("PRAGMA journal_mode = WAL")
		if !errors.Is(err, errLocked) || time.Now().After(deadline) || ctx.Err() != nil {
			return err
		}
	}
}

func migrate(c *conn, migrations []string) error {
	t := &tx{conn: c}
	t.exec("BEGIN IMMEDIATE")
	defer c.rollback()
	// Another process may have got here first.
	version, err := inspect(t, len(migrations))
	if err != nil {
		return err
	}
	if err := c.script(protocolSQL + workspaceSQL); err != nil {
		return err
	}
	for ; version < len(migrations); version++ {
		statements, err := migrationFiles.ReadFile(migrations[version])
		if err == nil {
			err = c.script(string(statements))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", migrations[version], err)
		}
		t.exec(`INSERT INTO macp_host_migrations VALUES (?, ?)`, version+1, store.FormatTime(time.Now()))
	}
	t.exec("COMMIT")
	return t.err
}
