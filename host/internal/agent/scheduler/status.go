package scheduler

import (
	"fmt"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Activity is what an agent is doing at the moment. Package lifecycle makes a plugin's state of it.
type Activity struct {
	// PausedBecause is set while the agent waits out a limit, or keeps failing and gets only probes.
	PausedBecause string
	// Deregistered reports that the plugin has ended its own session.
	Deregistered bool
	// Resident reports that the agent holds an instance.
	Resident bool
	// Busy is how long the agent has been at its oldest present call, or zero.
	Busy time.Duration
	// Standby reports that this host leaves the agent to another host of its cluster, and Host names that one.
	Standby bool
	Host    string
}

// workersOf returns this host's workers of an agent, and what they share, which is nil if the scheduler does not have the agent.
func (s *Scheduler) workersOf(agentID string) (workers []*worker, r *resources) {
	if p := s.pool(agentID); p != nil {
		workers = p.allWorkers()
		r = p.resources
	}
	if a := s.agent(agentID); a != nil {
		workers = append(workers, a.worker)
		r = a.resources
	}
	return workers, r
}

// Activity reports on an agent, if the scheduler has it.
func (s *Scheduler) Activity(agentID string) (activity Activity, found bool) {
	workers, r := s.workersOf(agentID)
	if r == nil {
		return Activity{}, false
	}
	if a := s.agent(agentID); a != nil {
		activity.Deregistered = a.deregistered.Load()
	}
	now := time.Now()
	activity.PausedBecause = r.breaker.reason()
	for _, w := range workers {
		activity.Resident = activity.Resident || w.guest.resident()
		if reason := w.pausedBecause.Load(); reason != nil {
			activity.PausedBecause = *reason
		}
		if since := w.busySince.Load(); since != nil {
			activity.Busy = max(activity.Busy, now.Sub(*since))
		}
	}
	if quota := r.limiter.QuotaExceeded(now); quota != nil {
		activity.PausedBecause = fmt.Sprintf("it wanted %v; its messages wait until %s", quota, store.FormatTime(now.Add(quota.Wait)))
	}
	return activity, true
}

// Usage is what an agent has used since it was loaded. Its hooks have instances of their own, and are left out.
type Usage struct {
	Calls, Failures int64
	CPU             time.Duration
	// PeakCPU and PeakTime are the most that one call has taken.
	PeakCPU, PeakTime time.Duration
	MemoryBytes       int64
	limits.Spent
}

// Usage is zero for an agent that the scheduler does not have.
func (s *Scheduler) Usage(agentID string) Usage {
	workers, r := s.workersOf(agentID)
	if r == nil {
		return Usage{}
	}
	usage := r.meter.read()
	usage.Spent = r.limiter.Spent()
	for _, w := range workers {
		if instance := w.guest.currentInstance(); instance != nil {
			usage.MemoryBytes += instance.MemoryBytes()
		}
	}
	return usage
}

func (s *Scheduler) agent(agentID string) *agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agents[agentID]
}

// meter adds up a guest's calls.
type meter struct {
	mu    sync.Mutex
	usage Usage
}

func (m *meter) add(cpu, took time.Duration, failed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Calls++
	if failed {
		m.usage.Failures++
	}
	m.usage.CPU += cpu
	m.usage.PeakCPU = max(m.usage.PeakCPU, cpu)
	m.usage.PeakTime = max(m.usage.PeakTime, took)
}

func (m *meter) read() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}
