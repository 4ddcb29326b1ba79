package abi

// The statuses of a task.
const (
	TaskPending    = "pending"
	TaskAccepted   = "accepted"
	TaskInProgress = "in-progress"
	TaskBlocked    = "blocked"
	TaskDone       = "done"
	TaskCancelled  = "cancelled"
)

// Task is a piece of work that one agent takes.
type Task struct {
	TaskID      string `json:"taskId"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// If set, only an agent of this profile may take the task.
	ProfileSlug *string `json:"profileSlug"`
	// From `P0`, the most urgent, to `P3`.
	Priority          string  `json:"priority"`
	Status            string  `json:"status"`
	GoalID            *string `json:"goalId"`
	ParentTaskID      *string `json:"parentTaskId"`
	DispatcherAgentID string  `json:"dispatcherAgentId"`
	AssignedAgentID   *string `json:"assignedAgentId"`
	Result            *string `json:"result"`
	// Why the task is blocked or cancelled.
	Reason     *string `json:"reason"`
	CreatedAt  string  `json:"createdAt"`
	UpdatedAt  string  `json:"updatedAt"`
	ArchivedAt *string `json:"archivedAt"`
}

// DispatchTaskInput is the input of dispatch_task.
type DispatchTaskInput struct {
	Title       string `json:"title" check:"required,nonblank,max=4096"`
	Description string `json:"description,omitzero" check:"max=262144"`
	// If set, only an agent of this profile may take the task.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,max=256"`
	Priority    string `json:"priority,omitzero" check:"enum=P0|P1|P2|P3,default=P2"`
	GoalID      string `json:"goalId,omitzero" check:"max=256"`
	// A subtask inherits nothing, and does not hold up its parent.
	ParentTaskID string `json:"parentTaskId,omitzero" check:"max=256"`
	// An unused id to give the task, so that a later effect can refer to it.
	TaskID string `json:"taskId,omitzero" check:"uuid"`
}

// TaskResult is the result of each operation that changes one task.
type TaskResult struct {
	Task Task `json:"task"`
}

// GetTaskInput is the input of get_task.
type GetTaskInput struct {
	TaskID          string `json:"taskId" check:"required,max=256"`
	IncludeSubtasks bool   `json:"includeSubtasks,omitzero"`
}

// GetTaskResult is the result of get_task.
type GetTaskResult struct {
	Task Task `json:"task"`
	// The task's direct subtasks, oldest first.
	Subtasks []Task `json:"subtasks"`
	// The goals from the root down to the task's own goal. Empty for a caller that may not read `goals`.
	GoalChain []Goal `json:"goalChain"`
	Truncation
}

// ListTasksInput is the input of list_tasks.
type ListTasksInput struct {
	Status          string `json:"status,omitzero" check:"enum=pending|accepted|in-progress|done|blocked|cancelled"`
	ProfileSlug     string `json:"profileSlug,omitzero" check:"nonblank,max=256"`
	Priority        string `json:"priority,omitzero" check:"enum=P0|P1|P2|P3"`
	GoalID          string `json:"goalId,omitzero" check:"max=256"`
	AssignedAgentID string `json:"assignedAgentId,omitzero" check:"max=256"`
	Limit           int    `json:"limit,omitzero" check:"min=1,default=50"`
}

// ListTasksResult is the result of list_tasks.
type ListTasksResult struct {
	// Most urgent first, and then newest first.
	Tasks []Task `json:"tasks"`
	Truncation
}

// ClaimTaskInput is the input of claim_task.
type ClaimTaskInput struct {
	TaskID string `json:"taskId" check:"required,max=256"`
	// Also claim an unfinished task whose assignee has no active session.
	TakeOver bool `json:"takeOver,omitzero"`
}

// StartTaskInput is the input of start_task.
type StartTaskInput struct {
	TaskID string `json:"taskId" check:"required,max=256"`
}

// CompleteTaskInput is the input of complete_task.
type CompleteTaskInput struct {
	TaskID string `json:"taskId" check:"required,max=256"`
	Result string `json:"result,omitzero" check:"max=262144"`
}

// BlockTaskInput is the input of block_task.
type BlockTaskInput struct {
	TaskID string `json:"taskId" check:"required,max=256"`
	Reason string `json:"reason,omitzero" check:"max=262144"`
}

// CancelTaskInput is the input of cancel_task.
type CancelTaskInput struct {
	TaskID string `json:"taskId" check:"required,max=256"`
	Reason string `json:"reason,omitzero" check:"max=262144"`
}

// ArchiveTasksInput is the input of archive_tasks.
type ArchiveTasksInput struct {
	Status string `json:"status,omitzero" check:"enum=done|cancelled,default=done"`
	GoalID string `json:"goalId,omitzero" check:"nonblank,max=256"`
}
