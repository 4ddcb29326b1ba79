package sqlite

import "github.com/macp-host/macp-host/host/internal/store"

// Timers remembers who has none, since a plugin asks before each batch.
func (t *tx) Timers(agentID string, limit int) ([]store.Timer, error) {
	if t.cache.timerless[agentID] {
		return nil, t.err
	}
	timers, err := t.Tx.Timers(agentID, limit)
	if err == nil && len(timers) == 0 {
		t.cache.timerless[agentID] = true
	}
	return timers, err
}

func (t *tx) PutTimer(timer store.Timer) {
	delete(t.cache.timerless, timer.AgentID)
	t.Tx.PutTimer(timer)
}
