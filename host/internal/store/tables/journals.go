package tables

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type journals struct{ *base }

func (t *Tx) Journals() store.Journals { return journals{&t.base} }

// OpenQuestion is the condition that a delivery m is a question for which a turn is waiting.
const OpenQuestion = `EXISTS (SELECT 1 FROM macp_host_questions q WHERE q.message_id = m.message_id AND q.is_open)`

func (t journals) lock(turnID string) Conn { return t.locked(Scope{ofJournal, turnID}) }

const selectJournals = `
	SELECT turn_id, agent_id, coalesce(work_key, ''), kind, subject, coalesce(message_id, ''), coalesce(parent_id, ''), conversation,
		status, error, started_ms, updated_ms, steps, bytes, detail_json
	FROM macp_host_journals`

func journalDest(j *store.Journal) []any {
	return []any{
		&j.ID, &j.AgentID, &j.Key, &j.Kind, &j.Subject, &j.MessageID, &j.ParentID, conversation(&j.Conversation),
		&j.Status, &j.Error, Millis(&j.StartedAt), Millis(&j.UpdatedAt), &j.Steps, &j.Bytes, Raw(&j.Detail),
	}
}

func (t journals) Get(turnID string) (*store.Journal, error) {
	return First(t.lock(turnID), selectJournals+` WHERE turn_id = ?`, []any{turnID}, journalDest)
}

func (t journals) Open(key string) (*store.Journal, error) {
	var turnID string
	found, err := One(t.conn, `SELECT turn_id FROM macp_host_journals WHERE work_key = ?`, []any{key}, &turnID)
	if !found {
		return nil, err
	}
	return First(t.lock(turnID), selectJournals+` WHERE turn_id = ? AND work_key = ?`, []any{turnID, key}, journalDest)
}

func (t journals) List(q store.JournalQuery) ([]store.Journal, error) {
	w := where{sql: " WHERE true"}
	w.filter("agent_id = ?", q.AgentID)
	w.filter("status = ?", q.Status)
	w.filter("parent_id = ?", q.ParentID)
	w.filter("message_id = ?", q.MessageID)
	w.filter("conversation = ?", string(q.Conversation))
	w.filter("turn_id < ?", q.Before)
	if q.OnlyOpen {
		w.and("work_key IS NOT NULL")
	}
	return Collect(t.conn, selectJournals+w.sql+` ORDER BY turn_id DESC LIMIT ?`, append(w.args, q.Limit), journalDest)
}

// Insert keeps the input in a table of its own, since a journal's row is rewritten with each step.
func (t journals) Insert(j *store.Journal, input json.RawMessage) {
	conn := t.lock(j.ID)
	conn.Write(`INSERT INTO macp_host_journals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)`,
		j.ID, j.AgentID, j.Key, j.Kind, j.Subject, OrNull(j.MessageID), OrNull(j.ParentID), string(j.Conversation),
		j.Status, j.Error, j.StartedAt.UnixMilli(), j.UpdatedAt.UnixMilli(), j.Steps, j.Bytes, string(j.Detail))
	conn.Write(`INSERT INTO macp_host_journal_payloads VALUES (?, ?, '')`, j.ID, string(input))
}

func (t journals) Update(j *store.Journal) {
	t.lock(j.ID).Write(`
		UPDATE macp_host_journals
		SET work_key = ?, subject = ?, conversation = ?, status = ?, error = ?, updated_ms = ?, steps = ?, bytes = ?, detail_json = ?
		WHERE turn_id = ? AND work_key IS NOT NULL`,
		j.Key, j.Subject, string(j.Conversation), j.Status, j.Error, j.UpdatedAt.UnixMilli(), j.Steps, j.Bytes, string(j.Detail), j.ID)
}

func (t journals) Payloads(turnID string) (input, output json.RawMessage, err error) {
	const query = `SELECT input_json, nullif(output_json, '') FROM macp_host_journal_payloads WHERE turn_id = ?`
	_, err = One(t.conn, query, []any{turnID}, Raw(&input), Raw(&output))
	return input, output, err
}

func (t journals) PutPayloads(turnID string, input, output json.RawMessage) {
	const statement = `UPDATE macp_host_journal_payloads SET input_json = ?, output_json = ? WHERE turn_id = ?`
	t.lock(turnID).Write(statement, string(input), string(output), turnID)
}

// The constants in Finish stand for the columns and index entries that it does not measure.
func (t journals) Finish(turnID string, now time.Time) {
	t.lock(turnID).Write(`
		UPDATE macp_host_journals SET work_key = NULL, finished_ms = ?2, bytes = 512 + octet_length(detail_json)
			+ (SELECT coalesce(sum(octet_length(input_json) + octet_length(output_json)), 0)
				FROM macp_host_journal_payloads WHERE turn_id = ?1)
			+ (SELECT coalesce(sum(128 + octet_length(summary) + length(detail) + length(request) + length(result)
				+ length(sent) + length(response)), 0) FROM macp_host_journal_steps WHERE turn_id = ?1)
		WHERE turn_id = ?1`, turnID, now.UnixMilli())
}

func (t journals) Delete(turnID string) {
	conn := t.lock(turnID)
	conn.Write(`UPDATE macp_host_questions SET content = '', result_json = '' WHERE turn_id = ?`, turnID)
	conn.Write(`DELETE FROM macp_host_dead_letters WHERE delivery_id = ?`, turnID) // that of a timer
	for _, table := range []string{"macp_host_journal_steps", "macp_host_journal_payloads", "macp_host_journals"} {
		conn.Write(`DELETE FROM `+table+` WHERE turn_id = ?`, turnID)
	}
}

