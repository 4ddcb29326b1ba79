package tables

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

const selectRuns = `SELECT run_id, session_id, trace_id, coalesce(idempotency_key, ''), status, error, tags_json,
	last_seq, revision, created_ms, updated_ms, deadline_ms FROM macp_host_runs`

func runDest(r *store.Run) []any {
	return []any{
		&r.ID, &r.SessionID, &r.TraceID, &r.IdempotencyKey, &r.Status, &r.Error, parsed(&r.Tags),
		&r.LastSeq, &r.Revision, Millis(&r.CreatedAt), Millis(&r.UpdatedAt), Millis(&r.Deadline),
	}
}

func (t Tx) Run(runID string) (*store.Run, error) {
	return First(t.locked(Scope{ofRun, runID}), selectRuns+` WHERE run_id = ?`, []any{runID}, runDest)
}

func (t Tx) RunByKey(idempotencyKey string) (*store.Run, error) {
	return First(t.locked(Scope{ofRunKey, idempotencyKey}), selectRuns+` WHERE idempotency_key = ?`, []any{idempotencyKey}, runDest)
}

func (t Tx) FindRuns(q store.RunQuery) (page []store.Run, total int, err error) {
	w := where{sql: ` WHERE true`}
	w.and(`status = ?`, q.Status)
	if len(q.Tags) > 0 {
		w.and(t.dialect.HasTags, string(shape.Encode(q.Tags)))
	}
	if !q.CreatedAfter.IsZero() {
		w.sql, w.args = w.sql+` AND created_ms > ?`, append(w.args, q.CreatedAfter.UnixMilli())
	}
	if !q.CreatedBefore.IsZero() {
		w.sql, w.args = w.sql+` AND created_ms < ?`, append(w.args, q.CreatedBefore.UnixMilli())
	}
	column, direction := `created_ms`, ` DESC`
	if q.ByUpdate {
		column = `updated_ms`
	}
	if q.Ascending {
		direction = ` ASC`
	}
	_, _ = One(t.conn, `SELECT count(*) FROM macp_host_runs`+w.sql, w.args, &total) // an error sticks
	page, err = Collect(t.conn, selectRuns+w.sql+` ORDER BY `+column+direction+`, rowid`+direction+` LIMIT ? OFFSET ?`, append(w.args, q.Limit, q.Offset), runDest)
	return page, total, err
}

func (t Tx) OpenRuns(limit int) ([]store.Run, error) {
	return Collect(t.conn, selectRuns+` WHERE status = 'running' ORDER BY deadline_ms LIMIT ?`, []any{limit}, runDest)
}

func (t Tx) PutRun(r *store.Run) {
	t.locked(Scope{ofRun, r.ID}).Write(`INSERT INTO macp_host_runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
		ON CONFLICT (run_id) DO UPDATE SET status = ?5, error = ?6, last_seq = ?8, revision = ?9, updated_ms = ?11`,
		r.ID, r.SessionID, r.TraceID, OrNull(r.IdempotencyKey), r.Status, r.Error, string(shape.Encode(r.Tags)),
		r.LastSeq, r.Revision, r.CreatedAt.UnixMilli(), r.UpdatedAt.UnixMilli(), r.Deadline.UnixMilli())
}

func (t Tx) RunDocument(runID, name string) (text json.RawMessage, err error) {
	_, err = One(t.locked(Scope{ofRun, runID}), `SELECT json FROM macp_host_run_documents WHERE run_id = ? AND name = ?`, []any{runID, name}, Raw(&text))
	return text, err
}

func (t Tx) PutRunDocument(runID, name string, text json.RawMessage) {
	t.locked(Scope{ofRun, runID}).Write(`INSERT INTO macp_host_run_documents VALUES (?, ?, ?)`, runID, name, string(text))
}

func eventDest(e *abi.RunEvent) []any { return []any{parsed(e)} }

