// Package wasm runs a plugin's WebAssembly under the Extism SDK on wazero, and treats the plugin as hostile.
// It moves bytes in and out and enforces limits. It knows nothing of the bus.
//
// A guest gets a real clock and randomness, and no files, sockets or environment variables.
//
// A child process adds metering to each module and compiles it (compiler.go, package wasmedit). The metered code calls
// the host at short intervals, and the host then checks the time limits (clock.go). Each growth of memory is counted
// against the instance's limit (memory.go) and the budget that all instances share (budget.go). A guest reaches the
// host only through the imports in imports.go and extism.go.
package wasm

import (
	"cmp"
	"context"
	"log/slog"
	goruntime "runtime"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// The defaults for config.Sandbox.
const (
	defaultMemoryMB  = 2048
	defaultCompileMs = 120_000
	defaultCompileMB = 2048
)

// Runtime compiles modules, and divides memory and cores among their instances.
type Runtime struct {
	options config.Sandbox
	cache   cache
	log     *slog.Logger
	budget  *budget
	// compileSlots is a semaphore that bounds how many modules are compiled at once.
	compileSlots chan struct{}
	// cores is a semaphore for calls that have run long. It leaves one core for all other work.
	cores chan struct{}
}

// New returns a runtime that keeps compiled code in cacheDir. With an empty cacheDir, it keeps none.
func New(options config.Sandbox, cacheDir string, log *slog.Logger) *Runtime {
	options.MemoryMB = cmp.Or(options.MemoryMB, defaultMemoryMB)
	options.CompileMs = cmp.Or(options.CompileMs, defaultCompileMs)
	options.CompileMB = cmp.Or(options.CompileMB, defaultCompileMB)
	cores := goruntime.GOMAXPROCS(0)
	return &Runtime{
		options:      options,
		cache:        cache{dir: cacheDir, log: log},
		log:          log,
		budget:       newBudget(int64(options.MemoryMB) << 20),
		compileSlots: make(chan struct{}, cores),
		cores:        make(chan struct{}, max(1, cores-1)),
	}
}

// Load implements runtime.Runtime.
func (rt *Runtime) Load(ctx context.Context, name string, code []byte, limits runtime.Limits) (runtime.Module, error) {
	module, err := rt.Compile(ctx, name, code, limits)
	if err != nil {
		return nil, err
	}
	return module, nil
}
