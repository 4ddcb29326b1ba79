package tables

import "github.com/macp-host/macp-host/host/internal/store"

type timers struct{ *base }

func (t *Tx) Timers() store.Timers { return timers{&t.base} }

const selectTimers = `SELECT agent_id, name, token, due_ms, every_ms, data_json, attempts, conversation FROM macp_host_timers`

func timerDest(m *store.Timer) []any {
	return []any{&m.AgentID, &m.Name, &m.Token, Millis(&m.Due), duration{&m.Every}, Raw(&m.Data), &m.Attempts,
		conversation(&m.Conversation)}
}

func (t timers) Get(agentID, name string) (*store.Timer, error) {
	const query = selectTimers + ` WHERE agent_id = ? AND name = ?`
	return First(t.locked(Scope{OfStorage, agentID}), query, []any{agentID, name}, timerDest)
}

func (t timers) List(agentID string, limit int) (list []store.Timer, err error) {
	const query = selectTimers + ` WHERE agent_id = ? ORDER BY due_ms, rowid`
	err = Each(t.locked(Scope{OfStorage, agentID}), query, []any{agentID}, timerDest, func(timer store.Timer) bool {
		list = append(list, timer)
		return len(list) < limit
	})
	return list, err
}

func (t timers) Put(m store.Timer) {
	t.locked(Scope{OfStorage, m.AgentID}).Write(`
		INSERT INTO macp_host_timers (agent_id, name, token, due_ms, every_ms, data_json, attempts, conversation)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
		ON CONFLICT (agent_id, name) DO UPDATE
		SET token = ?3, due_ms = ?4, every_ms = ?5, data_json = ?6, attempts = ?7, conversation = ?8`,
		m.AgentID, m.Name, m.Token, m.Due.UnixMilli(), m.Every.Milliseconds(), string(m.Data), m.Attempts, string(m.Conversation))
}

func (t timers) Delete(agentID, name string) {
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ? AND name = ?`, agentID, name)
}
