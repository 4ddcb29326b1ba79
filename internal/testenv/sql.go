package testenv

import (
	"cmp"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the drivers
	_ "modernc.org/sqlite"
)

// SQL is a plain connection to a bus, as another program would have.
type SQL struct {
	t testing.TB
	*sql.DB
	postgres bool
}

// OpenSQL opens a file or a URL until the test ends. PostgreSQL is made to answer as SQLite would.
func OpenSQL(t testing.TB, name string) SQL {
	t.Helper()
	driver, postgres := "pgx", strings.HasPrefix(name, "postgres://")
	if !postgres {
		driver, name = "sqlite", name+"?_pragma=busy_timeout(30000)"
	}
	db, err := sql.Open(driver, name)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return SQL{t, db, postgres}
}

var placeholder = regexp.MustCompile(`\?\d*`)

func (s SQL) translate(query string, args []any) (string, []any) {
	if !s.postgres {
		return query, args
	}
	n := 0
	query = strings.ReplaceAll(query, "_json ->", "_json::json ->")
	return placeholder.ReplaceAllStringFunc(query, func(p string) string {
		n++
		return "$" + cmp.Or(p[1:], strconv.Itoa(n))
	}), append([]any{pgx.QueryExecModeSimpleProtocol}, args...)
}

func format(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	case time.Time:
		return v.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return fmt.Sprint(value)
}

// ownColumns are those that a table has only in PostgreSQL.
var ownColumns = []string{"rowid", "content_bytes", "pending", "lost", "revision"}

// Run runs statements.
func (s SQL) Run(statements string, args ...any) {
	s.t.Helper()
	if s.postgres {
		// What a host keeps up when it writes messages.
		statements = strings.TrimRight(statements, "; \t\n") + `; UPDATE sequence_counters SET revision = revision + 1;
			UPDATE messages SET content_bytes = octet_length(content) WHERE content_bytes <> octet_length(content)`
	}
	statements, args = s.translate(statements, args)
	if _, err := s.ExecContext(s.t.Context(), statements, args...); err != nil {
		s.t.Fatalf("%s: %v", statements, err)
	}
}

// Rows returns each row as its values with "|" between them.
func (s SQL) Rows(query string, args ...any) (lines []string) {
	s.t.Helper()
	query, args = s.translate(query, args)
	rows, err := s.QueryContext(s.t.Context(), query, args...)
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		values, texts := make([]any, len(columns)), []string(nil)
		for i := range values {
			values[i] = &values[i]
		}
		err = rows.Scan(values...)
		for i, value := range values {
			if !s.postgres || !strings.Contains(query, "SELECT *") || !slices.Contains(ownColumns, columns[i]) {
				texts = append(texts, format(value))
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err != nil || rows.Err() != nil {
		s.t.Fatalf("%s: %v %v", query, err, rows.Err())
	}
	return lines
}

// Value returns the rows of a query on one line.
func (s SQL) Value(query string, args ...any) string {
	s.t.Helper()
	return strings.Join(s.Rows(query, args...), " ")
}

// Dump returns every row of every table.
func (s SQL) Dump() (lines []string) {
	s.t.Helper()
	tables := `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name`
	if s.postgres {
		tables = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema AND tablename NOT LIKE 'macp_cluster%' ORDER BY 1`
	}
	for _, table := range s.Rows(tables) {
		for _, row := range s.Rows(`SELECT * FROM ` + table) {
			lines = append(lines, table+": "+row)
		}
	}
	return lines
}

// RefuseInserts makes those into a table fail, until allow is called.
func (s SQL) RefuseInserts(table string) (allow func()) {
	s.t.Helper()
	if s.postgres {
		s.Run(`ALTER TABLE ` + table + ` ADD CONSTRAINT refuse CHECK (false) NOT VALID`)
		return func() { s.Run(`ALTER TABLE ` + table + ` DROP CONSTRAINT refuse`) }
	}
	s.Run(`CREATE TRIGGER refuse_` + table + ` BEFORE INSERT ON ` + table + ` BEGIN SELECT RAISE(ABORT, 'no'); END`)
	return func() { s.Run(`DROP TRIGGER refuse_` + table) }
}
