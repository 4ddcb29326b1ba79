//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func serveWithUsualUmask(p *testcli.Project, flags string) {
	p.Start("sh", "-c", `umask 022 && exec "$0" serve `+flags, testcli.Binary).Printed.Await(p, "msg=ready")
}

func TestNewFilesArePrivate(t *testing.T) {
	t.Parallel()
	const usual = ".macp/team.macp.db"
	for name, c := range map[string]struct{ first, db string }{
		"serve":           {"true", usual},
		"init":            {"$HOST init", usual},
		"plugins install": {"$HOST plugins install --yes " + counter(t), usual},
		"a named file":    {"true", "bus.db"},
		"a link":          {"ln -s bus.db link.db; $HOST call register --db link.db", "bus.db"},
		"a backup":        {"$HOST call register --db bus.db; $HOST db backup --db bus.db $DB", usual},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			shell(p, "umask 022; HOST="+testcli.Binary+"; "+c.first)
			serveWithUsualUmask(p, "--db "+c.db)
			db := filepath.Join(p.Dir, c.db)
			for _, suffix := range []string{"", "-wal", "-shm", "-token", "-host.json"} {
				assert.Equal(t, fs.FileMode(0o600), modeOf(t, db+suffix), suffix)
			}
			if c.db == usual {
				assert.Equal(t, fs.FileMode(0o700), modeOf(t, filepath.Dir(db)))
			}
		})
	}
}

func TestModeOfAnExistingFileIsKept(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	db := filepath.Join(p.Dir, "bus.db")
	p.OK("call", "register", "--db", db)
	for _, c := range []struct {
		folder, file fs.FileMode
		warns        bool
	}{
		{0o755, 0o644, true},
		{0o700, 0o644, false},
		{0o755, 0o640, false},
		{0o755, 0o666, false},
		{0o755, 0o604, false},
		{0o755, 0o660, false},
	} {
		require.NoError(t, os.Chmod(p.Dir, c.folder))
		require.NoError(t, os.Chmod(db, c.file))
		printed := p.Exec("call", "register", "--db", db).Stderr
		if c.warns {
			assert.Contains(t, printed, "chmod 600")
		} else {
			assert.Empty(t, printed, c.file)
		}
		assert.Equal(t, c.file, modeOf(t, db))
	}
	serveWithUsualUmask(p, "--db bus.db")
	assert.Equal(t, fs.FileMode(0o660), modeOf(t, db+"-wal"), "the group can write the log too")

	require.NoError(t, os.Chmod(db, 0o600))
	p.OK("db", "check", "--db", db)
	assert.Equal(t, fs.FileMode(0o600), modeOf(t, db+"-wal"), "the log follows the file")
}
