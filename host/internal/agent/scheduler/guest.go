package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/shape"
)

// guest holds an agent's instance. It starts one when needed, and closes it after any failure.
type guest struct {
	*resources
	spec     *Spec
	output   *runtime.Log
	forHooks bool
	// inPool reports that the guest belongs to a pool, which alone gives a concurrent plugin its messages.
	inPool bool

	// instance is atomic only for Activity and Usage.
	instance atomic.Pointer[runtime.Instance]
	lastUsed time.Time
	// declared is what the last instance said as it started.
	declared abi.StartOutput
	// startsSlowly reports that the last instance took long to start, or called an operation as it did.
	startsSlowly bool
	// attempt is that of the last call, or nil if the call did not get that far.
	attempt *attempt
	// steering is that of the last attempt, for the pool to tell of urgent messages.
	steering atomic.Pointer[steering]
	// inCall is set while the guest starts or runs.
	inCall atomic.Bool
	// unhandled lists the exports for which the last instance had no handler.
	unhandled []string
	// storeFailed reports that the database was out of reach during the last call or its commit.
	storeFailed bool
}

var handlerExports = []string{abi.ExportMessages, abi.ExportTimer, abi.ExportRunEvents, abi.ExportTool, abi.ExportHook}

func newGuest(spec *Spec, r *resources) *guest {
	return &guest{resources: r, spec: spec, output: r.guestLog.Fork()}
}

// handles is true of every export until an instance has shown otherwise.
func (g *guest) handles(export string) bool {
	if export == abi.ExportMessages && g.declared.Concurrent && !g.inPool {
		return false
	}
	return !slices.Contains(g.unhandled, export)
}

// takesConversations reports whether an instance has shown that the plugin's messages are for a pool.
func (g *guest) takesConversations() bool {
	return g.declared.Concurrent && !slices.Contains(g.unhandled, abi.ExportMessages)
}

// currentInstance returns nil if there is none.
func (g *guest) currentInstance() runtime.Instance {
	if instance := g.instance.Load(); instance != nil {
		return *instance
	}
	return nil
}

func (g *guest) resident() bool {
	instance := g.currentInstance()
	return instance != nil && instance.Resident()
}

func (g *guest) closeInstance() {
	if instance := g.instance.Swap(nil); instance != nil {
		(*instance).Close()
	}
}

// excused reports that a failure of the last call is the fault of a limit or of the database, and not of its work.
func (g *guest) excused(now time.Time) bool {
	return g.storeFailed || g.limiter.QuotaExceeded(now) != nil
}

// startNow starts an instance, and checks that it has the handlers that its manifest promises.
// With no memory or no requests left, it returns nil, and the guest starts with its first work.
func (g *guest) startNow(ctx context.Context, c bus.Caller) error {
	err := g.start(ctx, c)
	switch {
	case errors.Is(err, runtime.ErrNoMemory), g.limiter.QuotaExceeded(time.Now()) != nil:
		return nil
	case err != nil:
		return err
	case len(g.spec.Tools) > 0 && !g.handles(abi.ExportTool):
		return errors.New("its manifest lists tools, and it has no handler for them")
	case len(g.spec.Hooks) > 0 && !g.handles(abi.ExportHook):
		return errors.New("its manifest lists hooks, and it has no handler for them")
	}
	return nil
}

// start starts an instance if there is none.
func (g *guest) start(ctx context.Context, c bus.Caller) error {
	return g.withInstance(ctx, c, nil, func() error { return nil })
}

// call runs an export that has no journal, and leaves out as it is if the guest has no handler for that.
func (g *guest) call(ctx context.Context, c bus.Caller, export string, in, out any) error {
	defer func() { g.attempt.end(true) }()
	return g.beginCall(ctx, c, nil, export, shape.Encode(in), out)
}

// beginCall is call for a caller that then ends g.attempt itself. j may be nil.
func (g *guest) beginCall(ctx context.Context, c bus.Caller, j *journal.Journal, export string, input []byte, out any) error {
	if j != nil && g.needsNewInstance(j) {
		g.closeInstance()
	}
	return g.withInstance(ctx, c, j, func() (err error) {
		if !g.handles(export) {
			return nil
		}
		c.Call.Concurrent = g.declared.Concurrent
		if g.declared.Concurrent || j != nil {
			c.Call.Reads = new(bus.Reads)
		}
		g.attempt = g.beginAttempt(c, g.declared.ManageModels)
		if j != nil {
			g.attempt.record(j)
		}
		g.attempt.output, err = g.invoke(g.attempt.context(ctx), g.attempt.host, export, input, out)
		return err
	})
}

