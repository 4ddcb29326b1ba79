package tables

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

func (t Tx) Hosted(agentID string) (*store.Hosted, error) {
	h := store.Hosted{AgentID: agentID}
	var channels []byte
	found, err := One(t.shared(Scope{OfSession, agentID}), `SELECT session_id, since_ms, stopped, channels_json FROM macp_host_agents WHERE agent_id = ?`,
		[]any{agentID}, &h.SessionID, Millis(&h.Since), &h.Stopped, &channels)
	if !found {
		return nil, err
	}
	return &h, json.Unmarshal(channels, &h.Channels)
}

func (t Tx) PutHosted(h store.Hosted) {
	t.changing(h.AgentID).Write(`INSERT INTO macp_host_agents VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, since_ms = ?3, stopped = ?4, channels_json = ?5`,
		h.AgentID, h.SessionID, h.Since.UnixMilli(), h.Stopped, string(shape.Encode(h.Channels)))
}

func (t Tx) DeleteHosted(agentID string) {
	t.changing(agentID).Write(`DELETE FROM macp_host_agents WHERE agent_id = ?`, agentID)
	t.locked(Scope{OfStorage, agentID}).Write(`DELETE FROM macp_host_timers WHERE agent_id = ?`, agentID)
}

func (t Tx) PutDeadLetter(d store.DeadLetter) {
	t.conn.Write(`INSERT INTO macp_host_dead_letters VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL)
		ON CONFLICT (delivery_id) DO UPDATE SET reason = ?3, error = ?4, attempts = ?5, at_ms = ?6, closed_ms = NULL`,
		d.DeliveryID, d.AgentID, d.Reason, d.Error, d.Attempts, d.At.UnixMilli())
}

func (t Tx) DeadLetters(q store.DeadLetterQuery) ([]store.DeadLetter, error) {
	const open = `SELECT delivery_id, agent_id, reason, error, attempts, at_ms FROM macp_host_dead_letters
		WHERE closed_ms IS NULL AND (?1 = '' OR agent_id = ?1)`
	query, args := open+` ORDER BY at_ms, rowid LIMIT ?2`, []any{q.AgentID, q.Limit}
	if q.DeliveryID != "" {
		t.conn.Lock(Scope{ofDeadLetter, q.DeliveryID})
		query, args = open+` AND delivery_id = ?2`, []any{q.AgentID, q.DeliveryID}
	}
	return Collect(t.conn, query, args, func(d *store.DeadLetter) []any {
		return []any{&d.DeliveryID, &d.AgentID, &d.Reason, &d.Error, &d.Attempts, Millis(&d.At)}
	})
}

func (t Tx) CountDeadLetters() (map[string]int, error) {
	counts := map[string]int{}
	var agentID string
	var n int
	return counts, t.conn.Scan(`SELECT agent_id, count(*) FROM macp_host_dead_letters WHERE closed_ms IS NULL GROUP BY agent_id`,
		nil, []any{&agentID, &n}, func() bool {
			counts[agentID] = n
			return true
		})
}

func (t Tx) CloseDeadLetter(deliveryID string, now time.Time) {
	t.locked(Scope{ofDeadLetter, deliveryID}).Write(`UPDATE macp_host_dead_letters SET closed_ms = ? WHERE delivery_id = ?`, now.UnixMilli(), deliveryID)
}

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

func (t Tx) Receipt(senderID, key string, now time.Time) (result json.RawMessage, err error) {
	_, err = One(t.locked(Scope{ofReceipt, senderID + "/" + key}), `SELECT result_json FROM macp_host_receipts WHERE sender_id = ? AND idempotency_key = ? AND until_s >= ?`,
		[]any{senderID, key, now.Unix()}, Raw(&result))
	return result, err
}

func (t Tx) PutReceipt(senderID, key string, result json.RawMessage, until time.Time) {
	t.locked(Scope{ofReceipt, senderID + "/" + key}).Write(`INSERT INTO macp_host_receipts VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (sender_id, idempotency_key) DO UPDATE SET result_json = ?3, until_s = ?4`, senderID, key, string(result), until.Unix())
}
