package wasm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

var errTooDeep = fmt.Errorf("its calls are nested too deeply for a stack of %d MB", wasmedit.StackBytes>>20)

// Instance is a running module with memory of its own. It takes one call at a
// time, and after any error it must be closed.
type Instance struct {
	sandbox *Runtime
	plugin  *extism.Plugin
	limits  runtime.Limits
	log     *runtime.Log

	memories []*linearMemory
	reserved int64
	share    share
	free     func()
	// started gives up its turn to start.
	started func()
	vars    vars
	// exited is the only sign of exit(0), which Extism reports as success.
	exited  bool
	lastCPU time.Duration

	clock
	call
}

// call is what an instance holds only during a call.
type call struct {
	ctx  context.Context
	host runtime.Host
	exchange
	// stopped is why the host ended the call, and shortage why it last refused memory.
	stopped, shortage error
}

// Instantiate implements runtime.Module.
func (m *Module) Instantiate(ctx context.Context, log *runtime.Log, host runtime.Host) (runtime.Instance, error) {
	instance, err := m.NewInstance(ctx, log, host)
	if err != nil {
		return nil, err
	}
	return instance, nil
}

// NewInstance makes an instance and runs its start function, whose operations go to host.
func (m *Module) NewInstance(ctx context.Context, log *runtime.Log, host runtime.Host) (*Instance, error) {
	started, err := m.awaitStart(ctx)
	if err != nil {
		return nil, err
	}
	i := &Instance{sandbox: m.sandbox, limits: m.limits, log: log, started: started}
	i.free = sync.OnceFunc(func() {
		if i.plugin != nil {
			_ = i.plugin.Close(context.Background())
		}
		for _, memory := range i.memories {
			memory.unmap()
		}
		i.plugin, i.memories, i.vars = nil, nil, vars{}
	})
	err = runtime.ErrNoMemory
	if i.reserve(m.footprint.Memory + m.footprint.Fixed) {
		err = i.start(ctx, m, host)
	}
	if err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

// startTurn is about what a start and a short first call take.
const startTurn = 20 * time.Millisecond

// awaitStart lets a few instances of a module start at a time. Thousands that
// start side by side use up the memory before any is done, and then all fail.
func (m *Module) awaitStart(ctx context.Context) (started func(), _ error) {
	select {
	case m.starting <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	started = sync.OnceFunc(func() { <-m.starting })
	time.AfterFunc(startTurn, started)
	return started, nil
}

func (i *Instance) start(ctx context.Context, m *Module, host runtime.Host) (err error) {
	config := wazero.NewModuleConfig().
		WithSysWalltime().WithSysNanotime().WithNanosleep(i.sleep).WithRandSource(stream{i}).WithStdout(stream{i}).WithStderr(stream{i})
	building := experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(i.allocate))
	building = experimental.WithCloseNotifier(building, experimental.CloseNotifyFunc(func(context.Context, uint32) { i.exited = true }))
	if i.plugin, err = m.plugin.Instance(building, extism.PluginInstanceConfig{ModuleConfig: ownOutput{config}}); err != nil {
		return errors.New(firstLine(err))
	}
	if err := m.image.fill(i.guestMemory()); err != nil {
		return fmt.Errorf("mapping its memory: %w", err)
	}
	i.plugin.SetLogger(func(extism.LogLevel, string) {}) // only the SDK's own steps come here
	if i.Exports(wasmedit.Start) {
		// Its time stays on the clock, for the first call.
		_, err = i.run(ctx, wasmedit.Start, nil, host)
	}
	return err
}

// ownOutput keeps Extism from giving a guest the host's stdout, as it does
// whenever EXTISM_ENABLE_WASI_OUTPUT is set.
type ownOutput struct{ wazero.ModuleConfig }

func (c ownOutput) WithStartFunctions(names ...string) wazero.ModuleConfig {
	return ownOutput{c.ModuleConfig.WithStartFunctions(names...)}
}
func (c ownOutput) WithStdout(io.Writer) wazero.ModuleConfig { return c }
func (c ownOutput) WithStderr(io.Writer) wazero.ModuleConfig { return c }

// stream is WASI's randomness and output. One call can ask for any amount of
// either, so the clock is checked at each piece.
type stream struct{ *Instance }

func (s stream) Read(p []byte) (int, error) {
	s.check()
	return rand.Read(p[:min(len(p), 64<<10)])
}

func (s stream) Write(p []byte) (int, error) {
	s.check()
	s.log.Print(p)
	return len(p), nil
}

// Exports reports whether the module has that function.
func (i *Instance) Exports(name string) bool { return i.plugin.FunctionExists(name) }

// Call runs an export. If ctx ends first, the error is ctx's.
func (i *Instance) Call(ctx context.Context, export string, input []byte, host runtime.Host) ([]byte, error) {
	defer func() { i.lastCPU, i.clock = i.spent, clock{} }()
	return i.run(ctx, export, input, host)
}

// LastCPU is what the last Call counted toward the limit on CPU.
func (i *Instance) LastCPU() time.Duration { return i.lastCPU }

type instanceKey struct{}

func (i *Instance) run(parent context.Context, export string, input []byte, host runtime.Host) ([]byte, error) {
	ctx, cancel := withRunningTimeout(context.WithValue(parent, instanceKey{}, i), i.limits.Timeout)
	i.call, i.since, i.yieldAt = call{ctx: ctx, host: host}, currentMoment(), i.spent+shortSlice
	defer func() {
		cancel()
		i.offClock(i.dropBlocks)
		i.call = call{}
	}()
	if !i.setInput(input) {
		return nil, i.shortage
	}
	code, _, err := i.plugin.CallWithContext(ctx, export, nil)
	lastWords := i.log.EndCall()
	switch {
	case i.stopped != nil, ctx.Err() != nil:
	case i.failure != "":
		err = errors.New(i.failure)
	case err != nil:
	case i.exited:
		err = errors.New("it exited")
	case code != 0:
		err = fmt.Errorf("it returned %d", int32(code))
	default:
		return i.output, nil
	}
	// Of several reasons, the one that the plugin's author can act on.
	switch {
	case parent.Err() != nil:
		return nil, parent.Err()
	case ctx.Err() != nil:
		return nil, fmt.Errorf("it ran past its time limit of %v (limits.timeoutMs)", i.limits.Timeout)
	case i.stopped != nil:
		return nil, i.stopped
	case i.shortage != nil:
		return nil, fmt.Errorf("%w, and then: %s", i.shortage, cmp.Or(lastWords, firstLine(err)))
	}
	return nil, errors.New(cmp.Or(lastWords, firstLine(err)))
}

// firstLine leaves out a Wasm stack trace.
func firstLine(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return runtime.Clip(strings.TrimSpace(strings.TrimSuffix(cause, " (recovered by wazero)")))
}
