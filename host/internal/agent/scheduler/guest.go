package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/internal/shape"
)

// guest is an agent's instance, which is made when needed and dropped when it
// fails, stands idle or its memory is wanted.
type guest struct {
	spec       *Spec
	dispatcher ops.Dispatcher
	log        *runtime.Log
	allowance  *allowance
	meter      meter
	forHooks   bool

	// instance is atomic for Status and Usage alone.
	instance atomic.Pointer[runtime.Instance]
	// storeFailed reports that the database was away for an operation of the last call.
	storeFailed bool
	lastUsed    time.Time
	// unhandled lists the exports that the last instance lacked or disowned.
	unhandled []string
}

func newGuest(spec *Spec, d ops.Dispatcher, log *slog.Logger) *guest {
	return &guest{spec: spec, dispatcher: d, log: runtime.NewLog(log), allowance: newAllowance(spec.Limits, d)}
}

// handles is true of every export until an instance has shown otherwise.
func (g *guest) handles(export string) bool { return !slices.Contains(g.unhandled, export) }

// keepsItsWord holds a guest that has started to its manifest.
func (g *guest) keepsItsWord() error {
	switch {
	case len(g.spec.Tools) > 0 && !g.handles(abi.ExportTool):
		return errors.New("its manifest lists tools, and it has no handler for them")
	case len(g.spec.Hooks) > 0 && !g.handles(abi.ExportHook):
		return errors.New("its manifest lists hooks, and it has no handler for them")
	}
	return nil
}

func (g *guest) resident() bool {
	instance := g.instance.Load()
	return instance != nil && (*instance).Resident()
}

// run starts an instance if there is none, and calls an export if it has it.
// With no export it only starts. Any failure discards the instance.
func (g *guest) run(ctx context.Context, c bus.Caller, export string, in, out any) (err error) {
	d := g.dispatcher
	d.Rates = g.allowance.Rates
	d.Requests = g.spec.Network.Begin(gate{g.allowance, c})
	host := func(ctx context.Context, op string, input []byte) (any, error) {
		result, err := operate(ctx, d, c, op, input)
		g.storeFailed = g.storeFailed || bus.StoreFailed(err)
		return result, err
	}
	g.storeFailed = false
	if instance := g.instance.Load(); instance == nil || !(*instance).Acquire() {
		g.drop()
		err = g.start(ctx, host)
	}
	if err == nil && export != "" && g.handles(export) {
		err = g.call(ctx, host, export, in, out)
	}
	d.Requests.End()
	g.lastUsed = time.Now()
	if dropped := g.log.Dropped(); dropped > 0 {
		d.Record.Add(c, audit.Entry{Kind: audit.Limit, Outcome: fmt.Sprintf("log lines were dropped, above %d a second", runtime.LinesPerSecond), Count: dropped})
	}
	switch {
	case err == nil:
		(*g.instance.Load()).Release()
		return nil
	case errors.Is(err, runtime.ErrNoMemory):
		g.allowance.note(c, "it waits, since %v", runtime.ErrNoMemory)
	case ctx.Err() == nil:
		d.Record.Add(c, audit.Entry{Kind: audit.Failure, Outcome: err.Error()})
	}
	g.drop()
	return err
}

func (g *guest) start(ctx context.Context, host runtime.Host) error {
	instance, err := g.spec.Module.Instantiate(ctx, g.log, host)
	if err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	g.instance.Store(&instance)
	var out abi.StartOutput
	if instance.Exports(abi.ExportStart) {
		in := abi.StartInput{AgentID: g.spec.AgentID, Config: g.spec.Config, Env: g.spec.Env, Granted: ops.Granted(&g.spec.Grant), ForHooks: g.forHooks}
		if err := g.call(ctx, host, abi.ExportStart, in, &out); err != nil {
			return err
		}
	}
	g.unhandled = slices.DeleteFunc([]string{abi.ExportMessages, abi.ExportTimer, abi.ExportRunEvents, abi.ExportTool, abi.ExportHook}, func(export string) bool {
		return instance.Exports(export) && !slices.Contains(out.Unhandled, export)
	})
	return nil
}

func (g *guest) call(ctx context.Context, host runtime.Host, export string, in, out any) error {
	instance, began := *g.instance.Load(), time.Now()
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

// excused reports that a failure of the last call is to be blamed on a limit or on the database, and not on its work.
func (g *guest) excused(now time.Time) bool {
	return g.storeFailed || !g.allowance.outOfRequests(now).IsZero()
}

// operate answers a direct call.
func operate(ctx context.Context, d ops.Dispatcher, c bus.Caller, op string, input []byte) (any, error) {
	request, err := ops.Parse(op, input)
	if err != nil {
		d.Note(c, request, nil, err)
		return nil, err
	}
	return d.Do(ctx, c, request)
}

func (g *guest) drop() {
	if instance := g.instance.Swap(nil); instance != nil {
		(*instance).Close()
	}
}
