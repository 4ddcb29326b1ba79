//go:build unix

package host_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
)

func TestEmbedderLearnsThatItsDatabaseIsGone(t *testing.T) {
	db := filepath.Join(t.TempDir(), "bus.db")
	h, err := host.Open(t.Context(), host.Options{DB: db, CacheDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	require.NoError(t, os.Remove(db))

	_, err = h.Register(t.Context(), "ann", abi.RegisterInput{})
	require.ErrorIs(t, err, abi.ErrUnavailable)
	assert.ErrorContains(t, h.Run(t.Context()), "deleted or moved")
	assert.ErrorContains(t, h.Close(), "deleted or moved")
}
