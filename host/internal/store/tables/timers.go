package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const selectTimers = `SELECT agent_id, name, token, due_ms, every_ms, data_json, attempts FROM macp_host_timers WHERE agent_id = ?`

func timerDest(m *store.Timer) []any {
	return []any{&m.AgentID, &m.Name, &m.Token, Millis(&m.Due), duration{&m.Every}, Raw(&m.Data), &m.Attempts}
}

func (t Tx) Timer(agentID, name string) (*store.Timer, error) {
	return First(t.locked(Scope{OfStorage, agentID}), selectTimers+` AND name = ?`, []any{agentID, name}, timerDest)
}

func (t Tx) Timers(agentID string, limit int) (timers []store.Timer, err error) {
	err = Each(t.locked(Scope{OfStorage, agentID}), selectTimers+` ORDER BY due_ms, rowid`, []any{agentID}, timerDest, func(timer store.Timer) bool {
		timers = append(timers, timer)
		return len(timers) < limit
	})
	return timers, err
}

func (t Tx) PutTimer(m store.Timer) {
	t.locked(Scope{OfStorage, m.AgentID}).Write(`INSERT INTO macp_host_timers VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (agent_id, name) DO UPDATE SET token = ?3, due_ms = ?4, every_ms = ?5, data_json = ?6, attempts = ?7`,
		m.AgentID, m.Name, m.Token, m.Due.UnixMilli(), m.Every.Milliseconds(), string(m.Data), m.Attempts)
}

func (t Tx) DeleteTimer(agentID, name string) {
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ? AND name = ?`, agentID, name)
}

func (t Tx) Tick(name string) (tick time.Time, err error) {
	_, err = One(t.locked(Scope{ofTick, name}), `SELECT tick_ms FROM macp_host_ticks WHERE name = ?`, []any{name}, Millis(&tick))
	return tick, err
}

func (t Tx) PutTick(name string, tick time.Time) {
	t.locked(Scope{ofTick, name}).Write(`INSERT INTO macp_host_ticks VALUES (?1, ?2)
		ON CONFLICT (name) DO UPDATE SET tick_ms = ?2`, name, tick.UnixMilli())
}
