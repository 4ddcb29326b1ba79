package tables

import (
	"encoding/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

type runs struct{ *base }

func (t *Tx) Runs() store.Runs { return runs{&t.base} }

const selectRuns = `SELECT run_id, session_id, trace_id, coalesce(idempotency_key, ''), status, error, tags_json,
	last_seq, revision, created_ms, updated_ms, deadline_ms FROM macp_host_runs`

func runDest(r *store.Run) []any {
	return []any{
		&r.ID, &r.SessionID, &r.TraceID, &r.IdempotencyKey, &r.Status, &r.Error, parsed(&r.Tags),
		&r.LastSeq, &r.Revision, Millis(&r.CreatedAt), Millis(&r.UpdatedAt), Millis(&r.Deadline),
	}
}

func (t runs) Get(runID string) (*store.Run, error) {
	return First(t.locked(Scope{ofRun, runID}), selectRuns+` WHERE run_id = ?`, []any{runID}, runDest)
}

func (t runs) ByKey(idempotencyKey string) (*store.Run, error) {
	const query = selectRuns + ` WHERE idempotency_key = ?`
	return First(t.locked(Scope{ofRunKey, idempotencyKey}), query, []any{idempotencyKey}, runDest)
}

func (t runs) Find(q store.RunQuery) (page []store.Run, total int, err error) {
	w := where{sql: ` WHERE true`}
	w.filter(`status = ?`, q.Status)
	if len(q.Tags) > 0 {
		w.and(t.dialect.HasTags, jsonText(q.Tags))
	}
	if !q.CreatedAfter.IsZero() {
		w.and(`created_ms > ?`, q.CreatedAfter.UnixMilli())
	}
	if !q.CreatedBefore.IsZero() {
		w.and(`created_ms < ?`, q.CreatedBefore.UnixMilli())
	}
	if _, err := One(t.conn, `SELECT count(*) FROM macp_host_runs`+w.sql, w.args, &total); err != nil {
		return nil, 0, err
	}

	column := `created_ms`
	if q.ByUpdate {
		column = `updated_ms`
	}
	direction := ` DESC`
	if q.Ascending {
		direction = ` ASC`
	}
	query := selectRuns + w.sql + ` ORDER BY ` + column + direction + `, rowid` + direction + ` LIMIT ? OFFSET ?`
	page, err = Collect(t.conn, query, append(w.args, q.Limit, q.Offset), runDest)
	return page, total, err
}

func (t runs) ListOpen(limit int) ([]store.Run, error) {
	return Collect(t.conn, selectRuns+` WHERE status = 'running' ORDER BY deadline_ms LIMIT ?`, []any{limit}, runDest)
}

func (t runs) Put(r *store.Run) {
	t.locked(Scope{ofRun, r.ID}).Write(`
		INSERT INTO macp_host_runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
		ON CONFLICT (run_id) DO UPDATE SET status = ?5, error = ?6, last_seq = ?8, revision = ?9, updated_ms = ?11`,
		r.ID, r.SessionID, r.TraceID, OrNull(r.IdempotencyKey), r.Status, r.Error, jsonText(r.Tags),
		r.LastSeq, r.Revision, r.CreatedAt.UnixMilli(), r.UpdatedAt.UnixMilli(), r.Deadline.UnixMilli())
}

func (t runs) Document(runID, name string) (text json.RawMessage, err error) {
	const query = `SELECT json FROM macp_host_run_documents WHERE run_id = ? AND name = ?`
	_, err = One(t.locked(Scope{ofRun, runID}), query, []any{runID, name}, Raw(&text))
	return text, err
}

func (t runs) PutDocument(runID, name string, text json.RawMessage) {
	t.locked(Scope{ofRun, runID}).Write(`INSERT INTO macp_host_run_documents VALUES (?, ?, ?)`, runID, name, string(text))
}

func eventDest(e *abi.RunEvent) []any { return []any{parsed(e)} }

func (t runs) Events(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error {
	const query = `SELECT event_json FROM macp_host_run_events WHERE run_id = ?1 AND seq > ?2 AND ?3 IN ('', type) ORDER BY seq`
	return Each(t.locked(Scope{ofRun, runID}), query, []any{runID, after, eventType}, eventDest, visit)
}

func (t runs) Message(runID, messageID string) (*abi.RunEvent, error) {
	const query = `SELECT event_json FROM macp_host_run_events WHERE run_id = ? AND message_id = ?`
	return First(t.locked(Scope{ofRun, runID}), query, []any{runID, messageID}, eventDest)
}

func (t runs) AppendEvent(e abi.RunEvent, messageID string) {
	t.locked(Scope{ofRun, e.RunID}).Write(`INSERT INTO macp_host_run_events VALUES (?, ?, ?, ?, ?)`,
		e.RunID, e.Seq, e.Type, OrNull(messageID), jsonText(e))
}
