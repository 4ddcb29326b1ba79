package workspace

import (
	"cmp"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// maxCascadeDepth keeps a cascade within what JSON parsers will nest.
const maxCascadeDepth = 1000

func withRatio(g abi.Goal) abi.Goal {
	if p := &g.Progress; p.TotalTasks > 0 {
		p.CompletionRatio = float64(p.CompletedTasks) / float64(p.TotalTasks)
	}
	return g
}

func goalByID(t *bus.Tx, goalID string) (abi.Goal, error) {
	g, err := lookUpID(t.Goals().Get, "goal", "goalId", goalID)
	if err != nil {
		return abi.Goal{}, err
	}
	return withRatio(*g), nil
}

// CreateGoal implements create_goal.
func CreateGoal(t *bus.Tx, c bus.Caller, in *abi.CreateGoalInput) (result abi.GoalResult, err error) {
	id, err := freshID(t.Goals().Get, "goalId", in.GoalID)
	if err == nil && in.ParentGoalID != "" {
		_, err = lookUpID(t.Goals().GetBare, "goal", "parentGoalId", in.ParentGoalID)
	}
	if err == nil && in.OwnerAgentID != "" {
		_, err = lookUp(t.Sessions().Get, "agent", "ownerAgentId", in.OwnerAgentID)
	}
	if err != nil {
		return result, err
	}
	result.Goal = abi.Goal{
		GoalID: id, Type: in.Type, Title: jstext.Trim(in.Title), Description: in.Description, Status: abi.GoalActive,
		ParentGoalID: orNil(in.ParentGoalID), OwnerAgentID: orNil(in.OwnerAgentID),
		CreatedByAgentID: c.AgentID, CreatedAt: now(t), UpdatedAt: now(t),
	}
	t.Goals().Put(result.Goal)
	return result, nil
}

// UpdateGoal implements update_goal.
func UpdateGoal(t *bus.Tx, _ bus.Caller, in *abi.UpdateGoalInput) (result abi.GoalResult, err error) {
	g, err := goalByID(t, in.GoalID)
	if err != nil {
		return result, err
	}
	g.Title = cmp.Or(in.Title, g.Title)
	g.Description = *cmp.Or(in.Description, &g.Description)
	g.Status = cmp.Or(in.Status, g.Status)
	g.UpdatedAt = now(t)
	t.Goals().Put(g)
	return abi.GoalResult{Goal: g}, nil
}

// ListGoals implements list_goals.
func ListGoals(t *bus.Tx, _ bus.Caller, in *abi.ListGoalsInput) (result abi.ListGoalsResult, err error) {
	q := store.GoalQuery{Type: in.Type, Status: in.Status, OwnerAgentID: in.OwnerAgentID}
	result.Goals, err = listGoals(t, newReply(&result.Truncation), q, in.Limit)
	return result, err
}

func listGoals(t *bus.Tx, r *reply, q store.GoalQuery, limit int) (goals []abi.Goal, err error) {
	err = t.Goals().Scan(q, func(g abi.Goal) bool { return add(r, &goals, withRatio(g), limit) })
	return goals, err
}

// GetGoal implements get_goal.
func GetGoal(t *bus.Tx, _ bus.Caller, in *abi.GetGoalInput) (result abi.GetGoalResult, err error) {
	result.Goal, err = goalByID(t, in.GoalID)
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation, result.Goal)
	result.Ancestry, err = ancestorChain(t, r, result.Goal.ParentGoalID, map[string]bool{in.GoalID: true})
	if err == nil {
		result.Children, err = listGoals(t, r, store.GoalQuery{ParentGoalID: in.GoalID}, 0)
	}
	return result, err
}

// ancestorChain lists the goals from the root down to goalID. It stops at a goal that it
// has seen, since another program may have written a cycle.
func ancestorChain(t *bus.Tx, r *reply, goalID *string, seen map[string]bool) (chain []abi.Goal, err error) {
	for goalID != nil && !seen[*goalID] {
		seen[*goalID] = true
		g, err := t.Goals().Get(*goalID)
		if err != nil {
			return nil, err
		}
		if g == nil || !add(r, &chain, withRatio(*g), 0) {
			break
		}
		goalID = g.ParentGoalID
	}
	slices.Reverse(chain)
	return chain, nil
}

// GetGoalCascade implements get_goal_cascade.
func GetGoalCascade(t *bus.Tx, _ bus.Caller, in *abi.GetGoalCascadeInput) (result abi.GetGoalCascadeResult, err error) {
	r := newReply(&result.Truncation)
	roots := make([]abi.Goal, 1)
	if in.GoalID == "" {
		roots, err = listGoals(t, r, store.GoalQuery{Roots: true}, 0)
	} else {
		roots[0], err = goalByID(t, in.GoalID)
		r.fits(roots[0])
	}
	if err != nil {
		return result, err
	}
	result.Goals, err = cascade(t, r, roots, in.GoalID, 1)
	return result, err
}

// cascade builds the tree under each goal. It leaves out the goal top if a cycle leads back to it.
// A goal has one parent, so no other goal can repeat.
func cascade(t *bus.Tx, r *reply, goals []abi.Goal, top string, depth int) (trees []abi.GoalTree, err error) {
	if depth > maxCascadeDepth && len(goals) > 0 {
		r.cut.Truncated = true
		return nil, nil
	}
	for _, g := range goals {
		tree := abi.GoalTree{Goal: g}
		var children []abi.Goal
		if g.GoalID != "" {
			children, err = listGoals(t, r, store.GoalQuery{ParentGoalID: g.GoalID}, 0)
		}
		if err == nil {
			children = slices.DeleteFunc(children, func(child abi.Goal) bool { return child.GoalID == top })
			tree.Children, err = cascade(t, r, children, top, depth+1)
		}
		if err != nil {
			return nil, err
		}
		trees = append(trees, tree)
	}
	return trees, nil
}
