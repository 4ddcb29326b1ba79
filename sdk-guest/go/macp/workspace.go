package macp

import (
	"cmp"
	"errors"
	"time"
)

// Notice returns the change that a watch reports in this message. It reports false for any other message, including
// another agent's imitation of a notice.
func (m Delivery) Notice() (n Notice, ok bool) {
	hasNoticeType := m.Type == TypeTasks || m.Type == TypeMemory || m.Type == TypeClaims
	if m.From.AgentID != HostAgentID || !hasNoticeType {
		return n, false
	}
	err := decode([]byte(m.Content), &n)
	return n, err == nil
}

// CreateGoal creates a goal as an effect, and returns its id.
func (c *Context) CreateGoal(in CreateGoalInput) (goalID string) {
	in.GoalID = cmp.Or(in.GoalID, randomID())
	c.Do(in)
	return in.GoalID
}

// DispatchTask creates a task as an effect, and returns its id.
func (c *Context) DispatchTask(in DispatchTaskInput) (taskID string) {
	in.TaskID = cmp.Or(in.TaskID, randomID())
	c.Do(in)
	return in.TaskID
}

var onTask func(*Context, Task) (string, error)

// OnTask registers the handler for tasks. For each notice of a pending task, the
// plugin tries to start the task, and calls fn if no other agent was faster.
// The manifest must ask for the notices:
//
//	"agent": {"profileSlug": "reviewer"},
//	"permissions": {"workspace": {"tasks": "write"}},
//	"watches": [{"kind": "tasks", "status": "pending", "ownProfile": true, "backlog": true}]
//
// If fn succeeds, the task is completed with its result, in the same commit as
// its effects. After an error the task stays with this agent and fn is called
// again, as for a message. A [Permanent] error blocks the task, with the error
// as the reason.
func OnTask(fn func(c *Context, task Task) (result string, err error)) { onTask = fn }

// route passes a message to the task handler or the message handler. The map tried holds the tasks already seen in
// this batch, because a second notice of the same task would look like an attempt to resume it.
func route(c *Context, m Message, tried map[string]bool) error {
	if onTask != nil {
		if n, _ := m.Notice(); n.Task != nil && n.Task.Status == TaskPending {
			if tried[n.Task.TaskID] {
				return nil
			}
			tried[n.Task.TaskID] = true
			return runTask(c, n.Task.TaskID)
		}
	}
	switch {
	case onMessage != nil:
		return onMessage(c, m)
	case m.From.AgentID == HostAgentID:
		return nil
	}
	return Permanent(errors.New("this plugin takes tasks, and no messages"))
}

// runTask starts a task, calls the task handler, and adds the effect that completes or blocks the task.
func runTask(c *Context, taskID string) error {
	task, mine, err := startOrResume(taskID)
	if !mine {
		return err
	}
	result, err := onTask(c, task)
	if _, permanent := errors.AsType[permanentError](err); permanent {
		c.effects = nil
		c.written = changes{}
		c.Do(BlockTaskInput{TaskID: taskID, Reason: err.Error()})
		return nil
	}
	c.Do(CompleteTaskInput{TaskID: taskID, Result: result})
	return err
}

// busyRetryDelay is how long to wait when the host cannot take a write.
const busyRetryDelay = 200 * time.Millisecond

// startOrResume starts a task, and reports whether it now belongs to this agent.
func startOrResume(taskID string) (task Task, mine bool, err error) {
	started, err := StartTask(StartTaskInput{TaskID: taskID})
	refusal, _ := errors.AsType[*Error](err)
	switch {
	case refusal == nil || refusal.Metadata["status"] == "":
		if errors.Is(err, ErrRateLimited) || errors.Is(err, ErrUnavailable) {
			err = RetryAfter(busyRetryDelay)
		}
		return started.Task, err == nil, err
	case refusal.Metadata["status"] == TaskInProgress && refusal.Metadata["assignedAgentId"] == AgentID():
		// An earlier attempt started it, and did not commit.
		found, err := GetTask(GetTaskInput{TaskID: taskID})
		return found.Task, err == nil, err
	}
	return task, false, nil // another agent has the task, or it has ended
}