func (t Tx) RunEvents(runID string, after int64, eventType string, visit func(abi.RunEvent) bool) error {
	return Each(t.locked(Scope{ofRun, runID}), `SELECT event_json FROM macp_host_run_events WHERE run_id = ?1 AND seq > ?2 AND ?3 IN ('', type) ORDER BY seq`,
		[]any{runID, after, eventType}, eventDest, visit)
}

func (t Tx) RunMessage(runID, messageID string) (*abi.RunEvent, error) {
	return First(t.locked(Scope{ofRun, runID}), `SELECT event_json FROM macp_host_run_events WHERE run_id = ? AND message_id = ?`, []any{runID, messageID}, eventDest)
}

func (t Tx) AppendRunEvent(e abi.RunEvent, messageID string) {
	t.locked(Scope{ofRun, e.RunID}).Write(`INSERT INTO macp_host_run_events VALUES (?, ?, ?, ?, ?)`, e.RunID, e.Seq, e.Type, OrNull(messageID), string(shape.Encode(e)))
}

const selectSeats = `SELECT run_id, participant_id, agent_id, key_hash, position, due_ms, attempts, has_left, failure, binding_json FROM macp_host_run_seats`

func seatDest(s *store.Seat) []any {
	return []any{&s.RunID, &s.ParticipantID, &s.AgentID, &s.KeyHash, &s.Position, Millis(&s.Due), &s.Attempts, &s.Left, &s.Failure, Raw(&s.Binding)}
}

func (t Tx) Seats(runID string) ([]store.Seat, error) {
	return Collect(t.locked(Scope{ofRun, runID}), selectSeats+` WHERE run_id = ? ORDER BY rowid`, []any{runID}, seatDest)
}

func (t Tx) Seat(runID, participantID string) (*store.Seat, error) {
	return First(t.locked(Scope{ofRun, runID}), selectSeats+` WHERE run_id = ? AND participant_id = ?`, []any{runID, participantID}, seatDest)
}

func (t Tx) SeatByKey(hash []byte) (*store.Seat, error) {
	return First(t.conn, selectSeats+` WHERE key_hash = ?`, []any{hash}, seatDest)
}

func (t Tx) NextSeat(agentID string) (*store.Seat, error) {
	return First(t.conn, selectSeats+` WHERE agent_id = ? AND due_ms IS NOT NULL ORDER BY due_ms LIMIT 1`, []any{agentID}, seatDest)
}

func (t Tx) PutSeat(s *store.Seat) {
	var hash, due any
	if len(s.KeyHash) > 0 {
		hash = s.KeyHash
	}
	if !s.Due.IsZero() {
		due = s.Due.UnixMilli()
	}
	t.locked(Scope{ofRun, s.RunID}).Write(`INSERT INTO macp_host_run_seats VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (run_id, participant_id) DO UPDATE SET key_hash = ?4, position = ?5, due_ms = ?6, attempts = ?7, has_left = ?8, failure = ?9`,
		s.RunID, s.ParticipantID, s.AgentID, hash, s.Position, due, s.Attempts, s.Left, s.Failure, string(s.Binding))
}

func (t Tx) WakeSeats(runID string, now time.Time) ([]string, error) {
	const idle = ` WHERE run_id = ? AND agent_id <> '' AND due_ms IS NULL AND NOT has_left`
	agents, err := Strings(t.locked(Scope{ofRun, runID}), `SELECT agent_id FROM macp_host_run_seats`+idle, runID)
	if agents != nil {
		t.conn.Write(`UPDATE macp_host_run_seats SET due_ms = ?`+idle, now.UnixMilli(), runID)
	}
	return agents, err
}

func (t Tx) Policy(policyID string) (text json.RawMessage, err error) {
	_, err = One(t.shared(Scope{ofPolicy, policyID}), `SELECT json FROM macp_host_policies WHERE policy_id = ?`, []any{policyID}, Raw(&text))
	return text, err
}

func (t Tx) PutPolicy(policyID string, definition json.RawMessage) {
	t.locked(Scope{ofPolicy, policyID}).Write(`INSERT INTO macp_host_policies VALUES (?, ?)`, policyID, string(definition))
}
