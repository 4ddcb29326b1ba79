package host_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, db string) *host.Host {
	h, err := host.Open(t.Context(), host.Options{DB: db, Logger: testenv.NewLog(t).Logger()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

func TestLoadRunAskClose(t *testing.T) {
	ctx, db, counter := t.Context(), filepath.Join(t.TempDir(), "bus.db"), testguest.Wasm(t, "counter")
	h := open(t, db)
	require.ErrorContains(t, h.Load(ctx, counter, host.PluginOptions{}), "not approved")
	require.ErrorContains(t, h.Load(ctx, counter, host.PluginOptions{Limits: abi.Limits{Batch: -1}}), "limits.batch must be at least 1")
	require.NoError(t, h.Load(ctx, counter, host.PluginOptions{ID: "tally", Approve: true}))
	ran := make(chan error)
	go func() { ran <- h.Run(ctx) }()

	// A second host on the file can take part, but not run plugins.
	other := open(t, db)
	require.ErrorContains(t, other.Load(ctx, counter, host.PluginOptions{Approve: true}), "another host holds")
	ann, err := other.Register(ctx, "ann", abi.RegisterInput{})
	require.NoError(t, err)
	reply, err := ann.Ask(ctx, "tally", abi.Draft{Content: "hi"})
	require.NoError(t, err)
	assert.Equal(t, "1 hi", reply.Content)
	_, err = ann.Ask(ctx, "tally", abi.Draft{Content: "refuse"})
	require.ErrorContains(t, err, "refused at 1")
	_, err = other.Register(ctx, "tally", abi.RegisterInput{})
	require.ErrorIs(t, err, abi.ErrForbidden)

	require.NoError(t, h.Close())
	require.NoError(t, <-ran)
	require.ErrorIs(t, h.Load(ctx, counter, host.PluginOptions{}), abi.ErrUnavailable)
	assert.NoError(t, other.Load(ctx, counter, host.PluginOptions{Approve: true}), "closing frees the file")
}

func TestReloadKeepsStateAndSurvivesABadModule(t *testing.T) {
	ctx, counter := t.Context(), testguest.Wasm(t, "counter")
	h, options := open(t, filepath.Join(t.TempDir(), "bus.db")), host.PluginOptions{ID: "tally", Approve: true}
	require.NoError(t, h.Load(ctx, counter, options))
	go func() { _ = h.Run(ctx) }()
	ann, err := h.Register(ctx, "ann", abi.RegisterInput{})
	require.NoError(t, err)
	answers := func(want string) {
		reply, err := ann.Ask(ctx, "tally", abi.Draft{Content: "hi"})
		require.NoError(t, err)
		assert.Equal(t, want, reply.Content)
	}
	answers("1 hi")
	require.NoError(t, h.Reload(ctx, counter, options))
	answers("2 hi")
	bad := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"bad.wasm": "text"}), "bad.wasm")
	require.ErrorContains(t, h.Reload(ctx, bad, options), "not a WebAssembly module")
	answers("3 hi")
}

func TestAgentsAreSessions(t *testing.T) {
	ctx, h := t.Context(), open(t, filepath.Join(t.TempDir(), "bus.db"))
	stale, err := h.Register(ctx, "ann", abi.RegisterInput{})
	require.NoError(t, err)
	ann, err := h.Register(ctx, "ann", abi.RegisterInput{})
	require.NoError(t, err)
	_, err = stale.Poll(ctx, abi.PollInput{})
	require.ErrorIs(t, err, abi.ErrSessionUnknown)

	_, err = ann.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: "ann", Draft: abi.Draft{Content: "\xff"}})
	require.ErrorIs(t, err, abi.ErrInvalid)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = ann.Poll(cancelled, abi.PollInput{WaitMs: 60_000})
	require.ErrorIs(t, err, context.Canceled)

	waited := make(chan error)
	go func() {
		_, err := ann.Poll(ctx, abi.PollInput{WaitMs: 60_000})
		waited <- err
	}()
	require.NoError(t, h.Close())
	assert.ErrorIs(t, <-waited, abi.ErrUnavailable)
}
