package folders_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops/folders"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestBackupOfABusCannotBeRead(t *testing.T) {
	t.Parallel()
	db, dir := filepath.Join(t.TempDir(), "bus.db"), t.TempDir()
	s, err := sqlite.Open(t.Context(), db, sqlite.Options{})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	require.NoError(t, sqlite.Backup(t.Context(), db, filepath.Join(dir, "monday.bak")))
	testenv.OpenSQL(t, filepath.Join(dir, "other.db")).Run(`CREATE TABLE orders (id)`)
	testenv.WriteFiles(t, dir, map[string]string{"schema.sql": "CREATE TABLE ack_states", "empty": ""})

	folder, err := folders.Open(abi.Folder{Path: dir}, nil)
	require.NoError(t, err)
	defer folder.Close()
	for _, path := range []string{db, filepath.Join(dir, "monday.bak")} {
		holder, err := folders.Open(abi.Folder{Path: filepath.Dir(path)}, nil)
		require.NoError(t, err)
		_, err = holder.Read(&abi.ReadFileInput{Path: filepath.Base(path), Offset: 4096, Length: 100})
		assert.ErrorIs(t, err, abi.ErrForbidden, path)
		holder.Close()
	}
	for _, name := range []string{"other.db", "schema.sql", "empty"} {
		_, err := folder.Read(&abi.ReadFileInput{Path: name, Length: 100})
		assert.NoError(t, err, name)
	}
}
