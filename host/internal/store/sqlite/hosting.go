package sqlite

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

func (t *tx) Hosted(agentID string) (*store.Hosted, error) {
	h := store.Hosted{AgentID: agentID}
	var channels []byte
	found, err := t.one(`SELECT session_id, since_ms, stopped, channels_json FROM macp_host_agents WHERE agent_id = ?`,
		[]any{agentID}, &h.SessionID, millis{&h.Since}, &h.Stopped, &channels)
	if !found {
		return nil, err
	}
	return &h, json.Unmarshal(channels, &h.Channels)
}

func (t *tx) PutHosted(h store.Hosted) {
	delete(t.cache.sessions, h.AgentID)
	t.write(`INSERT OR REPLACE INTO macp_host_agents VALUES (?, ?, ?, ?, ?)`,
		h.AgentID, h.SessionID, h.Since.UnixMilli(), h.Stopped, string(shape.Encode(h.Channels)))
}

func (t *tx) DeleteHosted(agentID string) {
	delete(t.cache.sessions, agentID)
	t.write(`DELETE FROM macp_host_agents WHERE agent_id = ?`, agentID)
	t.write(`DELETE FROM macp_host_timers WHERE agent_id = ?`, agentID)
}

func (t *tx) WithLapsedMail(hosted bool, now time.Time) ([]string, error) {
	t.saveMessages()
	return t.strings(`SELECT DISTINCT m.destination_agent_id FROM messages m INDEXED BY idx_messages_state WHERE m.state IN ('queued', 'surfaced')
		AND (m.destination_agent_id IN (SELECT agent_id FROM macp_host_agents)) = ? AND `+liveThrough+` < ?`, hosted, now.Unix())
}

func (t *tx) PutDeadLetter(d store.DeadLetter) {
	t.write(`INSERT OR REPLACE INTO macp_host_dead_letters VALUES (?, ?, ?, ?, ?, ?, NULL)`,
		d.DeliveryID, d.AgentID, d.Reason, d.Error, d.Attempts, d.At.UnixMilli())
}

func (t *tx) DeadLetters(q store.DeadLetterQuery) ([]store.DeadLetter, error) {
	const open = `SELECT delivery_id, agent_id, reason, error, attempts, at_ms FROM macp_host_dead_letters
		WHERE closed_ms IS NULL AND (?1 = '' OR agent_id = ?1)`
	query, args := open+` ORDER BY at_ms, rowid LIMIT ?2`, []any{q.AgentID, q.Limit}
	if q.DeliveryID != "" {
		query, args = open+` AND delivery_id = ?2`, []any{q.AgentID, q.DeliveryID}
	}
	return collect(t, query, args, func(d *store.DeadLetter) []any {
		return []any{&d.DeliveryID, &d.AgentID, &d.Reason, &d.Error, &d.Attempts, millis{&d.At}}
	})
}

func (t *tx) CountDeadLetters() (map[string]int, error) {
	counts := map[string]int{}
	var agentID string
	var n int
	return counts, t.scan(`SELECT agent_id, count(*) FROM macp_host_dead_letters WHERE closed_ms IS NULL GROUP BY agent_id`,
		nil, []any{&agentID, &n}, func() bool {
			counts[agentID] = n
			return true
		})
}

func (t *tx) CloseDeadLetter(deliveryID string, now time.Time) {
	t.write(`UPDATE macp_host_dead_letters SET closed_ms = ? WHERE delivery_id = ?`, now.UnixMilli(), deliveryID)
}

func (t *tx) Lost(agentID string, since time.Time) ([]store.Ref, error) {
	t.saveMessages()
	// Whole seconds, because other programs may not write fractions.
	return collect(t, `SELECT `+refColumns+` FROM messages m
		WHERE m.destination_agent_id = ? AND m.state IN ('dropped', 'expired') AND m.delivery_id NOT NULL AND `+sentAt+` / 1000 >= ?
		  AND NOT EXISTS (SELECT 1 FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id)
		ORDER BY m.sequence_number`, []any{agentID, since.Unix()}, refDest)
}

const selectTimers = `SELECT agent_id, name, token, due_ms, every_ms, data_json, attempts FROM macp_host_timers WHERE agent_id = ?`

func timerDest(m *store.Timer) []any {
	return []any{&m.AgentID, &m.Name, &m.Token, millis{&m.Due}, duration{&m.Every}, raw(&m.Data), &m.Attempts}
}

func (t *tx) Timer(agentID, name string) (*store.Timer, error) {
	return first(t, selectTimers+` AND name = ?`, []any{agentID, name}, timerDest)
}

func (t *tx) Timers(agentID string, limit int) (timers []store.Timer, err error) {
	var timer store.Timer
	err = t.scan(selectTimers+` ORDER BY due_ms`, []any{agentID}, timerDest(&timer), func() bool {
		timers = append(timers, timer)
		return len(timers) < limit
	})
	return timers, err
}

func (t *tx) PutTimer(m store.Timer) {
	t.write(`INSERT INTO macp_host_timers VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT DO UPDATE SET token = ?3, due_ms = ?4, every_ms = ?5, data_json = ?6, attempts = ?7`,
		m.AgentID, m.Name, m.Token, m.Due.UnixMilli(), m.Every.Milliseconds(), string(m.Data), m.Attempts)
}

func (t *tx) DeleteTimer(agentID, name string) {
	t.write(`DELETE FROM macp_host_timers WHERE agent_id = ? AND name = ?`, agentID, name)
}

func (t *tx) Tick(name string) (tick time.Time, err error) {
	_, err = t.one(`SELECT tick_ms FROM macp_host_ticks WHERE name = ?`, []any{name}, millis{&tick})
	return tick, err
}

func (t *tx) PutTick(name string, tick time.Time) {
	t.write(`INSERT OR REPLACE INTO macp_host_ticks VALUES (?, ?)`, name, tick.UnixMilli())
}
