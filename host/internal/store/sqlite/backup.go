package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
)

// withoutMigrating opens a bus without creating or migrating it, so that it can be copied or checked before an upgrade.
func withoutMigrating(ctx context.Context, path string, fn func(*conn) error) (err error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := prepareLogFiles(abs, slog.Default()); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", fileURI(abs, url.Values{"mode": {"rw"}, "_pragma": {"busy_timeout(5000)"}}))
	if err != nil {
		return err
	}
	defer db.Close()
	c, err := openConn(ctx, db)
	if err != nil {
		return err
	}
	defer c.close()
	if found, err := (&tx{conn: c}).one(`SELECT 1 FROM sqlite_schema WHERE name = 'ack_states'`, nil, new(int)); err != nil {
		return err
	} else if !found {
		return errors.New("it holds no MACP bus")
	}
	return fn(c)
}

// Backup writes a compact snapshot of a bus to a new file, while other programs keep
// writing. The file appears whole or not at all.
func Backup(ctx context.Context, path, target string) error {
	if _, name := filepath.Split(target); name == "" || target == "-" {
		return fmt.Errorf("%q is not the name of a file", target)
	}
	// SQLite would apply a log that it finds there to the copy.
	for _, name := range []string{target, target + "-wal"} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s exists; name a new file", name)
		}
	}
	err := writeCopy(target, func(draft string) error {
		return withoutMigrating(ctx, path, func(c *conn) error { return c.vacuumInto(ctx, draft) })
	})
	if err != nil {
		return fmt.Errorf("copying %s: %w", path, err)
	}
	return nil
}

func (c *conn) vacuumInto(ctx context.Context, path string) error {
	_, err := c.raw.ExecContext(ctx, `VACUUM INTO ?`, path)
	return explain(err)
}

// writeCopy calls fill on an empty, private file, and then renames that file to target.
func writeCopy(target string, fill func(draft string) error) error {
	folder, err := filepath.Abs(filepath.Dir(target))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(fill(draft.Name()), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), target); err != nil {
		return err
	}
	if opened, err := os.Open(folder); err == nil {
		_ = errors.Join(opened.Sync(), opened.Close()) // Windows cannot sync a folder
	}
	return nil
}
