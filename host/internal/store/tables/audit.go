package tables

import "github.com/macp-host/macp-host/host/internal/store"

type auditEntries struct{ *base }

func (t *Tx) AuditEntries() store.AuditEntries { return auditEntries{&t.base} }

func auditEntryDest(e *store.AuditEntry) []any {
	return []any{
		&e.AgentID, &e.Digest, &e.Turn.DeliveryID, &e.Turn.Batch, &e.Turn.Timer, &e.Kind, &e.Op, &e.Subject,
		&e.Outcome, &e.Count, Millis(&e.FirstAt), Millis(&e.LastAt), &e.Turn.Tool, &e.Turn.RunID,
	}
}

func (t auditEntries) Add(e store.AuditEntry) {
	t.locked(Scope{ofAuditEntries, e.AgentID}).Write(`
		INSERT INTO macp_host_record VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
		ON CONFLICT (repeat_key) DO UPDATE SET delivery_id = ?4, batch = ?5, timer = ?6, outcome = ?10,
			count = macp_host_record.count + ?11, last_ms = ?13, tool = ?14, run_id = ?15`,
		e.Key[:], e.AgentID, e.Digest, e.Turn.DeliveryID, e.Turn.Batch, e.Turn.Timer, e.Kind, e.Op, e.Subject,
		e.Outcome, e.Count, e.FirstAt.UnixMilli(), e.LastAt.UnixMilli(), e.Turn.Tool, e.Turn.RunID)
}

func (t auditEntries) List(q store.AuditQuery) ([]store.AuditEntry, error) {
	const query = `
		SELECT agent_id, digest, delivery_id, batch, timer, kind, op, subject, outcome, count, first_ms, last_ms, tool, run_id
		FROM macp_host_record WHERE agent_id = ?1 AND ?2 IN ('', kind) ORDER BY last_ms DESC, rowid DESC LIMIT ?3`
	return Collect(t.conn, query, []any{q.AgentID, q.Kind, q.Limit}, auditEntryDest)
}
