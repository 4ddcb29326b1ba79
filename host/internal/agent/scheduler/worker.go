package scheduler

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// worker takes turns through their call and their commit, one call at a time. An agent's loop
// has one worker, and its pool has one for each conversation that runs.
type worker struct {
	*resources
	scheduler *Scheduler
	spec      *Spec
	bus       *bus.Bus
	timing    Timing
	guest     *guest

	// These are for Activity. busySince is set from the start of a call until its outcomes have committed.
	busySince     atomic.Pointer[time.Time]
	pausedBecause atomic.Pointer[string]

	// ctx ends when work in flight is to be abandoned.
	ctx     context.Context
	abandon context.CancelFunc
	// quit is closed when no new work is to be taken.
	quit chan struct{}

	// suspects holds the deliveries of a batch that failed. Each gets a call of its own.
	suspects map[string]bool
	// blockedBy is the plugin whose full queue last held an outcome.
	blockedBy string
}

// resources is what all the workers of an agent share.
type resources struct {
	log      *slog.Logger
	guestLog *runtime.Log
	limiter  *limits.Limiter
	meter    meter
	breaker  breaker
	// hasJournal is the result of Spec.needsJournal.
	hasJournal   bool
	journalSpace journalSpace
	// stateLock is full while a turn commits a change to the agent's state, or runs again after a conflict.
	stateLock chan struct{}
	// heldUntil, in Unix milliseconds, is the end of a model's Retry-After, which holds back all of the agent's messages.
	heldUntil atomic.Int64
}

func (s *Scheduler) newResources(spec *Spec) *resources {
	log := s.options.Log.With("agent", spec.AgentID)
	return &resources{
		log:        log,
		guestLog:   runtime.NewLog(log),
		limiter:    limits.New(spec.Limits, spec.Ops.Bus, spec.Ops.Audit),
		hasJournal: spec.needsJournal(),
		stateLock:  make(chan struct{}, 1),
	}
}

func (s *Scheduler) newWorker(ctx context.Context, spec *Spec, r *resources, quit chan struct{}) *worker {
	w := &worker{
		resources: r,
		scheduler: s,
		spec:      spec,
		bus:       s.options.Bus,
		timing:    s.options.Timing,
		guest:     newGuest(spec, r),
		quit:      quit,
	}
	w.ctx, w.abandon = context.WithCancel(ctx)
	return w
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (w *worker) quitting() bool { return isClosed(w.quit) }

// pause waits for a while, or less if until is closed or the work is abandoned.
func (w *worker) pause(atMost time.Duration, until <-chan struct{}) {
	select {
	case <-time.After(atMost):
	case <-until:
	case <-w.ctx.Done():
	}
}

// pauseAfterStoreFailure keeps a worker from spinning while the database is out of reach, which counts no failure.
func (w *worker) pauseAfterStoreFailure() {
	if w.guest.storeFailed {
		w.guest.storeFailed = false
		w.pause(w.timing.Retry, w.quit)
	}
}

// showPaused has Activity give a reason until the returned function is called.
func (w *worker) showPaused(reason string) (restore func()) {
	before := w.pausedBecause.Swap(&reason)
	return func() { w.pausedBecause.Store(before) }
}

// lockState waits for the agent's state lock.
func (w *worker) lockState(ctx context.Context) (unlock func(), err error) {
	select {
	case w.stateLock <- struct{}{}:
		return func() { <-w.stateLock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
