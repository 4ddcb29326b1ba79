package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/shape"
)

// guest holds an agent's instance. It starts one when needed, and closes it after any failure.
type guest struct {
	spec     *Spec
	log      *runtime.Log
	limiter  *limits.Limiter
	meter    meter
	forHooks bool

	// instance is atomic only for Activity and Usage.
	instance atomic.Pointer[runtime.Instance]
	lastUsed time.Time
	// unhandled lists the exports for which the last instance had no handler.
	unhandled []string
	// storeFailed reports that the database was out of reach during the last call or its commit.
	storeFailed bool
}

var handlerExports = []string{abi.ExportMessages, abi.ExportTimer, abi.ExportRunEvents, abi.ExportTool, abi.ExportHook}

func newGuest(spec *Spec, log *slog.Logger) *guest {
	return &guest{spec: spec, log: runtime.NewLog(log), limiter: limits.New(spec.Limits, spec.Ops.Bus, spec.Ops.Audit)}
}

// handles is true of every export until an instance has shown otherwise.
func (g *guest) handles(export string) bool { return !slices.Contains(g.unhandled, export) }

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
	return g.withInstance(ctx, c, func(runtime.Operations) error { return nil })
}

// call runs an export, and leaves out as it is if the guest has no handler for that.
func (g *guest) call(ctx context.Context, c bus.Caller, export string, in, out any) error {
	return g.withInstance(ctx, c, func(host runtime.Operations) error {
		if !g.handles(export) {
			return nil
		}
		return g.invoke(ctx, host, export, in, out)
	})
}

// withInstance runs use with an instance that has started. The guest's operations are done as c.
func (g *guest) withInstance(ctx context.Context, c bus.Caller, use func(runtime.Operations) error) error {
	g.storeFailed = false
	requests := g.spec.Network.Begin(g.limiter)
	host := g.host(c, requests)
	err := g.acquireInstance(ctx, host)
	if err == nil {
		err = use(host)
	}
	requests.End()
	g.lastUsed = time.Now()
	g.auditCall(ctx, c, err)
	if err != nil {
		g.closeInstance()
		return err
	}
	g.currentInstance().Release()
	return nil
}

// host returns the function that answers the guest's direct calls.
func (g *guest) host(c bus.Caller, requests *egress.Requests) runtime.Operations {
	dispatcher := g.spec.Ops.ForCall(g.limiter, requests)
	return func(ctx context.Context, op string, input []byte) (any, error) {
		result, err := dispatcher.DoJSON(ctx, c, op, input)
		g.storeFailed = g.storeFailed || bus.StoreFailed(err)
		return result, err
	}
}

func (g *guest) acquireInstance(ctx context.Context, host runtime.Operations) error {
	if instance := g.currentInstance(); instance != nil && instance.Acquire() {
		return nil
	}
	g.closeInstance()
	instance, err := g.spec.Module.Instantiate(ctx, g.log, host)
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
		if err := g.invoke(ctx, host, abi.ExportStart, in, &out); err != nil {
			return err
		}
	}
	g.unhandled = slices.DeleteFunc(slices.Clone(handlerExports), func(export string) bool {
		return instance.Exports(export) && !slices.Contains(out.Unhandled, export)
	})
	return nil
}

func (g *guest) invoke(ctx context.Context, host runtime.Operations, export string, in, out any) error {
	instance := g.currentInstance()
	began := time.Now()
	output, err := instance.Call(ctx, export, shape.Encode(in), host)
	g.meter.add(instance.LastCPU(), time.Since(began), err != nil && ctx.Err() == nil)
	if err != nil {
		return fmt.Errorf("%s: %w", export, err)
	}
	if err := shape.DecodeKnown(output, out); err != nil {
		return fmt.Errorf("%s: bad output: %w", export, err)
	}
	return nil
}

func (g *guest) auditCall(ctx context.Context, c bus.Caller, err error) {
	if dropped := g.log.Dropped(); dropped > 0 {
		text := fmt.Sprintf("log lines were dropped, above %d a second", runtime.LinesPerSecond)
		g.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Limit, Outcome: text, Count: dropped})
	}
	switch {
	case errors.Is(err, runtime.ErrNoMemory):
		g.limiter.Record(c, "it waits, since %v", runtime.ErrNoMemory)
	case err != nil && ctx.Err() == nil:
		g.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: err.Error()})
	}
}
