package wasm

import (
	"crypto/rand"
	"io"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/internal/sleep"
)

// maxRandomBytes is how much randomness a guest gets between two checks of its limits.
const maxRandomBytes = 64 << 10

// wasiConfig returns all that WASI gives a guest: clocks, sleep, randomness, and output to the log.
func (i *Instance) wasiConfig() wazero.ModuleConfig {
	return fixedOutputConfig{wazero.NewModuleConfig().
		WithSysWalltime().
		WithSysNanotime().
		WithNanosleep(i.sleep).
		WithRandSource(wasiStream{i}).
		WithStdout(wasiStream{i}).
		WithStderr(wasiStream{i})}
}

// sleep serves WASI's sleep, and ends when the call does. The system's sleep would hold the call past its deadline.
func (i *Instance) sleep(ns int64) {
	i.wait(func() { sleep.For(i.ctx, time.Duration(ns)) })
}

// fixedOutputConfig ignores changes to stdout and stderr. Extism would give
// a guest the host's own streams whenever EXTISM_ENABLE_WASI_OUTPUT is set.
type fixedOutputConfig struct{ wazero.ModuleConfig }

// WithStartFunctions keeps the wrapper in place, since Extism calls it before it sets the streams.
func (c fixedOutputConfig) WithStartFunctions(names ...string) wazero.ModuleConfig {
	return fixedOutputConfig{c.ModuleConfig.WithStartFunctions(names...)}
}

func (c fixedOutputConfig) WithStdout(io.Writer) wazero.ModuleConfig { return c }

func (c fixedOutputConfig) WithStderr(io.Writer) wazero.ModuleConfig { return c }

// wasiStream reads as WASI's randomness and writes as its output. One WASI call can
// ask for any amount of either, so the limits are checked for each piece.
type wasiStream struct{ instance *Instance }

func (s wasiStream) Read(p []byte) (int, error) {
	s.instance.checkTime()
	return rand.Read(p[:min(len(p), maxRandomBytes)])
}

func (s wasiStream) Write(p []byte) (int, error) {
	s.instance.checkTime()
	s.instance.log.Print(p)
	return len(p), nil
}
