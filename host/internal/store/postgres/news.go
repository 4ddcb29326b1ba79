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
	// awaiting has a channel for each call of Await, by agent.
	awaiting map[string][]chan struct{}
}

// Listen implements store.Store.
func (s *Store) Listen(fn func([]store.Event)) {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	s.news.listener = fn
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, agentID string, fn func(store.Tx) (bool, error)) error {
	mail, cancel := s.news.watch(agentID)
	defer cancel()
	for {
		var done bool
		if err := s.Write(ctx, func(t store.Tx) (err error) {
			done, err = fn(t)
			return err
		}); err != nil || done {
			return err
		}
		select {
		case <-mail:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.open.Done():
			return errClosed
		}
	}
}

func (n *news) watch(agentID string) (mail chan struct{}, cancel func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.awaiting == nil {
		n.awaiting = map[string][]chan struct{}{}
	}
	mail = make(chan struct{}, 1)
	n.awaiting[agentID] = append(n.awaiting[agentID], mail)
	return mail, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.awaiting[agentID] = slices.DeleteFunc(n.awaiting[agentID], func(other chan struct{}) bool { return other == mail })
		if len(n.awaiting[agentID]) == 0 {
			delete(n.awaiting, agentID)
		}
	}
}

func (n *news) publish(events []store.Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range events {
		switch e.Kind {
		case store.Mail:
			wake(n.awaiting[e.AgentID])
		case store.Missed:
			for _, waiting := range n.awaiting {
				wake(waiting)
			}
		}
	}
	if n.listener != nil && len(events) > 0 {
		n.listener(events)
	}
}

func wake(waiting []chan struct{}) {
	for _, mail := range waiting {
		select {
		case mail <- struct{}{}:
		default:
		}
	}
}
