package abi

// The types of a goal.
const (
	GoalMission = "mission"
	GoalProject = "project_goal"
	GoalAgent   = "agent_goal"
)

// The statuses of a goal.
const (
	GoalActive    = "active"
	GoalCompleted = "completed"
	GoalPaused    = "paused"
)

// Goal is an objective that tasks contribute to. Its status never changes by itself.
type Goal struct {
	GoalID           string       `json:"goalId"`
	Type             string       `json:"type"`
	Title            string       `json:"title"`
	Description      string       `json:"description"`
	Status           string       `json:"status"`
	ParentGoalID     *string      `json:"parentGoalId"`
	OwnerAgentID     *string      `json:"ownerAgentId"`
	CreatedByAgentID string       `json:"createdByAgentId"`
	CreatedAt        string       `json:"createdAt"`
	UpdatedAt        string       `json:"updatedAt"`
	Progress         GoalProgress `json:"progress"`
}

// GoalProgress counts a goal's own tasks. It leaves out the tasks of the goals below it.
type GoalProgress struct {
	// The tasks that are not archived, including cancelled tasks.
	TotalTasks int64 `json:"totalTasks"`
	// The tasks that are done and not archived.
	CompletedTasks int64 `json:"completedTasks"`
	// `completedTasks` divided by `totalTasks`, or 0 if there are no tasks.
	CompletionRatio float64 `json:"completionRatio"`
	// The tasks that are done and archived. The other fields leave them out.
	ArchivedCompletedTasks int64 `json:"archivedCompletedTasks"`
}

// CreateGoalInput is the input of create_goal.
type CreateGoalInput struct {
	Type         string `json:"type" check:"required,enum=mission|project_goal|agent_goal"`
	Title        string `json:"title" check:"required,nonblank,max=4096"`
	Description  string `json:"description,omitzero" check:"max=262144"`
	ParentGoalID string `json:"parentGoalId,omitzero" check:"max=256"`
	OwnerAgentID string `json:"ownerAgentId,omitzero" check:"max=256"`
	// An unused id to give the goal, so that a later effect can refer to it.
	GoalID string `json:"goalId,omitzero" check:"uuid"`
}

// UpdateGoalInput is the input of update_goal. A field left out keeps its value.
type UpdateGoalInput struct {
	GoalID      string  `json:"goalId" check:"required,max=256"`
	Title       string  `json:"title,omitzero" check:"nonblank,max=4096"`
	Description *string `json:"description,omitzero" check:"max=262144"`
	Status      string  `json:"status,omitzero" check:"enum=active|completed|paused"`
}

// GoalResult is the result of create_goal and update_goal.
type GoalResult struct {
	Goal Goal `json:"goal"`
}

// ListGoalsInput is the input of list_goals.
type ListGoalsInput struct {
	Type         string `json:"type,omitzero" check:"enum=mission|project_goal|agent_goal"`
	Status       string `json:"status,omitzero" check:"enum=active|completed|paused"`
	OwnerAgentID string `json:"ownerAgentId,omitzero" check:"max=256"`
	// By default there is no limit.
	Limit int `json:"limit,omitzero" check:"min=1"`
}

// ListGoalsResult is the result of list_goals.
type ListGoalsResult struct {
	// Oldest first.
	Goals []Goal `json:"goals"`
	Truncation
}

// GetGoalInput is the input of get_goal.
type GetGoalInput struct {
	GoalID string `json:"goalId" check:"required,max=256"`
}

// GetGoalResult is the result of get_goal.
type GetGoalResult struct {
	Goal Goal `json:"goal"`
	// The goal's ancestors, from the root down to its parent.
	Ancestry []Goal `json:"ancestry"`
	// The goal's direct children, oldest first.
	Children []Goal `json:"children"`
	Truncation
}

// GetGoalCascadeInput is the input of get_goal_cascade.
type GetGoalCascadeInput struct {
	// The root of the tree. By default every goal that has no parent.
	GoalID string `json:"goalId,omitzero" check:"max=256"`
}

// GetGoalCascadeResult is the result of get_goal_cascade.
type GetGoalCascadeResult struct {
	Goals []GoalTree `json:"goals"`
	Truncation
}

// GoalTree is a goal with its descendants, down to 1,000 levels.
type GoalTree struct {
	Goal
	Children []GoalTree `json:"children"`
}