// needsNewInstance reports whether what earlier calls have left in the guest's memory could keep a replay from repeating a turn.
// A Go guest, for one, seeds its generator and the order of its maps as it starts.
func (g *guest) needsNewInstance(j *journal.Journal) bool {
	if !g.hasJournal && !g.declared.Concurrent {
		return false // the journal is only there to keep a tool's result for its caller
	}
	return j.IsStored() || !g.declared.Reusable && !g.startsSlowly
}

// withInstance runs use with an instance that has started. The operations that the guest calls as it starts are done as c.
func (g *guest) withInstance(ctx context.Context, c bus.Caller, j *journal.Journal, use func() error) error {
	g.storeFailed = false
	g.attempt = nil
	g.inCall.Store(true)
	defer g.inCall.Store(false)
	err := g.acquireInstance(ctx, c, j)
	if err == nil {
		err = use()
	}
	g.lastUsed = time.Now()
	g.auditCall(ctx, c, err)
	if err != nil {
		g.closeInstance()
		return err
	}
	g.currentInstance().Release()
	return nil
}

func (g *guest) acquireInstance(ctx context.Context, c bus.Caller, j *journal.Journal) error {
	if instance := g.currentInstance(); instance != nil && instance.Acquire() {
		return nil
	}
	g.closeInstance()
	c.Conversation = "" // an instance goes on to serve other conversations
	if g.inPool {
		ctx = runtime.InPool(ctx, g.spec.AgentID)
	}
	starting := g.beginAttempt(c, false)
	defer starting.end(true)
	sources := new(journal.Start)
	if j != nil {
		sources = j.Start()
		ctx = runtime.WithSources(ctx, sources)
	}
	host := func(ctx context.Context, op string, input []byte) (any, error) {
		sources.Run()
		return starting.host(ctx, op, input)
	}
	instance, err := g.spec.Module.Instantiate(ctx, g.output, host)
	if err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	g.instance.Store(&instance)
	var out abi.StartOutput
	if instance.Exports(abi.ExportStart) {
		in := abi.StartInput{
			AgentID:  g.spec.AgentID,
			Config:   g.spec.Config,
			Env:      g.spec.Env,
			Granted:  ops.Granted(&g.spec.Grant),
			ForHooks: g.forHooks,
		}
		if _, err := g.invoke(ctx, host, abi.ExportStart, shape.Encode(in), &out); err != nil {
			return err
		}
	}
	g.declared = out
	g.startsSlowly = !sources.WasQuick(instance.Work())
	g.unhandled = slices.DeleteFunc(slices.Clone(handlerExports), func(export string) bool {
		return instance.Exports(export) && !slices.Contains(out.Unhandled, export)
	})
	return nil
}

func (g *guest) invoke(ctx context.Context, host runtime.Operations, export string, input []byte, out any) ([]byte, error) {
	instance := g.currentInstance()
	began := time.Now()
	output, err := instance.Call(ctx, export, input, host)
	g.meter.add(instance.LastCPU(), time.Since(began), err != nil && ctx.Err() == nil && !isWaiting(err))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", export, err)
	}
	if err := shape.DecodeKnown(output, out); err != nil {
		return nil, fmt.Errorf("%s: bad output: %w", export, err)
	}
	return output, nil
}

func (g *guest) auditCall(ctx context.Context, c bus.Caller, err error) {
	if dropped := g.output.Dropped(); dropped > 0 {
		text := fmt.Sprintf("log lines were dropped, above %d a second", runtime.LinesPerSecond)
		g.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Limit, Outcome: text, Count: dropped})
	}
	switch {
	case errors.Is(err, runtime.ErrNoMemory):
		g.limiter.Record(c, "it waits, since %v", runtime.ErrNoMemory)
	case errors.Is(err, bus.ErrConflict), errors.Is(err, bus.ErrTurnOver), errors.Is(err, journal.ErrStore), isWaiting(err):
		// These are no fault of the plugin.
	case err != nil && ctx.Err() == nil:
		g.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: err.Error()})
	}
}
