package tables

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	countTasks  = `(SELECT count(*) FROM macp_ext_tasks t INDEXED BY macp_host_tasks_progress WHERE t.goal_id = g.goal_id AND `
	goalColumns = `coalesce(goal_id, ''), goal_type, title, description, status, parent_goal_id, owner_agent_id,
		created_by_agent_id, created_at, updated_at, `
	selectGoals = `SELECT ` + goalColumns +
		countTasks + `t.archived_at IS NULL), ` +
		countTasks + `t.status = 'done' AND t.archived_at IS NULL), ` +
		countTasks + `t.status = 'done' AND t.archived_at IS NOT NULL)
		FROM macp_ext_goals g`
)

func goalDest(g *abi.Goal) []any {
	return []any{
		&g.GoalID, &g.Type, &g.Title, &g.Description, &g.Status, &g.ParentGoalID, &g.OwnerAgentID,
		&g.CreatedByAgentID, &g.CreatedAt, &g.UpdatedAt,
		&g.Progress.TotalTasks, &g.Progress.CompletedTasks, &g.Progress.ArchivedCompletedTasks,
	}
}

func (t Tx) Goal(goalID string) (*abi.Goal, error) {
	return First(t.shared(allTasks), selectGoals+` WHERE goal_id = ?`, []any{goalID}, goalDest)
}

func (t Tx) BareGoal(goalID string) (*abi.Goal, error) {
	return First(t.shared(allTasks), `SELECT `+goalColumns+`0, 0, 0 FROM macp_ext_goals WHERE goal_id = ?`, []any{goalID}, goalDest)
}

func (t Tx) Goals(q store.GoalQuery, visit func(abi.Goal) bool) error {
	var w where
	w.and("goal_type = ?", q.Type)
	w.and("status = ?", q.Status)
	w.and("owner_agent_id = ?", q.OwnerAgentID)
	w.and("parent_goal_id = ?", q.ParentGoalID)
	if q.Roots {
		w.sql += " AND parent_goal_id IS NULL"
	}
	return Each(t.shared(allTasks), selectGoals+` WHERE true`+w.sql+` ORDER BY created_at, rowid`, w.args, goalDest, visit)
}

func (t Tx) PutGoal(g abi.Goal) {
	t.locked(allTasks).Write(`
		INSERT INTO macp_ext_goals (goal_id, goal_type, title, description, status, parent_goal_id, owner_agent_id,
			created_by_agent_id, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (goal_id) DO UPDATE SET title = ?3, description = ?4, status = ?5, updated_at = ?10`,
		g.GoalID, g.Type, g.Title, g.Description, g.Status, g.ParentGoalID, g.OwnerAgentID, g.CreatedByAgentID, g.CreatedAt, g.UpdatedAt)
}
