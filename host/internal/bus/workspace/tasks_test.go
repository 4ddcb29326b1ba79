package workspace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

func TestEveryTransitionByEveryone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	boss, own, other := w.register("boss"), w.register("own"), w.register("other")
	// For each status, what the assignee, the dispatcher and a stranger get: + done, F forbidden, W wrong state.
	statuses := []string{"pending", "accepted", "in-progress", "blocked", "done", "cancelled"}
	for op, row := range map[string][2]string{
		"claim_task":    {"accepted", "+++ WFF WFF WFF WFF WFF"},
		"start_task":    {"in-progress", "+++ +FF WFF +FF WFF WFF"},
		"complete_task": {"done", "FFF +FF +FF +FF WFF WFF"},
		"block_task":    {"blocked", "FFF +FF +FF WFF WFF WFF"},
		"cancel_task":   {"cancelled", "+++ ++F ++F ++F WWW WWW"},
	} {
		for i, answers := range strings.Fields(row[1]) {
			for j, a := range []agent{own, boss, other} {
				id := boss.dispatch(`{"title":"t"}`)
				if i > 0 {
					w.sql.Run(`UPDATE macp_ext_tasks SET status = ?, assigned_agent_id = 'own' WHERE task_id = ?`, statuses[i], id)
				}
				result, err := a.try(op, `{"taskId":%q}`, id)
				want := map[byte]error{'F': abi.ErrForbidden, 'W': abi.ErrWrongState}[answers[j]]
				require.ErrorIs(t, err, want, "%s of a task that is %s, by %s", op, statuses[i], a.AgentID)
				if err == nil {
					assert.Equal(t, row[0], result.(abi.TaskResult).Task.Status)
					assert.Equal(t, result.(abi.TaskResult).Task, do[abi.GetTaskResult](a, "get_task", `{"taskId":%q}`, id).Task)
				}
			}
		}
	}
}

func TestTransitionsKeepReasonsAndResults(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	id := ann.move("start_task", ann.dispatch(`{"title":" t "}`)).TaskID
	assert.Equal(t, new(""), ann.move("block_task", id).Reason)
	assert.Nil(t, ann.move("start_task", id).Reason)
	ann.do("block_task", `{"taskId":%q,"reason":"why"}`, id)
	assert.Contains(t, ann.json("complete_task", `{"taskId":%q,"result":" r "}`, id),
		`"assignedAgentId":"ann","result":" r ","reason":null`)
	cancelled := ann.move("cancel_task", ann.move("claim_task", ann.dispatch(`{"title":"t"}`)).TaskID)
	assert.Equal(t, new("ann"), cancelled.AssignedAgentID)
}

func TestD11_TakeOverFromAnAgentThatHasLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("boss").profile("dev")
	ann, bob, eve := w.register("ann", `{"profileSlug":"dev"}`), w.register("bob", `{"profileSlug":"dev"}`), w.register("eve")
	open := ann.move("start_task", ann.dispatch(`{"title":"t","profileSlug":"dev"}`)).TaskID
	done := ann.move("complete_task", ann.move("start_task", ann.dispatch(`{"title":"t"}`)).TaskID).TaskID
	const takeOver = `{"taskId":%q,"takeOver":true}`
	bob.refused(abi.ErrForbidden, "claim_task", takeOver, open)
	ann.do("deregister")
	bob.refused(abi.ErrForbidden, "claim_task", `{"taskId":%q}`, open)
	bob.refused(abi.ErrWrongState, "claim_task", takeOver, done)
	eve.refused(abi.ErrForbidden, "claim_task", takeOver, open)
	task := do[abi.TaskResult](bob, "claim_task", takeOver, open).Task
	assert.Equal(t, "bob accepted", *task.AssignedAgentID+" "+task.Status)
}

