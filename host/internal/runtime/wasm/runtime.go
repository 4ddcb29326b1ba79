// Package wasm runs a plugin's Wasm under the Extism SDK on wazero, and takes
// it to be hostile. It moves bytes in and out and enforces limits; it knows
// nothing of the bus.
//
// A guest gets a real clock and randomness, and no files, sockets or
// environment variables.
package wasm

import (
	"cmp"
	"context"
	"log/slog"
	goruntime "runtime"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// Runtime compiles modules, and shares out memory and cores among their instances.
type Runtime struct {
	options config.Sandbox
	cache   cache
	log     *slog.Logger
	budget  budget
	// compilers bounds how many modules are compiled at once.
	compilers chan struct{}
	// cores is for calls that have run long. It leaves one core to all the rest.
	cores chan struct{}
}

// New keeps compiled code in cacheDir, unless that is empty.
func New(options config.Sandbox, cacheDir string, log *slog.Logger) *Runtime {
	options = config.Sandbox{
		MemoryMB: cmp.Or(options.MemoryMB, 2048), CompileMs: cmp.Or(options.CompileMs, 120_000), CompileMB: cmp.Or(options.CompileMB, 2048),
	}
	cores := goruntime.GOMAXPROCS(0)
	return &Runtime{
		options: options, cache: cache{dir: cacheDir, log: log}, log: log, budget: budget{limit: int64(options.MemoryMB) << 20},
		compilers: make(chan struct{}, cores), cores: make(chan struct{}, max(1, cores-1)),
	}
}

// Load implements runtime.Runtime.
func (s *Runtime) Load(ctx context.Context, name string, code []byte, limits runtime.Limits) (runtime.Module, error) {
	module, err := s.Compile(ctx, name, code, limits)
	if err != nil {
		return nil, err
	}
	return module, nil
}
