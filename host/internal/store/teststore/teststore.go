// Package teststore runs a package's tests on both stores: on SQLite as they
// are, and on PostgreSQL in a second process that Again starts.
package teststore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

const variable = "MACP_TEST_POSTGRES"

// OnPostgreSQL reports whether this is the second process.
func OnPostgreSQL() bool { return os.Getenv(variable) != "" }

// Again runs the package's other tests on PostgreSQL.
func Again(t *testing.T) {
	if OnPostgreSQL() {
		return
	}
	args := []string{"-test.v", "-test.parallel=4"} // more would use up the server's connections
	if deadline, ok := t.Deadline(); ok {
		args = append(args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10)) // so that its own report is seen
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...) //nolint:gosec // this very test
	cmd.Env = append(os.Environ(), variable+"="+testpg.New(t).URL())
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", regexp.MustCompile(`(?m)^\s*(=== |--- PASS).*\n`).ReplaceAll(out, nil))
	passed := strings.Count(string(out), "\n--- PASS")
	require.Positive(t, passed)
	skipped := regexp.MustCompile(`--- SKIP: \S+`).FindAllString(string(out), -1)
	t.Logf("%d passed, and these were skipped:\n%s", passed, strings.Join(skipped, "\n"))
}

// SkipRepeat keeps Again from repeating a test that does not depend on the store.
func SkipRepeat(t testing.TB) {
	if OnPostgreSQL() {
		t.Skip("the test does not depend on the store")
	}
}

// OnlyFile skips, on PostgreSQL, a test of what only an SQLite file has.
func OnlyFile(t testing.TB, what string) {
	if OnPostgreSQL() {
		t.Skip("only a file has " + what)
	}
}

// spare holds schemas that have been emptied, which is quicker than making one.
var spare struct {
	sync.Mutex
	urls []string
	made int
}

// Name returns the path or the URL of a new bus. Any statements are run on a file before a host
// first sees it. For PostgreSQL, that file is then copied.
func Name(t testing.TB, statements ...string) string {
	path := filepath.Join(t.TempDir(), "bus.db")
	if statements != nil {
		file := testenv.OpenSQL(t, path)
		for _, s := range statements {
			file.Run(s)
		}
	}
	if !OnPostgreSQL() {
		return path
	}
	url := emptySchema(t)
	if statements != nil {
		require.NoError(t, Open(t, path).Close())
		target := Open(t, url).(*postgres.Store)
		require.NoError(t, sqlite.Export(t.Context(), path, func(from store.Source) error {
			done, err := target.Import(t.Context(), from)
			require.Empty(t, done.LeftOut)
			return errors.Join(err, target.Close())
		}))
	}
	return url
}

func emptySchema(t testing.TB) string {
	spare.Lock()
	defer spare.Unlock()
	if len(spare.urls) == 0 {
		spare.made++
		spare.urls = append(spare.urls, fmt.Sprintf("%s&search_path=bus%d", os.Getenv(variable), spare.made))
	}
	url := spare.urls[0]
	spare.urls = spare.urls[1:]
	t.Cleanup(func() {
		require.NoError(t, empty(url))
		spare.Lock()
		defer spare.Unlock()
		spare.urls = append(spare.urls, url)
	})
	return url
}

func empty(url string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Usage goes last, since triggers write to it.
	_, err = conn.Exec(ctx, `DO $$ DECLARE name text; BEGIN
		FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema AND tablename <> 'macp_host_migrations'
			ORDER BY tablename = 'macp_host_usage' LOOP
			EXECUTE format('DELETE FROM %I', name);
		END LOOP;
		PERFORM setval(oid, 1, false) FROM pg_class WHERE relkind = 'S' AND relnamespace = current_schema::regnamespace;
	END $$`)
	return err
}

// Open opens a bus from Name until the test ends.
func Open(t testing.TB, name string) (s store.Store) {
	var err error
	if pgurl.IsURL(name) {
		s, err = postgres.Open(t.Context(), name, postgres.Options{Relaxed: true})
	} else {
		s, err = sqlite.Open(t.Context(), name, sqlite.Options{Relaxed: true})
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}
