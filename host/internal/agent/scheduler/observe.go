package scheduler

import (
	"context"
	"sync"

	"github.com/macp-host/macp-host/abi"
)

const maxObservedBytes = 16 << 20

// observations is the queue of events that a plugin's message_sent hook has yet to see.
type observations struct {
	mu     sync.Mutex
	events []abi.HookInput
	bytes  int
}

// Observe implements ops.ToolsAndHooks. An observer that falls far behind misses events.
func (s *Scheduler) Observe(entryID string, in abi.HookInput) {
	o := s.offerOf(entryID)
	if o == nil {
		return
	}
	switch length := o.observations.push(in); length {
	case 0:
		o.observing.guest.limiter.Record(o.spec.Caller(), "message_sent missed an event: it is over %d MiB behind", maxObservedBytes>>20)
	case 1:
		go s.deliverObservations(entryID, &o.observations, in)
	}
}

// deliverObservations keeps each event in the queue until its hook has run. So an empty queue means that no goroutine is at it.
func (s *Scheduler) deliverObservations(entryID string, queue *observations, event abi.HookInput) {
	for more := true; more; event, more = queue.advance() {
		_, _ = s.Decide(context.Background(), entryID, event)
	}
}

// push returns the queue's new length, or 0 if the event does not fit.
func (q *observations) push(event abi.HookInput) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+len(event.Event) > maxObservedBytes {
		return 0
	}
	q.events = append(q.events, event)
	q.bytes += len(event.Event)
	return len(q.events)
}

// advance removes the first event, and returns the next one.
func (q *observations) advance() (next abi.HookInput, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.bytes -= len(q.events[0].Event)
	q.events[0] = abi.HookInput{}
	q.events = q.events[1:]
	if len(q.events) == 0 {
		return abi.HookInput{}, false
	}
	return q.events[0], true
}
