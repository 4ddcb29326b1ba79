package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A released migration is never edited. The format version is how many there are.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrationFiles() []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql")
	return files
}

// migrate brings a schema up to date, in one transaction, and returns its oid. Hosts that start together take turns.
func migrate(ctx context.Context, conn *pgx.Conn, schema string) (oid int32, err error) {
	if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return 0, fmt.Errorf("the database's encoding is %s; create one with ENCODING 'UTF8'", encoding)
	}
	files := migrationFiles()
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(t pgx.Tx) error {
		if _, err := t.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('macp-host ' || $1, 0))`, schema); err != nil {
			return err
		}
		version, err := formatVersion(ctx, t, schema)
		if err != nil {
			return err
		}
		if version > len(files) {
			return fmt.Errorf("its format is version %d, and this release knows up to %d; upgrade macp-host", version, len(files))
		}
		for i := version; i < len(files); i++ {
			script, _ := migrations.ReadFile(files[i])
			if _, err := t.Exec(ctx, fmt.Sprintf("%s;\nINSERT INTO macp_host_migrations VALUES (%d)", script, i+1)); err != nil {
				return fmt.Errorf("making format version %d in the schema %s: %w", i+1, schema, err)
			}
		}
		return t.QueryRow(ctx, `SELECT oid::integer FROM pg_namespace WHERE nspname = $1`, schema).Scan(&oid)
	})
	return oid, err
}

// refuseMisplacedBus keeps an empty bus from hiding the real one. If a pooler dropped search_path
// when the bus was made, its schema was made too, and its tables went on the role's own path.
func refuseMisplacedBus(ctx context.Context, conn *pgx.Conn, schema, busOnPath string) error {
	if busOnPath == "" || busOnPath == schema {
		return nil
	}
	var empty bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)
		AND NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = $1)`, schema).Scan(&empty)
	if err != nil || !empty {
		return err
	}
	return fmt.Errorf("the schema %[1]s is empty, and the schema %[2]s holds a bus, as happens if a pooler has ignored search_path; "+
		"to go on with that bus, put search_path=%[2]s in the URL; to start a new one, run DROP SCHEMA %[1]s", schema, busOnPath)
}

// formatVersion returns the schema's format version, and first creates the schema and its table of versions if needed.
// It checks before it creates them, since even IF NOT EXISTS needs the right to create.
func formatVersion(ctx context.Context, t pgx.Tx, schema string) (version int, err error) {
	const selectExisting = `
		SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
			EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'macp_host_migrations')`
	const createVersions = `CREATE TABLE macp_host_migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`
	var hasSchema, hasTable bool
	if err := t.QueryRow(ctx, selectExisting, schema).Scan(&hasSchema, &hasTable); err != nil {
		return 0, err
	}
	if !hasSchema {
		if _, err := t.Exec(ctx, `CREATE SCHEMA `+pgx.Identifier{schema}.Sanitize()); err != nil {
			return 0, err
		}
	}
	if !hasTable {
		if _, err := t.Exec(ctx, createVersions); err != nil {
			return 0, err
		}
	}
	err = t.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM macp_host_migrations`).Scan(&version)
	return version, err
}

var createTable = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)

// busTables lists the tables that an SQLite bus has too. The schema may also hold other programs' tables.
func busTables() (names []string) {
	for _, file := range migrationFiles() {
		script, _ := migrations.ReadFile(file)
		for _, match := range createTable.FindAllStringSubmatch(string(script), -1) {
			if !strings.HasPrefix(match[1], "macp_cluster_") {
				names = append(names, match[1])
			}
		}
	}
	return names
}
