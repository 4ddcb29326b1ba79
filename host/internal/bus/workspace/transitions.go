package workspace

import (
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// ClaimTask implements claim_task.
func ClaimTask(t *bus.Tx, c bus.Caller, in *abi.ClaimTaskInput) (abi.TaskResult, error) {
	return transition(t, c, "claim_task", in.TaskID, abi.TaskAccepted, func(task *store.Task) error {
		if !in.TakeOver {
			return assign(t, c, task, abi.TaskPending)
		}
		holder, err := t.Sessions().Get(orEmpty(task.AssignedAgentID))
		if err != nil {
			return err
		}
		if holder != nil && holder.Active {
			return assign(t, c, task, abi.TaskPending)
		}
		if err := requireStatus(task, []string{abi.TaskPending, abi.TaskAccepted, abi.TaskInProgress, abi.TaskBlocked}); err != nil {
			return err
		}
		task.AssignedAgentID = nil
		return assign(t, c, task, task.Status)
	})
}

// StartTask implements start_task.
func StartTask(t *bus.Tx, c bus.Caller, in *abi.StartTaskInput) (abi.TaskResult, error) {
	return transition(t, c, "start_task", in.TaskID, abi.TaskInProgress, func(task *store.Task) error {
		task.Reason = nil
		return assign(t, c, task, abi.TaskPending, abi.TaskAccepted, abi.TaskBlocked)
	})
}

// CompleteTask implements complete_task.
func CompleteTask(t *bus.Tx, c bus.Caller, in *abi.CompleteTaskInput) (abi.TaskResult, error) {
	return transition(t, c, "complete_task", in.TaskID, abi.TaskDone, func(task *store.Task) error {
		task.Result = new(in.Result)
		task.Reason = nil
		return requireAssignee(c, task, abi.TaskAccepted, abi.TaskInProgress, abi.TaskBlocked)
	})
}

// BlockTask implements block_task.
func BlockTask(t *bus.Tx, c bus.Caller, in *abi.BlockTaskInput) (abi.TaskResult, error) {
	return transition(t, c, "block_task", in.TaskID, abi.TaskBlocked, func(task *store.Task) error {
		task.Reason = new(in.Reason)
		return requireAssignee(c, task, abi.TaskAccepted, abi.TaskInProgress)
	})
}

// CancelTask implements cancel_task.
func CancelTask(t *bus.Tx, c bus.Caller, in *abi.CancelTaskInput) (abi.TaskResult, error) {
	return transition(t, c, "cancel_task", in.TaskID, abi.TaskCancelled, func(task *store.Task) error {
		task.Reason = new(in.Reason)
		switch {
		case task.Status == abi.TaskDone, task.Status == abi.TaskCancelled:
			return refuseTask(abi.ErrWrongState, task, "is already %s", task.Status)
		case task.AssignedAgentID != nil && *task.AssignedAgentID != c.AgentID && task.DispatcherAgentID != c.AgentID:
			return refuseTask(abi.ErrForbidden, task, "can be cancelled only by %q or %q", *task.AssignedAgentID, task.DispatcherAgentID)
		}
		return nil
	})
}

// transition gives a task a new status, if rule allows it. Rule may change other fields.
func transition(t *bus.Tx, c bus.Caller, op, taskID, to string, rule func(*store.Task) error) (result abi.TaskResult, err error) {
	task, err := lookUpID(t.Tasks().Get, "task", "taskId", taskID)
	if err == nil {
		err = rule(task)
	}
	if err != nil {
		return result, err
	}
	task.Status = to
	task.UpdatedAt = now(t)
	t.Tasks().Put(*task)
	return abi.TaskResult{Task: task.Task}, taskChanged(t, c, op, task.Task)
}

// assign gives a task to the caller, if no other agent has it and the caller has the task's profile.
func assign(t *bus.Tx, c bus.Caller, task *store.Task, from ...string) error {
	if task.AssignedAgentID != nil && *task.AssignedAgentID != c.AgentID {
		return refuseTask(abi.ErrForbidden, task, "is assigned to %q", *task.AssignedAgentID)
	}
	if wanted := jstext.Fold(orEmpty(task.ProfileSlug)); wanted != "" {
		slug, err := profileSlugOf(t, c.AgentID)
		if err != nil {
			return err
		}
		if slug != wanted {
			return refuseTask(abi.ErrForbidden, task, "is for the profile %q, which %q has not registered with", wanted, c.AgentID).
				With("profileSlug", wanted)
		}
	}
	if err := requireStatus(task, from); err != nil {
		return err
	}
	task.AssignedAgentID = &c.AgentID
	task.AssignedSessionID = &c.SessionID
	return nil
}

// requireAssignee checks that the task is assigned to the caller, and has one of the statuses.
func requireAssignee(c bus.Caller, task *store.Task, from ...string) error {
	if orEmpty(task.AssignedAgentID) != c.AgentID {
		return refuseTask(abi.ErrForbidden, task, "is not assigned to %q", c.AgentID)
	}
	return requireStatus(task, from)
}

func requireStatus(task *store.Task, statuses []string) error {
	if !slices.Contains(statuses, task.Status) {
		return refuseTask(abi.ErrWrongState, task, "is %s, and must be %s", task.Status, strings.Join(statuses, " or "))
	}
	return nil
}

func refuseTask(code abi.Code, task *store.Task, format string, args ...any) *abi.Error {
	refusal := abi.Errorf(code, "task %s "+format, append([]any{task.TaskID}, args...)...).
		With("taskId", task.TaskID).With("status", task.Status)
	if task.AssignedAgentID != nil {
		return refusal.With("assignedAgentId", *task.AssignedAgentID)
	}
	return refusal
}
