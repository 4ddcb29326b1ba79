// Package scheduler runs hosted agents. Each agent has a loop that picks its next work (agent.go, next.go), calls the
// guest with it (turn.go) and commits what the guest returns (commit.go, retry.go). The messages of a concurrent
// plugin go to a pool instead (pool.go, dispatch.go), whose workers take the same path for many conversations at once.
//
// The scheduler knows guests only through package runtime, and has no say in which plugins run: that is
// package lifecycle's decision.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// Options holds what a scheduler needs.
type Options struct {
	Bus       *bus.Bus
	Log       *slog.Logger
	Timing    Timing
	Runs      Runs
	Workspace Workspace
}

// Workspace is what the scheduler needs from the workspace.
type Workspace interface {
	// CatchUp sends an agent whose queue is empty the next part of its watches' backlog.
	CatchUp(t *bus.Tx, agentID string) error
}

// Scheduler runs each busy agent on a goroutine of its own, so that no agent waits for another.
type Scheduler struct {
	options Options
	stalls  *stalls
	// storeWarnings keeps an outage of the database from being logged by every agent, every second.
	storeWarnings rate.Sometimes

	// started is closed once agents may take work.
	started   chan struct{}
	startOnce sync.Once
	// grace ends with the grace period of Stop, and cuts short any longer wait of Remove.
	grace    context.Context
	endGrace func()
	stopOnce sync.Once

	mu sync.Mutex
	// agents is nil after Stop.
	agents map[string]*agent
	// pools has those of the concurrent agents. In a cluster, the agent's loop may be on another host.
	pools map[string]*pool
	// removing counts, by id, the agents that Remove has taken and that may still be in a call.
	removing map[string]int
	// standby holds the agents that this host could run, and another host does.
	standby map[string]bool
	// offers and inboxes are by entry.
	offers  map[string]*offer
	inboxes map[string]*inbox
	// waiting holds the tool call that each plugin's agent is waiting for.
	waiting map[string]*toolCall
	// hasHooks spares sends the mutex while no plugin has a hook.
	hasHooks atomic.Bool
}

// ErrCannotAdd is the error of Add for an agent that is there already, or that comes after Stop.
var ErrCannotAdd = errors.New("the host is shutting down, or already runs that agent")

// New returns a scheduler whose agents wait for Start.
func New(options Options) *Scheduler {
	options.Timing = options.Timing.withDefaults()
	s := &Scheduler{
		options:       options,
		stalls:        watchStalls(options.Bus, options.Timing.Stall),
		storeWarnings: rate.Sometimes{First: 10, Interval: time.Second},
		started:       make(chan struct{}),
		agents:        map[string]*agent{},
		pools:         map[string]*pool{},
		removing:      map[string]int{},
		standby:       map[string]bool{},
		offers:        map[string]*offer{},
		inboxes:       map[string]*inbox{},
		waiting:       map[string]*toolCall{},
	}
	s.grace, s.endGrace = context.WithCancel(context.Background())
	return s
}

// Start lets agents take work, including those that are added later.
func (s *Scheduler) Start() { s.startOnce.Do(func() { close(s.started) }) }

// Expect says that an agent is about to be added. Until done is called, its
// full queue does not count as stalled, and calls of its tools wait for it.
func (s *Scheduler) Expect(agentID string) (done func()) {
	s.stalls.countStarting(agentID, 1)
	return func() { s.stalls.countStarting(agentID, -1) }
}

// Add runs an agent that is registered on the bus. Unless the agent is lazy, Add starts its guest and returns any failure.
func (s *Scheduler) Add(ctx context.Context, spec Spec) error {
	r := s.newResources(&spec)
	if p := s.pool(spec.AgentID); p != nil {
		r = p.resources
	}
	a := newAgent(s, spec, r)
	caller := a.spec.Caller()
	var err error
	if !spec.Lazy {
		err = a.guest.startNow(ctx, caller)
	}
	if err == nil {
		err = s.launch(a, caller.Call.Stopped)
	}
	if err != nil {
		a.abandon()
		a.guest.closeInstance()
	}
	return err
}

