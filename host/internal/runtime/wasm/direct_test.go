package wasm

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/testwasm"
)

var returnsInputLength = testwasm.Module{
	Imports: []string{extismModule + " input_length -> i64"},
	Funcs:   []testwasm.Func{{Name: "run", Type: "-> i32", Code: "call $input_length i32.wrap_i64"}},
}

func TestRepeatedCallGoesWithoutTheSDK(t *testing.T) {
	i := instantiate(t, compile(t, returnsInputLength))
	_, err := i.Call(t.Context(), "run", nil, nil)
	require.NoError(t, err)
	require.NotNil(t, i.guest)
	_, err = i.Call(t.Context(), "run", []byte("four"), nil)
	assert.EqualError(t, err, "it returned 4")
}

// A miss would have the host itself compile a stranger's code, with no limit on time or memory.
func TestHostFindsWhatTheChildCompiled(t *testing.T) {
	dir := t.TempDir()
	limits := runtime.Limits{MemoryMB: 2, CPU: time.Second, Timeout: time.Minute}
	m, err := New(config.Sandbox{MemoryMB: 4}, dir, discard).Compile(t.Context(), "guest", returnsInputLength.Bytes(), limits)
	require.NoError(t, err)
	require.NoError(t, m.Close())
	compiled, err := filepath.Glob(filepath.Join(dir, "*", "wazero-*", "*"))
	require.NoError(t, err)
	assert.Len(t, compiled, 2, "the guest and Extism's kernel")
}
