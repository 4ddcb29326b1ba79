package wasm

import (
	"context"
	"io"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/sys"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// maxRandomBytes is how much randomness a guest gets between two checks of its limits.
const maxRandomBytes = 64 << 10

// wasiConfig returns all that WASI gives a guest: clocks, sleep, randomness, and output to the log.
func (i *Instance) wasiConfig() wazero.ModuleConfig {
	return fixedOutputConfig{wazero.NewModuleConfig().
		WithWalltime(i.walltime, sys.ClockResolution(time.Microsecond)).
		WithNanotime(i.nanotime, 1).
		WithNanosleep(i.sleep).
		WithRandSource(wasiStream{i}).
		WithStdout(wasiStream{i}).
		WithStderr(wasiStream{i})}
}

// sleep serves WASI's sleep, and ends when the call does. The system's sleep would hold the call past its deadline.
func (i *Instance) sleep(ns int64) {
	var err error
	i.wait(func() { err = i.sources.Sleep(i.ctx, time.Duration(ns)) })
	if err != nil {
		i.abort(err)
	}
}

// guestClocks keeps an instance's monotonic clock from jumping back when a call brings other sources.
type guestClocks struct {
	sources   runtime.Sources
	createdAt time.Time
	// offset is added to the sources' monotonic clock, and latest is the greatest reading so far.
	offset, latest time.Duration
	// isStartOfTurn reports that the sources are those with which the instance was started for a turn.
	isStartOfTurn bool
}

func (i *Instance) useSources(sources runtime.Sources) {
	if sources == i.sources {
		return
	}
	now := max(i.latest, time.Second) // a Go guest refuses a clock at zero
	// The clock catches up with the real time between calls, but not between a start and its turn: a replay could not repeat that.
	if i.sources != nil && !i.isStartOfTurn {
		now = max(now, time.Second+time.Since(i.createdAt))
	}
	i.isStartOfTurn = i.sources == nil && sources != runtime.SourcesOf(context.Background())
	i.sources = sources
	// Whole milliseconds keep the rounding of a guest's timers the same in a replay.
	i.offset = (now + time.Millisecond).Truncate(time.Millisecond) - sources.Monotonic(i.work)
}

func (i *Instance) walltime() (sec int64, nsec int32) {
	now := i.sources.Wall(i.work)
	return now.Unix(), int32(now.Nanosecond())
}

func (i *Instance) nanotime() int64 {
	i.latest = max(i.latest, i.offset+i.sources.Monotonic(i.work))
	return int64(i.latest)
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
	p = p[:min(len(p), maxRandomBytes)]
	s.instance.sources.Random(p)
	return len(p), nil
}

func (s wasiStream) Write(p []byte) (int, error) {
	s.instance.checkTime()
	s.instance.log.Print(p)
	return len(p), nil
}
