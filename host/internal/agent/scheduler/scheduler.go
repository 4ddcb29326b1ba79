// Package scheduler runs hosted agents: it hands each its mail and timers, one
// call at a time, and commits what the call returns.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// State is what an agent is doing.
type State string

// The states of an agent that the scheduler has.
const (
	Running State = "running"
	// Paused: it kept failing and gets only probes, or it waits out a limit.
	Paused State = "paused"
	// Stopped: it deregistered.
	Stopped State = "stopped"
	// Standby: this host could run it, and leaves it to another of its cluster.
	Standby State = "standby"
)

// Status is a view of one agent.
type Status struct {
	State State
	// Reason explains a state other than Running.
	Reason string
	// Resident reports that it holds an instance.
	Resident bool
	// Busy is how long it has been at its present work, or zero.
	Busy time.Duration
	// Host has the lease of one that is on standby.
	Host string
}

// Scheduler runs each busy agent on a goroutine of its own, so that none waits for another.
type Scheduler struct {
	dispatcher ops.Dispatcher
	log        *slog.Logger
	timing     Timing
	stalls     *stalls
	// troubles keeps an outage of the database from being logged by every agent, every second.
	troubles rate.Sometimes
	// started is closed once agents may take work.
	started         chan struct{}
	start, stopping sync.Once
	// patience ends with the grace period of Stop, and cuts short any longer wait of Remove.
	patience context.Context
	giveUp   func()

	mu sync.Mutex
	// agents is nil after Stop.
	agents map[string]*agent
	// leaving counts, by id, the agents that Remove has taken and that may still be in a call.
	leaving map[string]int
	// offers and ports are by entry, and waiting by the plugin's agent that calls.
	offers  map[string]*offer
	ports   map[string]*port
	waiting map[string]*toolCall
	standby map[string]bool
	// hooked spares sends the mutex while no plugin has a hook.
	hooked atomic.Bool
}

// New returns a scheduler whose agents wait for Start.
func New(d ops.Dispatcher, log *slog.Logger, timing Timing) *Scheduler {
	timing = timing.withDefaults()
	s := &Scheduler{
		dispatcher: d, log: log, timing: timing, troubles: rate.Sometimes{First: 10, Interval: time.Second}, stalls: watchStalls(d.Bus, timing.Stall),
		started: make(chan struct{}), agents: map[string]*agent{}, leaving: map[string]int{},
		offers: map[string]*offer{}, ports: map[string]*port{}, waiting: map[string]*toolCall{}, standby: map[string]bool{},
	}
	s.dispatcher.Extensions = s
	s.patience, s.giveUp = context.WithCancel(context.Background())
	return s
}

// Extend gives plugins other tools and hooks than the scheduler's own. It must come before any is added.
func (s *Scheduler) Extend(with ops.Extensions) { s.dispatcher.Extensions = with }

// Start lets agents take work, those added later too.
func (s *Scheduler) Start() { s.start.Do(func() { close(s.started) }) }

// Expect keeps an agent's queue from counting as stuck until done is called: it
// is the host that has yet to start its reader.
func (s *Scheduler) Expect(agentID string) (done func()) {
	s.stalls.countStarting(agentID, 1)
	return func() { s.stalls.countStarting(agentID, -1) }
}

// Add runs an agent that the bus already hosts and the scheduler does not
// have. Unless it is lazy, an error at its start is returned.
func (s *Scheduler) Add(ctx context.Context, spec Spec) error {
	a := newAgent(s, spec)
	first := a.spec.Caller()
	if !spec.Lazy {
		// With no room or no requests left now, it starts with its first work.
		err := a.guest.run(ctx, first, "", nil, nil)
		if err == nil {
			err = a.guest.keepsItsWord()
		}
		if err != nil && !errors.Is(err, runtime.ErrNoMemory) && a.guest.allowance.outOfRequests(time.Now()).IsZero() {
			a.abandon()
			a.guest.drop()
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents == nil || s.agents[spec.AgentID] != nil {
		a.abandon()
		a.guest.drop()
		return errors.New("the host is shutting down, or already runs that agent")
	}
	s.agents[spec.AgentID] = a
	go a.begin(first.Call.Stopped)
	return nil
}

// Status reports on an agent, if the scheduler has it.
func (s *Scheduler) Status(agentID string) (Status, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.agents[agentID]
	if a == nil {
		return Status{}, false
	}
	status := *a.status.Load()
	if until := a.guest.allowance.outOfRequests(time.Now()); !until.IsZero() && status.State != Stopped {
		status = Status{State: Paused, Reason: fmt.Sprintf("it wanted %s; its mail waits until %s", a.guest.allowance.tooManyRequests(), store.FormatTime(until))}
	}
	status.Resident = a.guest.resident()
	if since := a.busySince.Load(); since != nil {
		status.Busy = time.Since(*since)
	}
	return status, true
}

// Remove stops those of the agents that the scheduler has, as Stop does.
func (s *Scheduler) Remove(grace time.Duration, agentIDs ...string) {
	leaving := map[string]*agent{}
	s.mu.Lock()
	for _, id := range agentIDs {
		if a := s.agents[id]; a != nil {
			leaving[id] = a
			delete(s.agents, id)
			s.leaving[id]++
		}
	}
	s.mu.Unlock()
	s.stop(leaving, grace)

	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range leaving {
		if s.leaving[id]--; s.leaving[id] == 0 {
			delete(s.leaving, id)
		}
	}
}

// MayHoldMail reports whether a call could be working on the agent's mail: it runs, starts, or finishes its last call.
func (s *Scheduler) MayHoldMail(agentID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agents == nil || s.runs(agentID) || s.leaving[agentID] > 0
}

// Stop lets the calls in flight finish and commit, and abandons those that
// outlast the grace period. Their mail stays pending and is not charged.
func (s *Scheduler) Stop(grace time.Duration) {
	s.mu.Lock()
	agents := s.agents
	s.agents = nil
	s.mu.Unlock()
	s.stopping.Do(func() { time.AfterFunc(grace, s.giveUp) })
	s.stop(agents, grace)
}

func (s *Scheduler) stop(agents map[string]*agent, grace time.Duration) {
	for _, a := range agents {
		close(a.quit)
		if a.rouse(); a.busySince.Load() != nil {
			a.log.Info("waiting for a call to finish", "atMost", grace)
		}
	}
	deadline, cancel := context.WithTimeout(s.patience, grace)
	defer cancel()
	defer context.AfterFunc(deadline, func() {
		for _, a := range agents {
			a.abandon()
		}
	})()
	for _, a := range agents {
		<-a.done
	}
}
