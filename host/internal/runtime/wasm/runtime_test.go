package wasm

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/testwasm"
)

var discard = slog.New(slog.DiscardHandler)

// compile compiles a guest in a new runtime whose instances share 4 MB.
func compile(t *testing.T, guest testwasm.Module) *Module {
	t.Helper()
	limits := runtime.Limits{MemoryMB: 2, CPU: 100 * time.Millisecond, Timeout: time.Minute}
	m, err := New(config.Sandbox{MemoryMB: 4}, t.TempDir(), discard).Compile(t.Context(), "guest", guest.Bytes(), limits)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func instantiate(t *testing.T, m *Module) *Instance {
	t.Helper()
	i, err := m.NewInstance(t.Context(), runtime.NewLog(discard), nil)
	require.NoError(t, err)
	t.Cleanup(i.Close)
	return i
}

func TestBudgetEvictsTheInstanceThatWasIdleLongest(t *testing.T) {
	m := compile(t, testwasm.Module{Pages: 20}) // three instances fit
	a, b, c := instantiate(t, m), instantiate(t, m), instantiate(t, m)
	_, err := m.NewInstance(t.Context(), runtime.NewLog(discard), nil)
	require.ErrorIs(t, err, runtime.ErrNoMemory, "an acquired instance is never evicted")

	a.Release()
	b.Release()
	c.Release()
	require.True(t, a.Acquire())
	a.Release()
	b.Release() // it is idle already, and keeps its place

	instantiate(t, m)
	assert.Equal(t, []bool{true, false, true}, []bool{a.Resident(), b.Resident(), c.Resident()})
	assert.False(t, b.Acquire())
	assert.Zero(t, b.MemoryBytes())

	instantiate(t, m)
	assert.Equal(t, []bool{true, false}, []bool{a.Resident(), c.Resident()})
}

func TestCallNamesWhyItFailed(t *testing.T) {
	cases := []struct{ export, code, want string }{
		{"code", "i32.const 7", "it returned 7"},
		{"exit", "i32.const 0 call $proc_exit i32.const 0", "it exited"},
		{"trap", "unreachable", "unreachable"},
		{"spin", "loop br 0 end i32.const 0", "CPU limit"},
		{"grow", "i32.const 100 memory.grow drop unreachable", "it ran out of its 2 MB of memory (limits.memoryMB), and then"},
		{"stray", "i64.const 9999 call $load_u8", "offset 9999"},
		{"error", "call $input_offset call $error_set i32.const 1", "the input"},
	}
	guest := testwasm.Module{Imports: []string{
		wasiModule + " proc_exit i32",
		extismModule + " load_u8 i64 -> i32",
		extismModule + " input_offset -> i64",
		extismModule + " error_set i64",
	}}
	for _, c := range cases {
		guest.Funcs = append(guest.Funcs, testwasm.Func{Name: c.export, Type: "-> i32", Code: c.code})
	}
	m := compile(t, guest)
	for _, c := range cases {
		t.Run(c.export, func(t *testing.T) {
			_, err := instantiate(t, m).Call(t.Context(), c.export, []byte("the input"), nil)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestPoolLeavesMemoryForOtherPlugins(t *testing.T) {
	m := compile(t, testwasm.Module{Pages: 20}) // three instances fit, and two in a pool's share
	join := func() (*Instance, error) {
		return m.NewInstance(runtime.InPool(t.Context(), "greedy"), runtime.NewLog(discard), nil)
	}
	var pool []*Instance
	for n := range 3 {
		if n == 2 {
			_, err := join()
			require.ErrorIs(t, err, runtime.ErrNoMemory)
			pool[0].Release()
		}
		i, err := join()
		require.NoError(t, err)
		t.Cleanup(i.Close)
		pool = append(pool, i)
	}
	assert.False(t, pool[0].Acquire(), "an idle instance cannot come back past the share")
	instantiate(t, m)

	pool[1].Close()
	i, err := join()
	require.NoError(t, err)
	i.Close()
}
