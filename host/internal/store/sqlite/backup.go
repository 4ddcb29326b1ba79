package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
)

// asItIs opens a bus without creating or migrating it, so that it can be saved or examined before an upgrade.
func asItIs(ctx context.Context, path string, fn func(*conn) error) (err error) {
	abs, err := filepath.Abs(path)
	if err != nil {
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

// Backup writes one moment of a bus to a new file, compactly, while others go on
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
	if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(target), ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	name, err := filepath.Abs(draft.Name())
	if err == nil {
		err = asItIs(ctx, path, func(c *conn) error {
			_, err := c.raw.ExecContext(ctx, `VACUUM INTO ?`, name)
			return explain(err)
		})
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("copying %s: %w", path, err)
	}
	if err := os.Rename(name, target); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(target)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close()) // Windows cannot sync a folder
	}
	return nil
}
