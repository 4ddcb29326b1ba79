package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// pool runs the conversations of a concurrent plugin's agent, each turn on a worker of its own.
// In a cluster, every host that has the plugin runs a pool. Fields above mu belong to the pool's goroutine.
type pool struct {
	*resources
	scheduler *Scheduler
	spec      Spec
	steering  bus.Steering
	// share is this host's part in the agent. It is nil until the pool has joined.
	share Share

	ctx        context.Context
	abandon    context.CancelFunc
	quit, done chan struct{}
	woken      chan struct{}
	finished   chan *job

	// running has the jobs by delivery id.
	running map[string]*job
	// idle has the workers with no job, the most recently used last.
	idle     []*worker
	fairness fairness

	mu sync.Mutex
	// workers has all workers, for Activity and Usage.
	workers []*worker
}

// job is an attempt at a turn, on a worker.
type job struct {
	caller   bus.Caller
	delivery abi.Delivery
	worker   *worker
	isProbe  bool
	stop     context.CancelCauseFunc
}

func (j *job) claim() *bus.Claim { return j.caller.Call.Claim }

func newPool(s *Scheduler, spec Spec, r *resources, declared abi.StartOutput) *pool {
	spec.Lease = "" // a turn's claim fences it, and not the agent's lease
	p := &pool{
		resources: r,
		scheduler: s,
		spec:      spec,
		steering:  bus.Steering{Mode: abi.SteeringOff},
		quit:      make(chan struct{}),
		done:      make(chan struct{}),
		woken:     make(chan struct{}, 1),
		finished:  make(chan *job),
		running:   map[string]*job{},
	}
	if declared.ManageModels {
		p.steering = bus.Steering{Mode: declared.Steering, From: spec.SteerFrom}
	}
	p.ctx, p.abandon = context.WithCancel(context.Background())
	return p
}

// run starts turns until the pool quits, and then waits for those that are running.
func (p *pool) run() {
	defer close(p.done)
	defer p.close()
	defer p.spec.Ops.Bus.Subscribe(p.spec.AgentID, func(store.Event) { signal(p.woken) })()
	select {
	case <-p.scheduler.started:
	case <-p.quit:
	}
	quit := p.quit
	for !isClosed(p.quit) || len(p.running) > 0 {
		var due <-chan time.Time
		if at := earliest(p.dispatch(), p.closeIdle()); !at.IsZero() {
			due = time.After(time.Until(at))
		}
		select {
		case <-p.woken:
		case <-due:
		case <-quit:
			quit = nil
		case j := <-p.finished:
			p.collect(j)
		}
		p.collectAll()
	}
}

func (p *pool) start(j *job) {
	j.worker = p.takeWorker()
	ctx, stop := context.WithCancelCause(j.worker.ctx)
	j.stop = stop
	p.running[j.delivery.DeliveryID] = j
	go func() {
		defer func() { p.finished <- j }()
		defer stop(nil)
		w := j.worker
		w.handleDeliveries(ctx, j.caller, []abi.Delivery{j.delivery})
		if errors.Is(context.Cause(ctx), errCancelled) && len(j.caller.Call.Awaited) > 0 {
			_ = w.writeUntilStored(func(t *bus.Tx) error { return t.CancelAwaited(j.caller) })
		}
		w.pauseAfterStoreFailure()
	}()
}

func (p *pool) takeWorker() *worker {
	if last := len(p.idle) - 1; last >= 0 {
		w := p.idle[last]
		p.idle = p.idle[:last]
		return w
	}
	w := p.scheduler.newWorker(p.ctx, &p.spec, p.resources, p.quit)
	w.guest.inPool = true
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers = append(p.workers, w)
	return w
}

func (p *pool) collect(j *job) {
	delete(p.running, j.delivery.DeliveryID)
	p.idle = append(p.idle, j.worker)
	if j.caller.Call.Stopped {
		go p.scheduler.deregisterPool(p)
	}
}

// collectAll collects the jobs that have finished, so that one dispatch fills all their places.
func (p *pool) collectAll() {
	for {
		select {
		case j := <-p.finished:
			p.collect(j)
		default:
			return
		}
	}
}

// closeIdle drops the workers that have been unused for long, and returns when the next one will have been.
func (p *pool) closeIdle() time.Time {
	for len(p.idle) > 0 {
		w := p.idle[0]
		if until := w.guest.lastUsed.Add(w.timing.Idle); time.Now().Before(until) {
			return until
		}
		p.idle = p.idle[1:]
		p.dropWorker(w)
	}
	return time.Time{}
}

func (p *pool) dropWorker(w *worker) {
	w.guest.closeInstance()
	w.abandon()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
}

func (p *pool) allWorkers() []*worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.workers)
}

// close leaves the claims of abandoned turns in place. They lapse with the share, and the next pool takes those turns up.
func (p *pool) close() {
	for _, w := range p.idle {
		p.dropWorker(w)
	}
	p.abandon()
	if p.share != nil {
		p.share.Release()
	}
}
