package store

import "github.com/macp-host/macp-host/abi"

// Goals holds goals. A goal is read with the task counts of its progress, but without the ratio.
type Goals interface {
	Get(goalID string) (*abi.Goal, error)
	// GetBare returns a goal without its progress, whose cost grows with the number of tasks.
	GetBare(goalID string) (*abi.Goal, error)
	// Scan visits goals, the oldest first.
	Scan(q GoalQuery, visit func(abi.Goal) bool) error
	Put(abi.Goal)
}

// GoalQuery selects goals. A zero field matches all.
type GoalQuery struct {
	Type, Status, OwnerAgentID, ParentGoalID string
	// Roots keeps only the goals with no parent.
	Roots bool
}
