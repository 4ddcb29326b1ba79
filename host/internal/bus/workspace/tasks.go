package workspace

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// DispatchTask implements dispatch_task.
func DispatchTask(t *bus.Tx, c bus.Caller, in *abi.DispatchTaskInput) (result abi.TaskResult, err error) {
	id, err := freshID(t.Tasks().Get, "taskId", in.TaskID)
	slug := jstext.Fold(in.ProfileSlug)
	if err == nil && slug != "" {
		_, err = lookUp(t.Profiles().Get, "profile", "profileSlug", slug)
	}
	if err == nil && in.GoalID != "" {
		_, err = lookUpID(t.Goals().GetBare, "goal", "goalId", in.GoalID)
	}
	if err == nil && in.ParentTaskID != "" {
		_, err = lookUpID(t.Tasks().Get, "task", "parentTaskId", in.ParentTaskID)
	}
	if err != nil {
		return result, err
	}
	result.Task = abi.Task{
		TaskID: id, Title: jstext.Trim(in.Title), Description: in.Description, ProfileSlug: orNil(slug), Priority: in.Priority,
		Status: abi.TaskPending, GoalID: orNil(in.GoalID), ParentTaskID: orNil(in.ParentTaskID),
		DispatcherAgentID: c.AgentID, CreatedAt: now(t), UpdatedAt: now(t),
	}
	t.Tasks().Put(store.Task{Task: result.Task})
	return result, taskChanged(t, c, "dispatch_task", result.Task)
}

// GetTask implements get_task.
func GetTask(t *bus.Tx, c bus.Caller, in *abi.GetTaskInput) (result abi.GetTaskResult, err error) {
	task, err := lookUpID(t.Tasks().Get, "task", "taskId", in.TaskID)
	if err != nil {
		return result, err
	}
	result.Task = task.Task
	r := newReply(&result.Truncation, result.Task)
	if mayRead(c, abi.GrantGoals) {
		result.GoalChain, err = ancestorChain(t, r, task.GoalID, map[string]bool{})
	}
	if err == nil && in.IncludeSubtasks {
		err = t.Tasks().ScanSubtasks(in.TaskID, func(sub store.Task) bool { return add(r, &result.Subtasks, sub.Task, 0) })
	}
	return result, err
}

// ListTasks implements list_tasks.
func ListTasks(t *bus.Tx, _ bus.Caller, in *abi.ListTasksInput) (result abi.ListTasksResult, err error) {
	r := newReply(&result.Truncation)
	q := store.TaskQuery{
		Status:          in.Status,
		ProfileSlug:     jstext.Fold(in.ProfileSlug),
		Priority:        in.Priority,
		GoalID:          in.GoalID,
		AssignedAgentID: in.AssignedAgentID,
	}
	err = t.Tasks().Scan(q, func(task store.Task) bool { return add(r, &result.Tasks, task.Task, in.Limit) })
	return result, err
}

// ArchiveTasks implements archive_tasks.
func ArchiveTasks(t *bus.Tx, c bus.Caller, in *abi.ArchiveTasksInput) (result abi.ArchiveResult, err error) {
	q := store.TaskQuery{Status: in.Status, GoalID: in.GoalID}
	if err = archivingTasks(t, c, q); err == nil {
		result.ArchivedCount, err = t.Tasks().Archive(q, t.Now)
	}
	return result, err
}
