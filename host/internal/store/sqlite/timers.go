package sqlite

import "github.com/macp-host/macp-host/host/internal/store"

// timers implements store.Timers. It remembers which agents have no timers, because
// the scheduler asks before each of a plugin's batches.
type timers struct {
	store.Timers
	tx *tx
}

func (t *tx) Timers() store.Timers { return &t.timers }

func (t *timers) List(agentID string, limit int) ([]store.Timer, error) {
	if t.tx.cache.noTimers[agentID] {
		return nil, t.tx.err
	}
	list, err := t.Timers.List(agentID, limit)
	if err == nil && len(list) == 0 {
		t.tx.cache.noTimers[agentID] = true
	}
	return list, err
}

func (t *timers) Put(timer store.Timer) {
	delete(t.tx.cache.noTimers, timer.AgentID)
	t.Timers.Put(timer)
}
