package tables

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type tasks struct{ *base }

func (t *Tx) Tasks() store.Tasks { return tasks{&t.base} }

const (
	selectTasks = `
		SELECT coalesce(task_id, ''), title, description, profile_slug, priority, status, goal_id, parent_task_id,
			dispatcher_agent_id, assigned_agent_id, assigned_session_id, result_text, reason_text,
			created_at, updated_at, archived_at
		FROM macp_ext_tasks`
	// urgency must match the expression in the indexes exactly.
	urgency = `CASE WHEN priority IN ('P0', 'P1', 'P2') THEN priority ELSE 'P3' END`
)

func taskDest(k *store.Task) []any {
	return []any{
		&k.TaskID, &k.Title, &k.Description, &k.ProfileSlug, &k.Priority, &k.Status, &k.GoalID, &k.ParentTaskID,
		&k.DispatcherAgentID, &k.AssignedAgentID, &k.AssignedSessionID, &k.Result, &k.Reason,
		&k.CreatedAt, &k.UpdatedAt, &k.ArchivedAt,
	}
}

func (t tasks) Get(taskID string) (*store.Task, error) {
	return First(t.shared(allTasks), selectTasks+` WHERE task_id = ?`, []any{taskID}, taskDest)
}

// planTasks returns the index hint and the conditions for a query. The file has no
// statistics, so SQLite would have to guess among the several indexes that fit.
func planTasks(q store.TaskQuery) (hint string, w where) {
	w.sql = " WHERE archived_at IS NULL"
	w.filter("status = ?", q.Status)
	w.filter("goal_id = ?", q.GoalID)
	w.filter("assigned_agent_id = ?", q.AssignedAgentID)
	w.filter("profile_slug = ?", q.ProfileSlug)
	w.filter("priority = ?", q.Priority)
	w.filter(urgency+" = ?", q.Priority)
	var suffix string
	switch {
	case q.GoalID != "":
		suffix = "_goal"
	case q.AssignedAgentID != "":
		suffix = "_assignee"
	case q.ProfileSlug != "":
		suffix = "_profile"
	}
	if q.Status != "" {
		suffix += "_status"
	}
	return " INDEXED BY macp_host_tasks" + cmp.Or(suffix, "_all"), w
}

func (t tasks) Scan(q store.TaskQuery, visit func(store.Task) bool) error {
	hint, w := planTasks(q)
	order := ` ORDER BY ` + urgency + `, created_at DESC, rowid`
	if q.Priority != "" {
		order = ` ORDER BY created_at DESC, rowid`
	}
	return Each(t.shared(allTasks), selectTasks+hint+w.sql+order, w.args, taskDest, visit)
}

func (t tasks) ScanSubtasks(taskID string, visit func(store.Task) bool) error {
	const query = selectTasks + ` WHERE parent_task_id = ? ORDER BY created_at, rowid`
	return Each(t.shared(allTasks), query, []any{taskID}, taskDest, visit)
}

func (t tasks) Put(k store.Task) {
	t.locked(allTasks).Write(`
		INSERT INTO macp_ext_tasks (task_id, title, description, profile_slug, priority, status, goal_id, parent_task_id,
			dispatcher_agent_id, assigned_agent_id, assigned_session_id, result_text, reason_text, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
		ON CONFLICT (task_id) DO UPDATE SET status = ?6, assigned_agent_id = ?10, assigned_session_id = ?11,
			result_text = ?12, reason_text = ?13, updated_at = ?15`,
		k.TaskID, k.Title, k.Description, k.ProfileSlug, k.Priority, k.Status, k.GoalID, k.ParentTaskID,
		k.DispatcherAgentID, k.AssignedAgentID, k.AssignedSessionID, k.Result, k.Reason, k.CreatedAt, k.UpdatedAt)
}

func (t tasks) Archive(q store.TaskQuery, now time.Time) (int64, error) {
	hint, w := planTasks(q)
	statement := `UPDATE macp_ext_tasks` + hint + ` SET archived_at = ?, updated_at = ?` + w.sql
	at := store.FormatTime(now)
	return t.locked(allTasks).Change(statement, append([]any{at, at}, w.args...)...)
}
