package tables

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

type goals struct{ *base }

func (t *Tx) Goals() store.Goals { return goals{&t.base} }

const (
	goalColumns = `coalesce(goal_id, ''), goal_type, title, description, status, parent_goal_id, owner_agent_id,
		created_by_agent_id, created_at, updated_at`
	countTasks  = `SELECT count(*) FROM macp_ext_tasks t INDEXED BY macp_host_tasks_progress WHERE t.goal_id = g.goal_id`
	selectGoals = `SELECT ` + goalColumns + `,
		(` + countTasks + ` AND t.archived_at IS NULL),
		(` + countTasks + ` AND t.status = 'done' AND t.archived_at IS NULL),
		(` + countTasks + ` AND t.status = 'done' AND t.archived_at IS NOT NULL)
		FROM macp_ext_goals g`
)

func goalDest(g *abi.Goal) []any {
	return []any{
		&g.GoalID, &g.Type, &g.Title, &g.Description, &g.Status, &g.ParentGoalID, &g.OwnerAgentID,
		&g.CreatedByAgentID, &g.CreatedAt, &g.UpdatedAt,
		&g.Progress.TotalTasks, &g.Progress.CompletedTasks, &g.Progress.ArchivedCompletedTasks,
	}
}

func (t goals) Get(goalID string) (*abi.Goal, error) {
	return First(t.shared(allTasks), selectGoals+` WHERE goal_id = ?`, []any{goalID}, goalDest)
}

func (t goals) GetBare(goalID string) (*abi.Goal, error) {
	const query = `SELECT ` + goalColumns + `, 0, 0, 0 FROM macp_ext_goals WHERE goal_id = ?`
	return First(t.shared(allTasks), query, []any{goalID}, goalDest)
}

func (t goals) Scan(q store.GoalQuery, visit func(abi.Goal) bool) error {
	w := where{sql: ` WHERE true`}
	w.filter("goal_type = ?", q.Type)
	w.filter("status = ?", q.Status)
	w.filter("owner_agent_id = ?", q.OwnerAgentID)
	w.filter("parent_goal_id = ?", q.ParentGoalID)
	if q.Roots {
		w.and("parent_goal_id IS NULL")
	}
	return Each(t.shared(allTasks), selectGoals+w.sql+` ORDER BY created_at, rowid`, w.args, goalDest, visit)
}

func (t goals) Put(g abi.Goal) {
	t.locked(allTasks).Write(`
		INSERT INTO macp_ext_goals (goal_id, goal_type, title, description, status, parent_goal_id, owner_agent_id,
			created_by_agent_id, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (goal_id) DO UPDATE SET title = ?3, description = ?4, status = ?5, updated_at = ?10`,
		g.GoalID, g.Type, g.Title, g.Description, g.Status, g.ParentGoalID, g.OwnerAgentID,
		g.CreatedByAgentID, g.CreatedAt, g.UpdatedAt)
}
