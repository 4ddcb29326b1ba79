package scheduler

import (
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// stalls times the full queues that effects are waiting for. The clock belongs to the
// queue, so that a thousand sends to a reader that is stuck wait once in all.
type stalls struct {
	timeout time.Duration

	mu     sync.Mutex
	queues map[string]*stall
	// starting counts, by agent, the loads that are about to add it.
	starting map[string]int
}

type stall struct {
	since, lastSeenFull time.Time
	// moved is closed when the queue's agent finishes a delivery.
	moved chan struct{}
}

func watchStalls(b *bus.Bus, timeout time.Duration) *stalls {
	s := &stalls{timeout: timeout, queues: map[string]*stall{}, starting: map[string]int{}}
	b.Subscribe(bus.Everyone, func(e store.Event) {
		if e.Kind != store.Drained {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if queue := s.queues[e.AgentID]; queue != nil {
			close(queue.moved)
			delete(s.queues, e.AgentID)
		}
	})
	return s
}

// stalled notes that an agent's queue is full, and reports whether it has stood still for too long.
func (s *stalls) stalled(agentID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.queue(agentID)
	now := time.Now()
	// Nothing is known of a time in which nobody checked, so the clock starts again. One check can take a second.
	unwatched := now.Sub(queue.lastSeenFull) > max(s.timeout, time.Second)
	if unwatched || s.starting[agentID] > 0 {
		queue.since = now
	}
	queue.lastSeenFull = now
	return now.Sub(queue.since) >= s.timeout
}

func (s *stalls) isStarting(agentID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.starting[agentID] > 0
}

func (s *stalls) countStarting(agentID string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting[agentID] += change
	if s.starting[agentID] == 0 {
		delete(s.starting, agentID)
	}
}

// moved returns a channel that is closed when the agent's queue moves. Call it in
// the transaction that found the queue full, or the move could come first and be missed.
func (s *stalls) moved(agentID string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue(agentID).moved
}

func (s *stalls) queue(agentID string) *stall {
	if s.queues[agentID] == nil {
		s.queues[agentID] = &stall{moved: make(chan struct{})}
	}
	return s.queues[agentID]
}
