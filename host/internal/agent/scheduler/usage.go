package scheduler

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Usage is what an agent has used since it was loaded. Its hooks have instances of their own, and are left out.
type Usage struct {
	Calls, Failures int64
	CPU             time.Duration
	// PeakCPU and PeakTime are those of one call.
	PeakCPU, PeakTime time.Duration
	MemoryBytes       int64
	// These are what is spent of a rate's allowance, and has yet to come back.
	Writes, SentBytes, Requests int64
}

type meter struct {
	mu    sync.Mutex
	usage Usage
}

func (m *meter) add(cpu, took time.Duration, failed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := &m.usage
	if u.Calls++; failed {
		u.Failures++
	}
	u.CPU, u.PeakCPU, u.PeakTime = u.CPU+cpu, max(u.PeakCPU, cpu), max(u.PeakTime, took)
}

// Usage is zero for an agent that the scheduler does not have.
func (s *Scheduler) Usage(agentID string) (u Usage) {
	s.mu.Lock()
	a := s.agents[agentID]
	s.mu.Unlock()
	if a == nil {
		return u
	}
	g := a.guest
	g.meter.mu.Lock()
	u = g.meter.usage
	g.meter.mu.Unlock()
	if instance := g.instance.Load(); instance != nil {
		u.MemoryBytes = (*instance).MemoryBytes()
	}
	u.Writes, u.Requests = spent(g.allowance.Writes), spent(g.allowance.requests)
	u.SentBytes = g.allowance.Sends.Spent()
	return u
}

func spent(l *rate.Limiter) int64 {
	if l.Limit() == rate.Inf {
		return 0
	}
	return int64(float64(l.Burst()) - l.Tokens())
}
