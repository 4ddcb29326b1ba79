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

// Goal is what tasks are for. Its status never changes by itself.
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

// GoalProgress counts a goal's own tasks, and not those of the goals below it.
type GoalProgress struct {
	// Those not archived, cancelled ones too.
	TotalTasks int64 `json:"totalTasks"`
	// Those of them that are done.
	CompletedTasks int64 `json:"completedTasks"`
	// One over the other, or 0 with no tasks.
	CompletionRatio float64 `json:"completionRatio"`
	// Those that are done and archived, which the other fields leave out.
	ArchivedCompletedTasks int64 `json:"archivedCompletedTasks"`
}

// CreateGoalInput is the input of create_goal.
type CreateGoalInput struct {
	Type         string `json:"type" check:"required,enum=mission|project_goal|agent_goal"`
	Title        string `json:"title" check:"required,nonblank,max=4096"`
	Description  string `json:"description,omitzero" check:"max=262144"`
	ParentGoalID string `json:"parentGoalId,omitzero" check:"max=256"`
	OwnerAgentID string `json:"ownerAgentId,omitzero" check:"max=256"`
	// The id to give the goal, so that a later effect can name it. It must be unused.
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
	// By default all of them.
	Limit int `json:"limit,omitzero" check:"min=1"`
}

// ListGoalsResult is the result of list_goals.
type ListGoalsResult struct {
	// The oldest first.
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
	// From the root to the parent.
	Ancestry []Goal `json:"ancestry"`
	// The direct ones, the oldest first.
	Children []Goal `json:"children"`
	Truncation
}

// GetGoalCascadeInput is the input of get_goal_cascade.
type GetGoalCascadeInput struct {
	// By default every goal that has no parent.
	GoalID string `json:"goalId,omitzero" check:"max=256"`
}

// GetGoalCascadeResult is the result of get_goal_cascade.
type GetGoalCascadeResult struct {
	Goals []GoalTree `json:"goals"`
	Truncation
}

// GoalTree is a goal with all that lies below it, down to 1,000 levels.
type GoalTree struct {
	Goal
	Children []GoalTree `json:"children"`
}
