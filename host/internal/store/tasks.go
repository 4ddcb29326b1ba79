package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Tasks holds tasks.
type Tasks interface {
	Get(taskID string) (*Task, error)
	// Scan visits tasks that are not archived: the most urgent first, and then the newest.
	// An unknown priority ranks as the lowest.
	Scan(q TaskQuery, visit func(Task) bool) error
	// ScanSubtasks visits a task's direct subtasks, the oldest first.
	ScanSubtasks(taskID string, visit func(Task) bool) error
	Put(Task)
	// Archive archives the matching tasks, and returns how many there were.
	Archive(q TaskQuery, now time.Time) (int64, error)
}

// Task is a stored task.
type Task struct {
	abi.Task
	AssignedSessionID *string
}

// TaskQuery selects tasks that are not archived. An empty field matches all.
type TaskQuery struct{ Status, ProfileSlug, Priority, GoalID, AssignedAgentID string }
