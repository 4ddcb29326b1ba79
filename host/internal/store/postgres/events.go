package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
)

// eventHub passes on the events of this host's commits and of others'.
type eventHub struct {
	mu       sync.Mutex
	listener func([]store.Event)
	waiters  map[string][]*waiter
}

// waiter is a call of Await.
type waiter struct {
	// parked is the next run, while it waits for a message. Whoever removes the job must answer it or put it in a lane.
	parked *job
	// hasMessages reports that a message arrived while no job was parked.
	hasMessages bool
}

// Listen implements store.Store.
func (s *Store) Listen(fn func([]store.Event)) {
	s.events.mu.Lock()
	defer s.events.mu.Unlock()
	s.events.listener = fn
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, agentID string, fn func(store.Tx) (bool, error)) (err error) {
	w := &waiter{hasMessages: true}
	defer s.events.watch(agentID, w)()
	for done := false; err == nil && !done; {
		err = s.submit(ctx, w, func(t store.Tx) (err error) {
			done, err = fn(t)
			return err
		})
	}
	return err
}

func (h *eventHub) watch(agentID string, w *waiter) (cancel func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters == nil {
		h.waiters = map[string][]*waiter{}
	}
	h.waiters[agentID] = append(h.waiters[agentID], w)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.waiters[agentID] = slices.DeleteFunc(h.waiters[agentID], func(other *waiter) bool { return other == w })
		if len(h.waiters[agentID]) == 0 {
			delete(h.waiters, agentID)
		}
	}
}

// park holds a job until a message arrives. It reports false if one has already arrived.
func (h *eventHub) park(w *waiter, j *job) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.hasMessages {
		w.hasMessages = false
		return false
	}
	w.parked = j
	return true
}

func (h *eventHub) unpark(w *waiter) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	was := w.parked != nil
	w.parked = nil
	return was
}

// claim takes the jobs that wait for messages which are about to commit.
func (h *eventHub) claim(events []store.Event) (jobs []*job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range events {
		for _, w := range h.waiters[e.AgentID] {
			if e.Kind == store.NewMessage && w.parked != nil {
				jobs = append(jobs, w.parked)
				w.parked = nil
			}
		}
	}
	return jobs
}

func (s *Store) publish(events []store.Event) {
	h := &s.events
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range events {
		switch e.Kind {
		case store.NewMessage:
			s.wake(h.waiters[e.AgentID])
		case store.Missed:
			for _, waiters := range h.waiters {
				s.wake(waiters)
			}
		}
	}
	if h.listener != nil && len(events) > 0 {
		h.listener(events)
	}
}

func (s *Store) wake(waiters []*waiter) {
	for _, w := range waiters {
		w.hasMessages = w.parked == nil
		if w.parked != nil {
			s.main.add(w.parked)
			w.parked = nil
		}
	}
}
