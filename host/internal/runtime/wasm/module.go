package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	goruntime "runtime"

	"github.com/macp-host/macp-host/host/internal/runtime"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// Module is compiled code, from which any number of instances can be made.
type Module struct {
	sandbox *Runtime
	plugin  *extism.CompiledPlugin
	// code is the module's own, so that closing it frees the machine code.
	code      wazero.CompilationCache
	limits    runtime.Limits
	footprint wasmedit.Footprint
	image     image
	starting  chan struct{}
}

// Compile checks, meters and compiles a module. It runs none of its code. Name is for the log.
func (s *Runtime) Compile(ctx context.Context, name string, wasm []byte, limits runtime.Limits) (*Module, error) {
	if limits.MemoryMB > s.options.MemoryMB {
		return nil, fmt.Errorf("its limits.memoryMB of %d is above the %d that all plugins share (sandbox.memoryMB)", limits.MemoryMB, s.options.MemoryMB)
	}
	m := &Module{sandbox: s, limits: limits, starting: make(chan struct{}, 2*goruntime.GOMAXPROCS(0))}
	if err := m.compile(ctx, name, wasm); err != nil {
		return nil, err
	}
	if m.footprint.Memory+m.footprint.Fixed > int64(limits.MemoryMB)<<20 {
		return nil, errors.Join(fmt.Errorf("it needs more memory than its %d MB (limits.memoryMB)", limits.MemoryMB), m.Close())
	}
	m.image.share()
	return m, nil
}

// Check is Compile, under no limits of a plugin's own, and keeps the code only in the cache.
func (s *Runtime) Check(ctx context.Context, name string, wasm []byte) error {
	m := &Module{sandbox: s}
	if err := m.compile(ctx, name, wasm); err != nil {
		return err
	}
	return m.Close()
}

func (m *Module) compile(ctx context.Context, name string, wasm []byte) error {
	// Without the manifest, so that a change to that alone is not compiled again. The compiler explains what does not parse.
	if parsed, err := wasmedit.Parse(wasm); err == nil {
		parsed.SetCustom(abi.ManifestSection, []byte("{}"))
		wasm = parsed.Bytes()
	}
	s := m.sandbox
	folder, metered := s.cache.open(sha256.Sum256(wasm))
	if metered != nil {
		if err := m.load(ctx, metered, folder); err == nil || ctx.Err() != nil {
			return err
		}
	}
	select {
	case s.compilers <- struct{}{}:
		defer func() { <-s.compilers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.log.Info("compiling a plugin, which is slow only the first time", "plugin", name)
	metered, err := s.compileApart(ctx, wasm, folder)
	if err != nil {
		return err
	}
	if err := m.load(ctx, metered, folder); err != nil {
		return fmt.Errorf("it does not compile: %w", err)
	}
	s.cache.keep(folder, metered)
	return nil
}

// load is for a module that the child has compiled.
func (m *Module) load(ctx context.Context, metered []byte, folder string) error {
	parsed, err := wasmedit.Parse(metered)
	if err == nil {
		m.footprint, err = parsed.Footprint()
	}
	if err == nil {
		m.image.segments, err = parsed.TakeData()
	}
	if err != nil {
		return err
	}
	m.code, err = withCode(ctx, folder, func(config wazero.RuntimeConfig) (err error) {
		manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: parsed.Bytes()}}}
		m.plugin, err = extism.NewCompiledPlugin(ctx, manifest, extism.PluginConfig{EnableWasi: true, RuntimeConfig: config}, hostFunctions())
		return err
	})
	return err
}

// Close frees the code. Its instances must be closed first.
func (m *Module) Close() error {
	m.image.close()
	ctx := context.Background()
	return errors.Join(m.plugin.Close(ctx), m.code.Close(ctx))
}
