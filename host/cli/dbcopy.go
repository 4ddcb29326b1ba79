package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/plain"
)

func copyDB(in *invocation) error {
	url := strings.TrimSpace(in.flag("to"))
	if url == "" {
		return usagef("give --to, with the URL of a PostgreSQL database")
	}
	name, err := pgurl.Name(url)
	if err != nil {
		return usageError{err}
	}
	path, err := in.existingDB("name the file with --db")
	if err != nil {
		return err
	}
	// Messages that a host accepted after the copy would be left behind.
	lock, err := hostlock.Acquire(path)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Release() }()
	// Opening brings the file's tables up to date.
	if err := in.open(); err != nil {
		return err
	}
	target, err := postgres.Open(in.ctx, url, postgres.Options{})
	if err != nil {
		return err
	}
	var done postgres.Imported
	err = sqlite.Export(in.ctx, path, func(from store.Source) (err error) {
		done, err = target.Import(in.ctx, from)
		return err
	})
	if err = errors.Join(err, target.Close()); err != nil {
		return fmt.Errorf("copying to %s: %w", name, err)
	}
	in.show(done, func() {
		var rows int64
		for _, n := range done.Rows {
			rows += n
		}
		fmt.Fprintf(in.out, "Copied %d rows, %d of them deliveries, to %s. Each read back the same.\n",
			rows, done.Rows["messages"], plain.Line(name))
		if done.LeftOut != nil {
			fmt.Fprintf(in.out, "Left out, as not part of a bus: %s.\n", plain.Line(strings.Join(done.LeftOut, ", ")))
		}
		fmt.Fprintln(in.out, "Set dbPath, MACP_DB_PATH or --db to the URL. "+
			"The file still holds the bus, and what is sent there from now on stays there.")
	})
	return nil
}
