package sqlite

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestClosingTheWatcherKeepsSQLitesLocks(t *testing.T) {
	t.Parallel()
	s, _ := open(t, Options{})
	for _, path := range []string{s.writer.files.target, s.writer.files.index.path} {
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close() // not sooner, since this drops the locks too
		isLocked := func() bool {
			// Unlike F_GETLK, this also finds the locks of the calling process.
			lock := unix.Flock_t{Type: unix.F_WRLCK}
			require.NoError(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock))
			return lock.Type != unix.F_UNLCK
		}
		require.True(t, isLocked(), path)
		require.NoError(t, watchFiles(s.writer.log.path).Close())
		assert.True(t, isLocked(), path)
	}
}
