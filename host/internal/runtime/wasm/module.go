package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// Module is compiled code, from which any number of instances can be made.
type Module struct {
	rt     *Runtime
	plugin *extism.CompiledPlugin
	// machineCode belongs to this module alone, so that closing the module frees the code.
	machineCode wazero.CompilationCache
	limits      runtime.Limits
	footprint   wasmedit.Footprint
	image       image
	imports     []wasmedit.Import
	// startSlots is a semaphore that bounds how many instances start at once.
	startSlots chan struct{}
}

// Compile checks, meters and compiles a module, and runs none of its code. name is for the log.
func (rt *Runtime) Compile(ctx context.Context, name string, wasm []byte, limits runtime.Limits) (*Module, error) {
	if limits.MemoryMB > rt.options.MemoryMB {
		return nil, fmt.Errorf("its limits.memoryMB of %d is above the %d that all plugins share (sandbox.memoryMB)",
			limits.MemoryMB, rt.options.MemoryMB)
	}
	m := &Module{rt: rt, limits: limits, startSlots: make(chan struct{}, 2*goruntime.GOMAXPROCS(0))}
	if err := m.compile(ctx, name, wasm); err != nil {
		return nil, err
	}
	if m.initialBytes() > int64(limits.MemoryMB)<<20 {
		err := fmt.Errorf("it needs more memory than its %d MB (limits.memoryMB)", limits.MemoryMB)
		return nil, errors.Join(err, m.Close())
	}
	m.image.share()
	return m, nil
}

// Check returns an error if a module does not compile. It applies none of a plugin's own limits,
// and keeps the compiled code only in the cache.
func (rt *Runtime) Check(ctx context.Context, name string, wasm []byte) error {
	m := &Module{rt: rt}
	if err := m.compile(ctx, name, wasm); err != nil {
		return err
	}
	return m.Close()
}

// Calls implements runtime.Module. Toolchains leave out the imports that a guest never calls.
func (m *Module) Calls(op string) bool {
	return slices.ContainsFunc(abi.Operations(), func(o abi.Operation) bool {
		return o.Name == op && slices.Contains(m.imports, wasmedit.Import{Module: abi.ImportModule, Name: o.Import})
	})
}

// initialBytes returns the memory that a new instance needs.
func (m *Module) initialBytes() int64 { return m.footprint.Memory + m.footprint.Fixed }

// compile loads the module from the cache. If the cache lacks it, a child process compiles it first.
func (m *Module) compile(ctx context.Context, name string, wasm []byte) error {
	wasm = withoutManifest(wasm)
	folder, metered := m.rt.cache.open(sha256.Sum256(wasm))
	if metered != nil {
		if err := m.load(ctx, metered, folder); err == nil || ctx.Err() != nil {
			return err
		}
	}

	select {
	case m.rt.compileSlots <- struct{}{}:
		defer func() { <-m.rt.compileSlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m.rt.log.Info("compiling a plugin, which is slow only the first time", "plugin", name)
	metered, err := m.rt.compileInChild(ctx, wasm, folder)
	if err != nil {
		return err
	}
	if err := m.load(ctx, metered, folder); err != nil {
		return fmt.Errorf("it does not compile: %w", err)
	}
	m.rt.cache.store(folder, metered)
	return nil
}

// withoutManifest empties a module's manifest, so that a change to the manifest alone needs no new compilation.
func withoutManifest(wasm []byte) []byte {
	parsed, err := wasmedit.Parse(wasm)
	if err != nil {
		return wasm // the compiler reports what is wrong
	}
	parsed.SetCustom(abi.ManifestSection, []byte("{}"))
	return parsed.Bytes()
}

// load hands the Extism SDK a metered module that a child process has already compiled into folder.
func (m *Module) load(ctx context.Context, metered []byte, folder string) error {
	parsed, err := wasmedit.Parse(metered)
	if err != nil {
		return err
	}
	m.footprint, err = parsed.Footprint()
	if err != nil {
		return err
	}
	m.imports = parsed.Imports()
	m.image.segments, err = parsed.TakeData()
	if err != nil {
		return err
	}
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: parsed.Bytes()}}}
	m.machineCode, err = compileCached(ctx, folder, func(config wazero.RuntimeConfig) (err error) {
		pluginConfig := extism.PluginConfig{EnableWasi: true, RuntimeConfig: config}
		m.plugin, err = extism.NewCompiledPlugin(withGuestListener(ctx), manifest, pluginConfig, hostFunctions())
		return err
	})
	return err
}

// Close frees the code. The module's instances must be closed first.
func (m *Module) Close() error {
	m.image.close()
	ctx := context.Background()
	return errors.Join(m.plugin.Close(ctx), m.machineCode.Close(ctx))
}