func (s *Scheduler) launch(a *agent, deregistered bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents == nil || s.agents[a.spec.AgentID] != nil {
		return ErrCannotAdd
	}
	s.agents[a.spec.AgentID] = a
	go a.begin(deregistered)
	return nil
}

// Remove stops the named agents in the way that Stop does. It ignores agents that the scheduler does not have.
func (s *Scheduler) Remove(grace time.Duration, agentIDs ...string) { s.remove(grace, agentIDs, true) }

// RemoveLoop stops an agent's loop, which moves to another host, and lets this host's pool go on.
func (s *Scheduler) RemoveLoop(grace time.Duration, agentID string) {
	s.remove(grace, []string{agentID}, false)
}

func (s *Scheduler) remove(grace time.Duration, agentIDs []string, withPools bool) {
	var removed []stoppable
	s.mu.Lock()
	for _, id := range agentIDs {
		s.removing[id]++
		if a := s.agents[id]; a != nil {
			removed = append(removed, a)
			delete(s.agents, id)
		}
		if p := s.pools[id]; p != nil && withPools {
			removed = append(removed, p)
			delete(s.pools, id)
		}
	}
	s.mu.Unlock()
	s.stop(removed, grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range agentIDs {
		s.removing[id]--
		if s.removing[id] == 0 {
			delete(s.removing, id)
		}
	}
}

// Stop lets the calls in flight finish and commit, and abandons those that
// outlast the grace period. Their work stays pending, and no attempt is counted.
func (s *Scheduler) Stop(grace time.Duration) {
	var all []stoppable
	s.mu.Lock()
	for _, a := range s.agents {
		all = append(all, a)
	}
	for _, p := range s.pools {
		all = append(all, p)
	}
	s.agents = nil
	s.pools = nil
	s.mu.Unlock()
	s.stopOnce.Do(func() { time.AfterFunc(grace, s.endGrace) })
	s.stop(all, grace)
}

// stoppable is an agent's loop or its pool.
type stoppable interface {
	// beginStop has it take no new work. abandon gives up the work in flight, and done is closed when it has ended.
	beginStop(grace time.Duration) (abandon func(), done <-chan struct{})
}

func (a *agent) beginStop(grace time.Duration) (func(), <-chan struct{}) {
	close(a.quit)
	a.wake()
	if a.busySince.Load() != nil {
		a.log.Info("waiting for a call to finish", "atMost", grace)
	}
	return a.abandon, a.done
}

func (p *pool) beginStop(grace time.Duration) (func(), <-chan struct{}) {
	close(p.quit)
	if slices.ContainsFunc(p.allWorkers(), func(w *worker) bool { return w.busySince.Load() != nil }) {
		p.log.Info("waiting for a call to finish", "atMost", grace)
	}
	return p.abandon, p.done
}

func (s *Scheduler) stop(all []stoppable, grace time.Duration) {
	deadline, cancel := context.WithTimeout(s.grace, grace)
	defer cancel()
	var stopped []<-chan struct{}
	for _, one := range all {
		abandon, done := one.beginStop(grace)
		context.AfterFunc(deadline, abandon)
		stopped = append(stopped, done)
	}
	for _, done := range stopped {
		<-done
	}
}

// MayHoldMessages reports whether a call could be working on the agent's messages: the agent runs, starts, or is finishing its last call.
func (s *Scheduler) MayHoldMessages(agentID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agents == nil || s.runsHere(agentID) || s.removing[agentID] > 0
}

// runsHere reports whether an agent takes work on this host, or soon will. The caller holds mu.
func (s *Scheduler) runsHere(agentID string) bool {
	if a := s.agents[agentID]; a != nil && !a.deregistered.Load() {
		return true
	}
	return s.stalls.isStarting(agentID)
}

// runsAnywhere reports whether an agent runs here or on another host. The caller holds mu.
func (s *Scheduler) runsAnywhere(agentID string) bool {
	onAnotherHost := s.standby[agentID] && s.agents != nil && s.agents[agentID] == nil
	return onAnotherHost || s.runsHere(agentID)
}

// Standby keeps an agent's tools listed and its hooks working while the agent runs on another host.
func (s *Scheduler) Standby(agentID string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if on {
		s.standby[agentID] = true
	} else {
		delete(s.standby, agentID)
	}
}
