package tables

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

func (t Tx) StoredBytes(agentID string) (bytes int64, err error) {
	_, err = One(t.locked(Scope{OfStorage, agentID}), `SELECT stored_bytes FROM macp_host_usage WHERE agent_id = ?`, []any{agentID}, &bytes)
	return bytes, err
}

func (t Tx) Charge(agentID, item string) (bytes int64, err error) {
	_, err = One(t.locked(Scope{OfStorage, agentID}), `SELECT bytes FROM macp_host_charges WHERE agent_id = ? AND item = ?`, []any{agentID, item}, &bytes)
	return bytes, err
}

func (t Tx) PutCharge(agentID, item string, bytes int64) {
	t.locked(Scope{OfStorage, agentID}).Write(`INSERT INTO macp_host_charges VALUES (?1, ?2, ?3) ON CONFLICT (agent_id, item) DO UPDATE SET bytes = ?3`, agentID, item, bytes)
}

func (t Tx) Requests(agentID string, day int64) (count int, err error) {
	_, err = One(t.locked(Scope{OfStorage, agentID}), `SELECT http_count FROM macp_host_usage WHERE agent_id = ? AND http_day = ?`, []any{agentID, day}, &count)
	return count, err
}

func (t Tx) PutRequests(agentID string, day int64, count int) {
	t.locked(Scope{OfStorage, agentID}).Write(`INSERT INTO macp_host_usage (agent_id, http_day, http_count) VALUES (?1, ?2, ?3)
		ON CONFLICT (agent_id) DO UPDATE SET http_day = ?2, http_count = ?3`, agentID, day, count)
}

func (t Tx) AddEntry(e store.AuditEntry) {
	t.locked(Scope{ofRecord, e.AgentID}).Write(`INSERT INTO macp_host_record VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
		ON CONFLICT (repeat_key) DO UPDATE SET delivery_id = ?4, batch = ?5, timer = ?6, outcome = ?10,
			count = macp_host_record.count + ?11, last_ms = ?13, tool = ?14, run_id = ?15`,
		e.Key[:], e.AgentID, e.Digest, e.Turn.DeliveryID, e.Turn.Batch, e.Turn.Timer, e.Kind, e.Op, e.Subject, e.Outcome, e.Count,
		e.FirstAt.UnixMilli(), e.LastAt.UnixMilli(), e.Turn.Tool, e.Turn.RunID)
}

func (t Tx) Entries(q store.AuditQuery) ([]store.AuditEntry, error) {
	return Collect(t.conn, `SELECT agent_id, digest, delivery_id, batch, timer, kind, op, subject, outcome, count, first_ms, last_ms, tool, run_id
		FROM macp_host_record WHERE agent_id = ?1 AND ?2 IN ('', kind) ORDER BY last_ms DESC, rowid DESC LIMIT ?3`,
		[]any{q.AgentID, q.Kind, q.Limit}, func(e *store.AuditEntry) []any {
			return []any{
				&e.AgentID, &e.Digest, &e.Turn.DeliveryID, &e.Turn.Batch, &e.Turn.Timer, &e.Kind, &e.Op, &e.Subject, &e.Outcome, &e.Count,
				Millis(&e.FirstAt), Millis(&e.LastAt), &e.Turn.Tool, &e.Turn.RunID,
			}
		})
}

const tokenColumns = `token_id, hash, agent_id, grant_json, profile_slug, created_ms, expires_ms, limits_json, metrics_only`

const selectTokens = `SELECT ` + tokenColumns + ` FROM macp_host_tokens`

func tokenDest(k *store.Token) []any {
	return []any{&k.ID, &k.Hash, &k.AgentID, parsed(&k.Grant), &k.ProfileSlug, Millis(&k.CreatedAt), Millis(&k.ExpiresAt), parsed(&k.Limits), &k.MetricsOnly}
}

func (t Tx) PutToken(k store.Token) {
	var expires any
	if !k.ExpiresAt.IsZero() {
		expires = k.ExpiresAt.UnixMilli()
	}
	t.locked(allTokens).Write(`INSERT INTO macp_host_tokens (`+tokenColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		k.ID, k.Hash, k.AgentID, string(shape.Encode(k.Grant)), k.ProfileSlug, k.CreatedAt.UnixMilli(), expires, string(shape.Encode(k.Limits)), k.MetricsOnly)
}

func (t Tx) Token(hash []byte) (*store.Token, error) {
	return First(t.shared(allTokens), selectTokens+` WHERE hash = ?`, []any{hash}, tokenDest)
}

func (t Tx) Tokens() ([]store.Token, error) {
	return Collect(t.shared(allTokens), selectTokens+` ORDER BY agent_id, rowid`, nil, tokenDest)
}

func (t Tx) DeleteToken(tokenID string) {
	t.locked(allTokens).Write(`DELETE FROM macp_host_tokens WHERE token_id = ?`, tokenID)
}
