package tables

import "github.com/macp-host/macp-host/host/internal/store"

type usage struct{ *base }

func (t *Tx) Usage() store.Usage { return usage{&t.base} }

func (t usage) StoredBytes(agentID string) (bytes int64, err error) {
	const query = `SELECT stored_bytes FROM macp_host_usage WHERE agent_id = ?`
	_, err = One(t.locked(Scope{OfStorage, agentID}), query, []any{agentID}, &bytes)
	return bytes, err
}

func (t usage) Charge(agentID, item string) (bytes int64, err error) {
	const query = `SELECT bytes FROM macp_host_charges WHERE agent_id = ? AND item = ?`
	_, err = One(t.locked(Scope{OfStorage, agentID}), query, []any{agentID, item}, &bytes)
	return bytes, err
}

func (t usage) PutCharge(agentID, item string, bytes int64) {
	t.locked(Scope{OfStorage, agentID}).Write(`
		INSERT INTO macp_host_charges VALUES (?1, ?2, ?3)
		ON CONFLICT (agent_id, item) DO UPDATE SET bytes = ?3`,
		agentID, item, bytes)
}

func (t usage) Requests(agentID string, day int64) (count int, err error) {
	const query = `SELECT http_count FROM macp_host_usage WHERE agent_id = ? AND http_day = ?`
	_, err = One(t.locked(Scope{OfStorage, agentID}), query, []any{agentID, day}, &count)
	return count, err
}

func (t usage) PutRequests(agentID string, day int64, count int) {
	t.locked(Scope{OfStorage, agentID}).Write(`
		INSERT INTO macp_host_usage (agent_id, http_day, http_count) VALUES (?1, ?2, ?3)
		ON CONFLICT (agent_id) DO UPDATE SET http_day = ?2, http_count = ?3`,
		agentID, day, count)
}
