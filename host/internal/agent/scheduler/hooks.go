package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// hookRunner is an instance for hooks, which callers use one at a time. A hook is no turn: it cannot write.
type hookRunner struct {
	guest *guest
	// lock is full during a call, and for good once the runner is closed.
	lock chan struct{}
}

func (s *Scheduler) newHookRunner(spec *Spec) *hookRunner {
	g := newGuest(spec, s.newResources(spec))
	g.forHooks = true
	return &hookRunner{guest: g, lock: make(chan struct{}, 1)}
}

func (r *hookRunner) close() {
	r.lock <- struct{}{}
	r.guest.closeInstance()
}

func (r *hookRunner) caller() bus.Caller {
	c := r.guest.spec.Caller()
	c.Call.ReadOnly = true
	return c
}

// callAndUnlock is for a caller that has filled the lock.
func (r *hookRunner) callAndUnlock(ctx context.Context, in abi.HookInput) (out abi.HookOutput, err error) {
	defer func() { <-r.lock }()
	err = r.guest.call(ctx, r.caller(), abi.ExportHook, in, &out)
	if err == nil && !r.guest.handles(abi.ExportHook) {
		err = errors.New("it has no on_hook")
	}
	return out, err
}

// CheckHooks starts an instance for a plugin's hooks, if it has any, and returns the failure.
// That needs no lease, since the instance cannot write.
func (s *Scheduler) CheckHooks(ctx context.Context, spec Spec) error {
	if len(spec.Hooks) == 0 {
		return nil
	}
	runner := s.newHookRunner(&spec)
	defer runner.close()
	if err := runner.guest.start(ctx, runner.caller()); !errors.Is(err, runtime.ErrNoMemory) {
		return err
	}
	return nil
}

// Decide implements ops.ToolsAndHooks.
func (s *Scheduler) Decide(ctx context.Context, entryID string, in abi.HookInput) (abi.HookOutput, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.Timing.Hook, errHookTimeout)
	defer cancel()
	o, out, err := s.runHook(ctx, entryID, in)
	switch {
	case o == nil:
		return out, ops.ErrNoHook
	case ctx.Err() != nil && !errors.Is(context.Cause(ctx), errHookTimeout):
		return out, ctx.Err()
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		err = fmt.Errorf("it did not answer in %v", s.options.Timing.Hook)
		o.spec.Ops.Audit.Add(o.spec.Caller(), audit.Event{Kind: audit.Failure, Op: in.Name, Outcome: err.Error()})
	}
	o.warnings.Do(func() { s.options.Log.Warn("a hook failed", "plugin", entryID, "hook", in.Name, "error", err) })
	return out, abi.Errorf(abi.ErrUnavailable, "the hook %s of plugin %s failed: %s", in.Name, entryID, brief(err)).With("hook", entryID)
}

var errHookTimeout = errors.New("the hook's time is up")

// runHook runs the hook of whichever version is there when the instance is free. The offer is nil if none has the hook.
func (s *Scheduler) runHook(ctx context.Context, entryID string, in abi.HookInput) (*offer, abi.HookOutput, error) {
	for {
		o := s.offerOf(entryID)
		if o == nil || o.spec.hook(in.Name) == nil {
			return nil, abi.HookOutput{}, nil
		}
		runner := o.deciding
		if in.Name == abi.HookMessageSent {
			runner = o.observing
		}
		lock := runner.lock
		if o.spec.Module == nil {
			lock = nil // it is still being compiled, and the offer is replaced after that
		}
		select {
		case <-o.replaced:
		case <-ctx.Done():
			return o, abi.HookOutput{}, ctx.Err()
		case lock <- struct{}{}:
			out, err := runner.callAndUnlock(ctx, in)
			return o, out, err
		}
	}
}
