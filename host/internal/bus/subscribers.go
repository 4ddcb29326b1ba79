package bus

import (
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Everyone subscribes to the events of all agents.
const Everyone = ""

type subscribers struct {
	mu      sync.RWMutex
	byAgent map[string][]*func(store.Event)
}

// Subscribe calls fn for each commit that concerns the agent, until cancel is
// called. Fn runs on the store's goroutine and must not block.
func (s *subscribers) Subscribe(agentID string, fn func(store.Event)) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAgent == nil {
		s.byAgent = map[string][]*func(store.Event){}
	}
	s.byAgent[agentID] = append(s.byAgent[agentID], &fn)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byAgent[agentID] = slices.DeleteFunc(s.byAgent[agentID], func(other *func(store.Event)) bool { return other == &fn })
		if len(s.byAgent[agentID]) == 0 {
			delete(s.byAgent, agentID)
		}
	}
}

// WatchMessages returns a channel that is ready whenever the agent has had a message since
// the channel was last read. Call it before checking the queue, or a message in between is missed.
func (s *subscribers) WatchMessages(agentID string) (arrived <-chan struct{}, cancel func()) {
	return s.Watch(agentID, store.NewMessage)
}

// Watch is WatchMessages for any kind of event.
func (s *subscribers) Watch(agentID string, kind store.EventKind) (happened <-chan struct{}, cancel func()) {
	ready := make(chan struct{}, 1)
	return ready, s.Subscribe(agentID, func(e store.Event) {
		if e.Kind == kind {
			select {
			case ready <- struct{}{}:
			default:
			}
		}
	})
}

func (s *subscribers) publish(events []store.Event) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range events {
		if e.Kind == store.Missed {
			s.wakeAll()
		}
		if e.AgentID == Everyone {
			continue
		}
		for _, fn := range s.byAgent[e.AgentID] {
			(*fn)(e)
		}
		for _, fn := range s.byAgent[Everyone] {
			(*fn)(e)
		}
	}
}

func (s *subscribers) wakeAll() {
	for agentID, fns := range s.byAgent {
		for _, fn := range fns {
			for kind := range store.Missed {
				(*fn)(store.Event{Kind: kind, AgentID: agentID})
			}
		}
	}
}
