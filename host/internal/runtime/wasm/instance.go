package wasm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// Instance is a running module with memory of its own. It takes one call at a
// time, and after any error it must be closed.
type Instance struct {
	rt     *Runtime
	plugin *extism.Plugin
	limits runtime.Limits
	log    *runtime.Log

	memories []*linearMemory
	// reserved is the memory that counts toward the instance's limit. Unlike account, it needs no lock.
	reserved int64
	account  account
	vars     vars

	// free and releaseStartSlot may be called many times, from any goroutine.
	free             func()
	releaseStartSlot func()
	// waiting is set while the guest is in an operation or asleep.
	waiting atomic.Bool

	// exited is the only sign of exit(0), which Extism reports as success.
	exited  bool
	lastCPU time.Duration
	work    time.Duration

	clock
	guestClocks
	call
	direct
}

// Instantiate implements runtime.Module.
func (m *Module) Instantiate(ctx context.Context, log *runtime.Log, host runtime.Operations) (runtime.Instance, error) {
	instance, err := m.NewInstance(ctx, log, host)
	if err != nil {
		return nil, err
	}
	return instance, nil
}

// NewInstance makes an instance and runs its start function, whose operations go to host.
func (m *Module) NewInstance(ctx context.Context, log *runtime.Log, host runtime.Operations) (*Instance, error) {
	i := &Instance{rt: m.rt, limits: m.limits, log: log}
	if err := i.acquireStartSlot(ctx, m); err != nil {
		return nil, err
	}
	i.createdAt = time.Now()
	i.useSources(runtime.SourcesOf(ctx))
	i.account.pool = runtime.PoolOf(ctx)
	i.free = sync.OnceFunc(i.freeMemory)
	if err := i.start(ctx, m, host); err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

func (i *Instance) start(ctx context.Context, m *Module, host runtime.Operations) (err error) {
	if !i.reserve(m.initialBytes()) {
		return runtime.ErrNoMemory
	}
	onClose := func(context.Context, uint32) { i.exited = true }
	hooks := experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(i.newMemory))
	hooks = experimental.WithCloseNotifier(hooks, experimental.CloseNotifyFunc(onClose))
	i.plugin, err = m.plugin.Instance(hooks, extism.PluginInstanceConfig{ModuleConfig: i.wasiConfig()})
	if err != nil {
		return errors.New(firstLine(err))
	}
	if err := m.image.fill(i.guestMemory()); err != nil {
		return fmt.Errorf("mapping its memory: %w", err)
	}
	i.plugin.SetLogger(func(extism.LogLevel, string) {}) // only the SDK's own messages come here
	if !i.Exports(wasmedit.Start) {
		return nil
	}
	// The start function's time stays on the clock, and counts toward the first call.
	_, err = i.run(ctx, wasmedit.Start, nil, host)
	return err
}

// Exports reports whether the module exports a function with that name.
func (i *Instance) Exports(name string) bool { return i.plugin.FunctionExists(name) }

func (i *Instance) freeMemory() {
	if i.plugin != nil {
		_ = i.plugin.Close(context.Background())
	}
	for _, memory := range i.memories {
		memory.unmap()
	}
	i.plugin = nil
	i.direct = direct{}
	i.memories = nil
	i.vars = vars{}
}
