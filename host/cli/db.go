package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func dbCommand() *cobra.Command {
	prune := withJSON(command("prune", "Remove old finished messages, journals, runs, conversations and audit entries", 0, 0, pruneDB))
	prune.Flags().Duration("older-than", 0, "the `age` from which to remove, such as 168h (default: the setting retention)")
	move := withJSON(command("copy", "Copy the bus's file to an empty PostgreSQL database, and check the copy", 0, 0, copyDB))
	move.Flags().String("to", "", "the database's `URL`, such as postgres://macp@db.example/macp")
	return group("db", "Back up, check, prune and move the bus",
		command("backup FILE", "Copy the bus to a new file, also while a host is serving", 1, 1, backUpDB),
		withJSON(command("check", "Read the whole file, and report any damage", 0, 0, checkDB)),
		prune, move)
}

// existingDB returns the path of the SQLite file, for commands that read it directly.
func (in *invocation) existingDB(onPostgreSQL string) (path string, err error) {
	switch err = in.configure(); {
	case err != nil:
		return "", err
	case in.config.DBURL != "":
		err = fmt.Errorf("this is for an SQLite file, and the bus is %s; %s", in.config.DBName, onPostgreSQL)
	case in.fileIsMissing():
		_, err = in.noBus()
	}
	return in.config.DBPath, err
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/(1<<20)) }

func backUpDB(in *invocation) error {
	path, err := in.existingDB("use pg_dump")
	if err != nil {
		return err
	}
	if err := sqlite.Backup(in.ctx, path, in.args[0]); err != nil {
		return err
	}
	info, err := os.Stat(in.args[0])
	if err == nil {
		fmt.Fprintf(in.out, "Wrote %s (%s).\n", plain.Line(in.args[0]), megabytes(info.Size()))
	}
	return err
}

func checkDB(in *invocation) error {
	path, err := in.existingDB("use pg_amcheck")
	if err != nil {
		return err
	}
	report, err := sqlite.Check(in.ctx, path)
	if err != nil {
		return err
	}
	in.show(report, func() {
		for _, problem := range report.Problems {
			fmt.Fprintln(in.out, plain.Text(problem))
		}
		if report.Problems == nil {
			fmt.Fprintf(in.out, "%s is sound: %d deliveries in %s, of which %s is free.\n",
				plain.Line(path), report.Deliveries, megabytes(report.Bytes), megabytes(report.FreeBytes))
		}
	})
	if report.Problems != nil {
		return fmt.Errorf("%s is damaged; keep a copy of it, and restore a backup", path)
	}
	return nil
}

func pruneDB(in *invocation) error {
	age, _ := in.cmd.Flags().GetDuration("older-than")
	if in.cmd.Flag("older-than").Changed && age < time.Millisecond {
		return usagef("--older-than must be at least 1ms")
	}
	if err := in.configure(); err != nil {
		return err
	}
	if in.fileIsMissing() {
		_, err := in.noBus()
		return err
	}
	age = cmp.Or(age, time.Duration(in.config.Retention))
	if age == 0 {
		return usagef("give --older-than, such as 168h, or set retention in macp.yaml")
	}
	client, err := in.connect()
	if err != nil {
		return err
	}
	var p store.Pruned
	body := shape.Encode(httpapi.PruneRequest{OlderThanMs: age.Milliseconds()})
	if err := client.Do(in.ctx, http.MethodPost, "/v1/prune", body, &p); err != nil {
		return err
	}
	in.show(p, func() {
		fmt.Fprintf(in.out,
			"Removed %d deliveries, %d rows of the protocol's audit table, %d audit entries, %d receipts, "+
				"%d runs, %d conversations and %d journals.\n",
			p.Deliveries, p.AuditRows, p.AuditEntries, p.Receipts, p.Runs, p.Conversations, p.Journals)
	})
	return nil
}