func TestEveryChoiceOfFiltersListsTheSameAsTheWholeList(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("boss").profile("dev")
	ann := w.register("ann", `{"profileSlug":"dev"}`)
	goal := ann.goal("g", "")
	for i := range 48 {
		id := ann.dispatch(`{"title":"%d","priority":"P%d","goalId":%q%s}`,
			i, i%3, []string{goal, ""}[i/3%2], []string{`,"profileSlug":"dev"`, ""}[i/6%2])
		if op := []string{"", "claim_task", "start_task", "cancel_task"}[i/12]; op != "" {
			ann.move(op, id)
		}
		w.advance(time.Duration(i%2) * time.Second)
	}
	all := do[abi.ListTasksResult](ann, "list_tasks").Tasks
	assert.Equal(t, []string{"45", "42", "39"}, titles(all[:3]))
	filters := [][2]string{{"status", "accepted"}, {"profileSlug", "dev"}, {"priority", "P1"}, {"goalId", goal}, {"assignedAgentId", "ann"}}
	for choice := range 1 << len(filters) {
		input, want := `"limit":5`, slices.Clone(all)
		for bit, filter := range filters {
			if pair := fmt.Sprintf("%q:%q", filter[0], filter[1]); choice>>bit&1 == 1 {
				input += "," + pair
				want = slices.DeleteFunc(want, func(task abi.Task) bool { return !strings.Contains(string(shape.Encode(task)), pair) })
			}
		}
		require.NotEmpty(t, want)
		assert.Equal(t, want[:min(5, len(want))], do[abi.ListTasksResult](ann, "list_tasks", "{"+input+"}").Tasks, input)
	}
}

func TestD10_ProgressAndArchiving(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	goal := ann.goal("g", "")
	add := func(goalID string) string {
		return ann.move("claim_task", ann.dispatch(`{"title":"t","goalId":%q}`, goalID)).TaskID
	}
	ann.move("complete_task", add(goal))
	ann.move("complete_task", add(ann.goal("child", goal)))
	ann.move("cancel_task", add(goal))
	add(goal)
	progress := func() abi.GoalProgress {
		return do[abi.GetGoalResult](ann, "get_goal", `{"goalId":%q}`, goal).Goal.Progress
	}
	assert.Equal(t, abi.GoalProgress{TotalTasks: 3, CompletedTasks: 1, CompletionRatio: 1.0 / 3}, progress())
	assert.JSONEq(t, `{"archivedCount":1}`, ann.json("archive_tasks", `{"goalId":%q}`, goal))
	assert.Equal(t, abi.GoalProgress{TotalTasks: 2, ArchivedCompletedTasks: 1}, progress())

	ann.do("update_goal", `{"goalId":%q,"description":"d","title":" new "}`, goal)
	assert.Contains(t, ann.json("update_goal", `{"goalId":%q,"status":"paused"}`, goal),
		`"title":" new ","description":"d","status":"paused"`)
	assert.Contains(t, ann.json("update_goal", `{"goalId":%q,"description":""}`, goal), `"description":"","status":"paused"`)
}

func TestD9_CascadeIsWholeAndSurvivesACycle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	a := ann.goal("a", "")
	c := ann.goal("c", ann.goal("b", a))
	ann.goal("d", c)
	ann.goal("e", a)
	var draw func([]abi.GoalTree) string
	draw = func(trees []abi.GoalTree) string {
		return strings.Join(each(trees, func(g abi.GoalTree) string { return g.Title + "(" + draw(g.Children) + ")" }), "")
	}
	assert.Equal(t, "a(b(c(d()))e())", draw(do[abi.GetGoalCascadeResult](ann, "get_goal_cascade").Goals))

	w.sql.Run(`UPDATE macp_ext_goals SET parent_goal_id = ? WHERE goal_id = ?`, c, a)
	assert.Equal(t, "c(a(b()e())d())", draw(do[abi.GetGoalCascadeResult](ann, "get_goal_cascade", `{"goalId":%q}`, c).Goals))
	assert.Equal(t, []string{"a", "b"},
		each(do[abi.GetGoalResult](ann, "get_goal", `{"goalId":%q}`, c).Ancestry, func(g abi.Goal) string { return g.Title }))

	w.sql.Run(`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
		INSERT INTO macp_ext_goals SELECT i, 'mission', 'deep', '', 'active', nullif(i - 1, 0), NULL, 'ann', '', '' FROM n`)
	deep := ann.json("get_goal_cascade")
	assert.Equal(t, 1000, strings.Count(deep, `"deep"`))
	assert.Contains(t, deep, `"truncated":true`)
}
