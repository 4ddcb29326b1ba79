// Package scheduler runs hosted agents. Each agent has a loop that picks its next work (agent.go, next.go), calls the
// guest with it (turn.go) and commits what the guest returns (commit.go, retry.go).
//
// The scheduler knows guests only through package runtime, and has no say in which plugins run: that is
// package lifecycle's decision.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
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
	a := newAgent(s, spec)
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
func (s *Scheduler) Remove(grace time.Duration, agentIDs ...string) {
	removed := map[string]*agent{}
	s.mu.Lock()
	for _, id := range agentIDs {
		if a := s.agents[id]; a != nil {
			removed[id] = a
			delete(s.agents, id)
			s.removing[id]++
		}
	}
	s.mu.Unlock()
	s.stop(removed, grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range removed {
		s.removing[id]--
		if s.removing[id] == 0 {
			delete(s.removing, id)
		}
	}
}

// Stop lets the calls in flight finish and commit, and abandons those that
// outlast the grace period. Their work stays pending, and no attempt is counted.
func (s *Scheduler) Stop(grace time.Duration) {
	s.mu.Lock()
	agents := s.agents
	s.agents = nil
	s.mu.Unlock()
	s.stopOnce.Do(func() { time.AfterFunc(grace, s.endGrace) })
	s.stop(agents, grace)
}

func (s *Scheduler) stop(agents map[string]*agent, grace time.Duration) {
	for _, a := range agents {
		close(a.quit)
		a.wake()
		if a.busySince.Load() != nil {
			a.log.Info("waiting for a call to finish", "atMost", grace)
		}
	}
	deadline, cancel := context.WithTimeout(s.grace, grace)
	defer cancel()
	cancelAbandon := context.AfterFunc(deadline, func() {
		for _, a := range agents {
			a.abandon()
		}
	})
	defer cancelAbandon()
	for _, a := range agents {
		<-a.done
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
