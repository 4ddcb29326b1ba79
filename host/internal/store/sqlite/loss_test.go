//go:build unix

package sqlite

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/store"
)

func TestWriteDuringWhichTheFileIsDeletedIsNotConfirmed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "bus.db")
		s, err := Open(t.Context(), path, Options{AlwaysPoll: true})
		require.NoError(t, err)
		waiting := make(chan error)
		go func() { waiting <- s.Await(t.Context(), "bob", func(store.Tx) (bool, error) { return false, nil }) }()
		synctest.Wait()

		err = s.Write(t.Context(), func(tx store.Tx) error {
			tx.Sessions().Put(store.Session{AgentID: "bob", ID: "s", Name: "bob"})
			return os.Remove(path)
		})
		for _, err := range []error{err, <-waiting, s.Read(t.Context(), func(store.Tx) error { return nil }),
			s.Ping(t.Context()), s.Close()} {
			assert.ErrorIs(t, err, store.ErrUnavailable)
			assert.ErrorContains(t, err, "deleted or moved")
		}
		assert.NoFileExists(t, path)
	})
}

func TestPlainCopyOverTheFileIsNoticed(t *testing.T) {
	t.Parallel()
	// use opens a bus, sends one message and returns the closed file.
	use := func(path, content string) []byte {
		s, err := Open(t.Context(), path, Options{Relaxed: true})
		require.NoError(t, err)
		require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
			tx.Sessions().Put(store.Session{AgentID: "bob", ID: "s", Name: "bob"})
			return sends(content)(tx)
		}))
		require.NoError(t, s.Close())
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		return file
	}
	other := filepath.Join(t.TempDir(), "other.db")
	use(other, "a")
	use(other, "b")
	for _, name := range []string{"an earlier copy", "another bus that is further on"} {
		path := filepath.Join(t.TempDir(), "bus.db")
		copied := use(path, "first")
		use(path, "second")
		if name != "an earlier copy" {
			copied = use(other, "c")
		}
		s, err := Open(t.Context(), path, Options{Relaxed: true})
		require.NoError(t, err)
		require.NoError(t, s.Write(t.Context(), sends("third")))
		require.NoError(t, os.WriteFile(path, copied, 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Second))) // the clock of files is coarse
		assert.ErrorContains(t, s.Write(t.Context(), sends("fourth")), "overwritten", name)
		require.Error(t, s.Close())
		left, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(copied, left), "the copy stays as it was")
	}
}

func TestOtherProgramsMaintenanceIsNotALoss(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{Relaxed: true})
	path := s.writer.files.target
	sent := 0
	for _, statement := range []string{
		`SELECT 1`, `CREATE TABLE other AS SELECT zeroblob(1000000) AS filler`, `DELETE FROM other`, `VACUUM`, `DROP TABLE other`,
		`PRAGMA auto_vacuum = FULL; VACUUM`, `CREATE TABLE other AS SELECT zeroblob(1000000) AS filler`, `DELETE FROM other`, `ANALYZE`,
	} {
		file.Run(statement)
		for _, mode := range []string{"PASSIVE", "TRUNCATE"} {
			file.Run(`PRAGMA wal_checkpoint(` + mode + `)`)
			sent++
			require.NoError(t, s.Write(t.Context(), sends(strings.Repeat("x", 5000+sent))), statement)
		}
	}
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(0, 0)))
	require.NoError(t, os.Chmod(path, 0o660))
	require.NoError(t, os.Link(path, path+".link"))
	assert.NoError(t, s.Write(t.Context(), sends("last")))
}

func TestPingFailsUntilThereIsRoomAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, file := open(t, Options{Relaxed: true})
		limitPages := func(n int) {
			require.NoError(t, s.Write(t.Context(), func(rows store.Tx) error {
				return rows.(*tx).conn.script(fmt.Sprint("PRAGMA max_page_count = ", n))
			}))
		}
		formats := file.Rows(`SELECT version FROM macp_host_migrations`)
		limitPages(300)
		require.NoError(t, s.Ping(t.Context()))
		require.Error(t, s.Write(t.Context(), sends(strings.Repeat("x", 1<<20))))
		require.NoError(t, s.Write(t.Context(), sends("small")))
		assert.ErrorContains(t, s.Ping(t.Context()), "the disk is full")

		limitPages(100_000)
		time.Sleep(probeInterval)
		assert.NoError(t, s.Ping(t.Context()), "with no other write, since a load balancer sends none")
		assert.Equal(t, formats, file.Rows(`SELECT version FROM macp_host_migrations`))
	})
}
