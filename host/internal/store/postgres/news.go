package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
)

// news passes on the events of this host's commits and of others'.
type news struct {
	mu       sync.Mutex
	listener func([]store.Event)
	waiters  map[string][]*waiter
}

// waiter is a call of Await.
type waiter struct {
	// parked is its next look, while that waits for mail. Whoever takes the job out answers it, or puts it in a lane.
	parked *job
	// hasMail reports some that came while it was not parked.
	hasMail bool
}

// Listen implements store.Store.
func (s *Store) Listen(fn func([]store.Event)) {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	s.news.listener = fn
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, agentID string, fn func(store.Tx) (bool, error)) (err error) {
	w := &waiter{hasMail: true}
	defer s.news.watch(agentID, w)()
	for done := false; err == nil && !done; {
		err = s.submit(ctx, w, func(t store.Tx) (err error) {
			done, err = fn(t)
			return err
		})
	}
	return err
}

func (n *news) watch(agentID string, w *waiter) (cancel func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiters == nil {
		n.waiters = map[string][]*waiter{}
	}
	n.waiters[agentID] = append(n.waiters[agentID], w)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.waiters[agentID] = slices.DeleteFunc(n.waiters[agentID], func(other *waiter) bool { return other == w }); len(n.waiters[agentID]) == 0 {
			delete(n.waiters, agentID)
		}
	}
}

// park refuses if there is a reason to look at once.
func (n *news) park(w *waiter, j *job) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w.hasMail {
		w.hasMail = false
		return false
	}
	w.parked = j
	return true
}

func (n *news) unpark(w *waiter) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	was := w.parked != nil
	w.parked = nil
	return was
}

// claim takes the jobs that wait for mail which is yet to commit.
func (n *news) claim(events []store.Event) (jobs []*job) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range events {
		for _, w := range n.waiters[e.AgentID] {
			if e.Kind == store.NewMessage && w.parked != nil {
				jobs, w.parked = append(jobs, w.parked), nil
			}
		}
	}
	return jobs
}

func (s *Store) publish(events []store.Event) {
	n := &s.news
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range events {
		switch e.Kind {
		case store.NewMessage:
			s.wake(n.waiters[e.AgentID])
		case store.Missed:
			for _, waiters := range n.waiters {
				s.wake(waiters)
			}
		}
	}
	if n.listener != nil && len(events) > 0 {
		n.listener(events)
	}
}

func (s *Store) wake(waiters []*waiter) {
	for _, w := range waiters {
		if w.hasMail = w.parked == nil; w.parked != nil {
			s.main.add(w.parked)
			w.parked = nil
		}
	}
}
