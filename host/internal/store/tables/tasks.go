package tables

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	selectTasks = `SELECT coalesce(task_id, ''), title, description, profile_slug, priority, status, goal_id, parent_task_id,
		dispatcher_agent_id, assigned_agent_id, assigned_session_id, result_text, reason_text, created_at, updated_at, archived_at
		FROM macp_ext_tasks`
	// urgency must read as it does in the indexes.
	urgency = `CASE WHEN priority IN ('P0', 'P1', 'P2') THEN priority ELSE 'P3' END`
)

func taskDest(k *store.Task) []any {
	return []any{
		&k.TaskID, &k.Title, &k.Description, &k.ProfileSlug, &k.Priority, &k.Status, &k.GoalID, &k.ParentTaskID,
		&k.DispatcherAgentID, &k.AssignedAgentID, &k.AssignedSessionID, &k.Result, &k.Reason, &k.CreatedAt, &k.UpdatedAt, &k.ArchivedAt,
	}
}

func (t Tx) Task(taskID string) (*store.Task, error) {
	return First(t.shared(allTasks), selectTasks+` WHERE task_id = ?`, []any{taskID}, taskDest)
}

// planTasks names the index itself: the file has no statistics, and with
// several that fit, SQLite would guess.
func planTasks(q store.TaskQuery) (index string, w where) {
	w.sql = " WHERE archived_at IS NULL"
	w.and("status = ?", q.Status)
	w.and("goal_id = ?", q.GoalID)
	w.and("assigned_agent_id = ?", q.AssignedAgentID)
	w.and("profile_slug = ?", q.ProfileSlug)
	w.and("priority = ?", q.Priority)
	w.and(urgency+" = ?", q.Priority)
	switch {
	case q.GoalID != "":
		index = "_goal"
	case q.AssignedAgentID != "":
		index = "_assignee"
	case q.ProfileSlug != "":
		index = "_profile"
	}
	if q.Status != "" {
		index += "_status"
	}
	return " INDEXED BY macp_host_tasks" + cmp.Or(index, "_all"), w
}

func (t Tx) Tasks(q store.TaskQuery, visit func(store.Task) bool) error {
	index, w := planTasks(q)
	order := " ORDER BY " + urgency + ", "
	if q.Priority != "" {
		order = " ORDER BY "
	}
	return Each(t.shared(allTasks), selectTasks+index+w.sql+order+`created_at DESC, rowid`, w.args, taskDest, visit)
}

func (t Tx) Subtasks(taskID string, visit func(store.Task) bool) error {
	return Each(t.shared(allTasks), selectTasks+` WHERE parent_task_id = ? ORDER BY created_at, rowid`, []any{taskID}, taskDest, visit)
}

func (t Tx) PutTask(k store.Task) {
	t.locked(allTasks).Write(`
		INSERT INTO macp_ext_tasks (task_id, title, description, profile_slug, priority, status, goal_id, parent_task_id,
			dispatcher_agent_id, assigned_agent_id, assigned_session_id, result_text, reason_text, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
		ON CONFLICT (task_id) DO UPDATE SET status = ?6, assigned_agent_id = ?10, assigned_session_id = ?11, result_text = ?12,
			reason_text = ?13, updated_at = ?15`,
		k.TaskID, k.Title, k.Description, k.ProfileSlug, k.Priority, k.Status, k.GoalID, k.ParentTaskID,
		k.DispatcherAgentID, k.AssignedAgentID, k.AssignedSessionID, k.Result, k.Reason, k.CreatedAt, k.UpdatedAt)
}

func (t Tx) ArchiveTasks(q store.TaskQuery, now time.Time) (int64, error) {
	index, w := planTasks(q)
	at := store.FormatTime(now)
	return t.locked(allTasks).Change(`UPDATE macp_ext_tasks`+index+` SET archived_at = ?, updated_at = ?`+w.sql, append([]any{at, at}, w.args...)...)
}
