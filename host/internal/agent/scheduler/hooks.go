package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

// hookRunner is an instance for hooks, which callers take in turn.
type hookRunner struct {
	guest *guest
	// turn is full during a call, and for good once it is closed.
	turn chan struct{}
}

func (s *Scheduler) newHookRunner(spec *Spec) *hookRunner {
	g := newGuest(spec, s.dispatcher, s.log.With("agent", spec.AgentID))
	g.forHooks = true
	return &hookRunner{guest: g, turn: make(chan struct{}, 1)}
}

func (r *hookRunner) close() {
	r.turn <- struct{}{}
	r.guest.drop()
}

func (r *hookRunner) run(ctx context.Context, in abi.HookInput) (out abi.HookOutput, err error) {
	defer func() { <-r.turn }()
	c := r.guest.spec.Caller()
	c.Call.ReadOnly = true
	if err = r.guest.run(ctx, c, abi.ExportHook, in, &out); err == nil && !r.guest.handles(abi.ExportHook) {
		err = errors.New("it has no on_hook")
	}
	return out, err
}

// StartsForHooks says why a plugin that has hooks could not run them. That takes no lease, since they cannot write.
func (s *Scheduler) StartsForHooks(ctx context.Context, spec Spec) error {
	if len(spec.Hooks) == 0 {
		return nil
	}
	g, c := s.newHookRunner(&spec).guest, spec.Caller()
	defer g.drop()
	c.Call.ReadOnly = true
	if err := g.run(ctx, c, "", nil, nil); !errors.Is(err, runtime.ErrNoMemory) {
		return err
	}
	return nil
}

// Decide implements ops.Extensions. It runs the hook of whichever version is there when its turn comes.
func (s *Scheduler) Decide(ctx context.Context, entryID string, in abi.HookInput) (abi.HookOutput, error) {
	out, found, err := s.TryHook(ctx, entryID, in)
	if !found {
		err = ops.ErrNoHook
	}
	return out, err
}

// TryHook is Decide, and reports whether the hook was there.
func (s *Scheduler) TryHook(parent context.Context, entryID string, in abi.HookInput) (out abi.HookOutput, found bool, err error) {
	ctx, cancel := context.WithTimeout(parent, s.timing.Hook)
	defer cancel()
	var o *offer
	for waiting := true; waiting; {
		if o = s.offerOf(entryID); o == nil || !o.spec.hasHook(in.Name) {
			return out, false, nil
		}
		runner := o.deciding
		if in.Name == abi.HookMessageSent {
			runner = o.observing
		}
		turn := runner.turn
		if o.spec.Module == nil {
			turn = nil
		}
		select {
		case <-o.replaced:
			continue
		case <-ctx.Done():
			err = ctx.Err()
		case turn <- struct{}{}:
			out, err = runner.run(ctx, in)
		}
		waiting = false
	}
	switch {
	case err == nil || parent.Err() != nil:
		return out, true, cmp.Or(parent.Err(), err)
	case ctx.Err() != nil:
		err = fmt.Errorf("it did not answer in %v", s.timing.Hook)
		s.dispatcher.Record.Add(o.spec.Caller(), audit.Entry{Kind: audit.Failure, Op: in.Name, Outcome: err.Error()})
	}
	o.warnings.Do(func() { s.log.Warn("a hook failed", "plugin", entryID, "hook", in.Name, "error", err) })
	return out, true, abi.Errorf(abi.ErrUnavailable, "the hook %s of plugin %s failed: %s", in.Name, entryID, brief(err.Error())).With("hook", entryID)
}

// observed is the events that a plugin's message_sent has yet to see.
type observed struct {
	mu     sync.Mutex
	events []abi.HookInput
	bytes  int
}

const maxObservedBytes = 16 << 20

// Observe implements ops.Extensions. An observer that falls far behind misses events.
func (s *Scheduler) Observe(entryID string, in abi.HookInput) {
	o := s.offerOf(entryID)
	if o == nil {
		return
	}
	q := o.observed
	q.mu.Lock()
	fits := q.bytes+len(in.Event) <= maxObservedBytes
	if fits {
		if q.events, q.bytes = append(q.events, in), q.bytes+len(in.Event); len(q.events) == 1 {
			go s.drain(entryID, q)
		}
	}
	q.mu.Unlock()
	if !fits {
		o.observing.guest.allowance.note(o.spec.Caller(), "message_sent missed an event: it is over %d MiB behind", maxObservedBytes>>20)
	}
}

// drain keeps an event in the queue until it is done, which is how Observe knows that it runs.
func (s *Scheduler) drain(entryID string, q *observed) {
	for more := true; more; {
		q.mu.Lock()
		next := q.events[0]
		q.mu.Unlock()
		_, _ = s.Decide(context.Background(), entryID, next)
		q.mu.Lock()
		q.events[0] = abi.HookInput{}
		q.events, q.bytes = q.events[1:], q.bytes-len(next.Event)
		more = len(q.events) > 0
		q.mu.Unlock()
	}
}