const selectJournalBytes = `SELECT CAST(coalesce(sum(bytes), 0) AS bigint) FROM macp_host_journals`

func (t journals) OpenBytes(agentID string) (total int64, err error) {
	_, err = One(t.conn, selectJournalBytes+` WHERE agent_id = ? AND work_key IS NOT NULL`, []any{agentID}, &total)
	return total, err
}

func (t journals) FinishedBytes() (total int64, err error) {
	_, err = One(t.conn, selectJournalBytes+` WHERE finished_ms IS NOT NULL`, nil, &total)
	return total, err
}

func (t journals) OldestFinished(limit int) ([]store.FinishedJournal, error) {
	const query = `SELECT turn_id, finished_ms, bytes FROM macp_host_journals WHERE finished_ms IS NOT NULL ORDER BY finished_ms LIMIT ?`
	return Collect(t.conn, query, []any{limit}, func(j *store.FinishedJournal) []any { return []any{&j.ID, Millis(&j.At), &j.Bytes} })
}

// blob returns the argument that stores nil as no bytes, and not as NULL.
func blob(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func (t journals) PutStep(turnID string, s *store.Step) {
	t.lock(turnID).Write(`
		INSERT INTO macp_host_journal_steps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (turn_id, position) DO UPDATE
		SET hash = ?3, summary = ?4, outcome = ?5, detail = ?6, result = ?7, request = ?8, sent = ?9, response = ?10`,
		turnID, s.Position, s.Hash, s.Summary, s.Outcome, blob(s.Detail), blob(s.Result), blob(s.Request), blob(s.Sent), blob(s.Response))
}

func (t journals) PutResult(turnID string, s *store.Step) {
	t.lock(turnID).Write(`
		UPDATE macp_host_journal_steps SET outcome = ?, result = ?, sent = ?, response = ?
		WHERE turn_id = ? AND position = ? AND hash = ? AND length(result) = 0`,
		s.Outcome, s.Result, blob(s.Sent), blob(s.Response), turnID, s.Position, s.Hash)
}

func (t journals) PutDetail(turnID string, s *store.Step) {
	t.lock(turnID).Write(`UPDATE macp_host_journal_steps SET detail = ? WHERE turn_id = ? AND position = ?`, s.Detail, turnID, s.Position)
}

func (t journals) Truncate(turnID string, position int) {
	t.lock(turnID).Write(`DELETE FROM macp_host_journal_steps WHERE turn_id = ? AND position >= ?`, turnID, position)
}

func (t journals) Steps(turnID string, withRequests bool) ([]store.Step, error) {
	columns := `position, hash, summary, outcome, detail, result, response`
	if withRequests {
		columns += `, request, sent`
	}
	query := `SELECT ` + columns + ` FROM macp_host_journal_steps WHERE turn_id = ? ORDER BY position`
	return Collect(t.lock(turnID), query, []any{turnID}, func(s *store.Step) []any {
		dest := []any{&s.Position, &s.Hash, &s.Summary, &s.Outcome, &s.Detail, &s.Result, &s.Response}
		if withRequests {
			dest = append(dest, &s.Request, &s.Sent)
		}
		return dest
	})
}

func (t journals) Changes(turnID string) ([]store.Step, error) {
	const query = `SELECT position, summary, outcome FROM macp_host_journal_steps WHERE turn_id = ? AND summary <> '' ORDER BY position`
	return Collect(t.lock(turnID), query, []any{turnID}, func(s *store.Step) []any { return []any{&s.Position, &s.Summary, &s.Outcome} })
}

const selectQuestions = `
	SELECT message_id, turn_id, asker_id, asked_id, content, asked_ms, deadline_ms, is_open, answer_id, result_json
	FROM macp_host_questions`

func questionDest(q *store.Question) []any {
	return []any{
		&q.MessageID, &q.TurnID, &q.AskerID, &q.AskedID, &q.Content, Millis(&q.AskedAt), Millis(&q.Deadline),
		&q.Open, &q.AnswerID, Raw(&q.Result),
	}
}

func (t journals) Question(messageID string) (*store.Question, error) {
	var turnID string
	found, err := One(t.conn, `SELECT turn_id FROM macp_host_questions WHERE message_id = ?`, []any{messageID}, &turnID)
	if !found {
		return nil, err
	}
	return First(t.lock(turnID), selectQuestions+` WHERE message_id = ?`, []any{messageID}, questionDest)
}

func (t journals) Questions(turnID string) ([]store.Question, error) {
	return Collect(t.lock(turnID), selectQuestions+` WHERE turn_id = ? ORDER BY message_id`, []any{turnID}, questionDest)
}

func (t journals) PutQuestion(q store.Question) {
	t.lock(q.TurnID).Write(`
		INSERT INTO macp_host_questions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (message_id) DO UPDATE SET asked_ms = ?6, deadline_ms = ?7, is_open = ?8, answer_id = ?9, result_json = ?10`,
		q.MessageID, q.TurnID, q.AskerID, q.AskedID, q.Content, q.AskedAt.UnixMilli(), q.Deadline.UnixMilli(),
		q.Open, q.AnswerID, string(q.Result))
}
