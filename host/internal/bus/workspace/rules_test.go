package workspace_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/internal/shape"
)

func TestD1_ANewSessionKeepsClaimsAndTasks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.register("ann").do("claim_files", `{"files":["a","b"]}`).do("release_files", `{"files":["b"]}`)
	task := old.move("claim_task", old.dispatch(`{"title":"t"}`)).TaskID
	ann := w.register("ann")
	assert.Equal(t, ann.SessionID, do[abi.ListLocksResult](ann, "list_locks").Claims[0].SessionID)
	assert.Equal(t, ann.SessionID, w.sql.Value(`SELECT assigned_session_id FROM macp_ext_tasks`))
	assert.Empty(t, w.sql.Rows(`SELECT claim_id FROM macp_ext_file_claims WHERE session_id NOT IN (SELECT session_id FROM sessions)`))
	old.refused(abi.ErrSessionUnknown, "complete_task", `{"taskId":%q}`, task)
	ann.move("complete_task", task)
	assert.JSONEq(t, `{"releasedFiles":["a"]}`, ann.json("release_files", `{"files":["a"]}`))
}

func TestD2_RacesHaveOneWinnerAndMakeNoDuplicate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var agents []agent
	for i := range 16 {
		agents = append(agents, w.register(fmt.Sprint("agent-", i)))
	}
	for round := range 200 {
		task := agents[0].dispatch(`{"title":"t"}`)
		var tasks, claims atomic.Int32
		var racers sync.WaitGroup
		for _, a := range agents {
			racers.Go(func() {
				if _, err := a.try("claim_task", `{"taskId":%q}`, task); err == nil {
					tasks.Add(1)
				}
				if round >= 20 {
					return
				}
				wildcards := strings.Repeat("?", len(a.AgentID))
				if _, err := a.try("claim_files", `{"files":["%d/*%s"],"exclusive":true}`, round, wildcards); err == nil {
					claims.Add(1)
				}
				_, err := a.try("set_memory", `{"scope":"workspace","key":"%d","value":"v"}`, round)
				assert.NoError(t, err)
			})
		}
		racers.Wait()
		require.EqualValues(t, 1, tasks.Load())
		require.Equal(t, round < 20, claims.Load() == 1)
	}
	assert.Equal(t, "20", w.sql.Value(`SELECT count(*) FROM macp_ext_memories`))
}

func TestD3_BadInputNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	goal, task := ann.goal("g", ""), ann.dispatch(`{"title":"t"}`)
	ann.remember("workspace", "k", "v")
	for _, c := range [][3]string{
		{"layer", "set_memory", `{"scope":"agent","key":"k","value":"v","layer":"zzz"}`},
		{"key", "set_memory", `{"scope":"agent","key":"\ufeff\u2028 ","value":"v"}`},
		{"channelId", "set_memory", `{"scope":"channel","key":"k","value":"v","channelId":" "}`},
		{"channelId", "get_memory", `{"scope":"channel","key":"k"}`},
		{"chosenValue", "resolve_memory", `{"scope":"workspace","key":"k","chosenValue":" "}`},
		{"status", "archive_tasks", `{"status":"pending"}`},
		{"limit", "list_tasks", `{"limit":-1}`},
		{"limit", "search_vault", `{"query":"q","limit":0}`},
		{"title", "dispatch_task", `{"title":"  "}`},
		{"priority", "dispatch_task", `{"title":"t","priority":"P4"}`},
		{"taskId", "dispatch_task", `{"title":"t","taskId":"` + task + `"}`},
		{"taskId", "claim_task", `{"taskId":"first"}`},
		{"goalId", "create_goal", `{"type":"mission","title":"t","goalId":"` + goal + `"}`},
		{"title", "update_goal", `{"goalId":"` + goal + `","title":""}`},
		{"files", "claim_files", `{"files":[" ",""]}`},
		{"files", "release_files", `{"files":[]}`},
		{"ttlSeconds", "claim_files", `{"files":["a"],"ttlSeconds":0}`},
		{"ttlSeconds", "claim_files", `{"files":["a"],"ttlSeconds":252000000000}`},
		{"slug", "register_profile", `{"slug":" ","name":"n","role":"r"}`},
		{"skills[0].id", "register_profile", `{"slug":"s","name":"n","role":"r","skills":[{"id":1}]}`},
		{"path", "register_vault", `{"path":"` + w.root + `/missing"}`},
		{"key", "watch", `{"kind":"tasks","key":"k"}`},
		{"files", "watch", `{"kind":"claims","files":[]}`},
		{"channelId", "watch", `{"kind":"memory","scope":"agent","channelId":"ops"}`},
	} {
		for _, a := range []agent{ann, {w, bus.Caller{Kind: bus.OperatorCaller, AgentID: "not yet registered"}}} {
			assert.Equal(t, c[0], a.refused(abi.ErrInvalid, c[1], c[2])["field"], c[2])
		}
	}
	for _, c := range [][3]string{
		{"goalId", "dispatch_task", `{"title":"t","goalId":"` + unusedID + `"}`},
		{"parentTaskId", "dispatch_task", `{"title":"t","parentTaskId":"` + goal + `"}`},
		{"profileSlug", "dispatch_task", `{"title":"t","profileSlug":"none"}`},
		{"profileSlug", "register", `{"profileSlug":"none"}`},
		{"parentGoalId", "create_goal", `{"type":"mission","title":"t","parentGoalId":"` + task + `"}`},
		{"ownerAgentId", "create_goal", `{"type":"mission","title":"t","ownerAgentId":"nobody"}`},
		{"goalId", "get_goal_cascade", `{"goalId":"` + unusedID + `"}`},
	} {
		assert.Equal(t, c[0], ann.refused(abi.ErrNotFound, c[1], c[2])["field"], c[2])
	}
}

func TestReadsPassWhatOthersStored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").profile("p")
	ann.remember("workspace", "k", "v")
	for _, priority := range []string{"P3", "P1", "P2"} {
		ann.dispatch(`{"title":%q,"priority":%[1]q}`, priority)
	}
	w.sql.Run(`
		UPDATE macp_ext_memories SET layer = 'zzz', tags_json = '{oops';
		UPDATE macp_ext_profiles SET skills_json = '[{"id":"a","name":"b"}]', memory_keys_json = '7';
		UPDATE macp_ext_tasks SET priority = 'A', task_id = 'odd' WHERE title = 'P1'`)
	assert.Contains(t, ann.json("list_memories"), `"tags":[],"confidence":"stated","layer":"zzz"`)
	assert.Contains(t, ann.json("list_profiles"), `"skills":[{"id":"a","name":"b","tags":[]}],"memoryKeys":[]`)
	assert.Equal(t, 2, w.log.Count("does not parse"))
	assert.Equal(t, []string{"P2", "P3", "P1"}, titles(do[abi.ListTasksResult](ann, "list_tasks").Tasks))
	assert.Equal(t, []string{"P3"}, titles(do[abi.ListTasksResult](ann, "list_tasks", `{"priority":"P3"}`).Tasks))
	assert.Equal(t, "A", ann.move("claim_task", "odd").Priority)
}

func TestLongListIsCutToFitAReply(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	for range 6 {
		ann.dispatch(`{"title":"t","description":"%s"}`, strings.Repeat(`\u0001`, 256<<10))
	}
	result := do[abi.ListTasksResult](ann, "list_tasks")
	assert.True(t, result.Truncated)
	assert.Len(t, result.Tasks, 5)
	assert.LessOrEqual(t, len(shape.Encode(result)), abi.MaxPayloadBytes)
	assert.False(t, do[abi.ListTasksResult](ann, "list_tasks", `{"limit":5}`).Truncated)
}

// leastInput has only what an operation requires.
func leastInput(op abi.Operation) string {
	input := map[string]any{}
	for _, f := range shape.Fields(op.Input) {
		switch {
		case f.Required && f.Enum != nil:
			input[f.Key] = f.Enum[0]
		case f.Required && f.Items > 0:
			input[f.Key] = []string{"x"}
		case f.Required:
			input[f.Key] = unusedID
		}
	}
	return string(shape.Encode(input))
}

func TestEveryExtensionChecksTheSessionAndTheGrant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, op := range abi.Operations() {
		if !op.Extension {
			continue
		}
		stale, a, input := w.register("ann"), w.register("ann"), leastInput(op)
		if op.Name == "register_vault" {
			input = fmt.Sprintf(`{"path":%q}`, w.root)
		}
		if op.Name == "list_agents" || op.Name == "list_locks" {
			stale.do(op.Name)
		} else {
			assert.Equal(t, map[string]string{"agentId": "ann", "sessionId": stale.SessionID},
				stale.refused(abi.ErrSessionUnknown, op.Name, input))
		}

		const w = workspace.Write
		everything := abi.WorkspaceAccess{Awareness: w, Files: w, Memory: w, Profiles: w, Goals: w, Tasks: w, Vault: w}
		a = a.withToken(abi.Permissions{Workspace: everything})
		level := workspace.Level(&a.Grant.Workspace, op.Grant)
		if level == nil {
			assert.Contains(t, []string{"query_context", "watch", "unwatch"}, op.Name)
			continue
		}
		*level = ""
		assert.Equal(t, string(op.Grant), a.refused(abi.ErrForbidden, op.Name, input)["grant"])
		*level = workspace.Read
		if op.Writes {
			a.refused(abi.ErrForbidden, op.Name, input)
			*level = w
		}
		_, err := a.try(op.Name, input)
		assert.True(t, err == nil || strings.Contains(err.Error(), string(abi.ErrNotFound)), "%s: %v", op.Name, err)
	}
}

func TestResultsHoldOnlyReadableKinds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").do("claim_files", `{"files":["a"]}`)
	task := ann.move("claim_task", ann.dispatch(`{"title":"word","goalId":%q}`, ann.goal("word", ""))).TaskID
	ann.move("complete_task", task)
	ann.remember("workspace", "word", "v")
	kinds := func() []string {
		hits := do[abi.QueryContextResult](ann, "query_context", `{"query":"word"}`).Results
		return each(hits, func(h abi.ContextHit) string { return h.Kind })
	}
	assert.Equal(t, []string{"goal", "memory", "task"}, kinds())
	assert.Len(t, do[abi.GetTaskResult](ann, "get_task", `{"taskId":%q}`, task).GoalChain, 1)

	ann = ann.withToken(abi.Permissions{Workspace: abi.WorkspaceAccess{Awareness: "read", Tasks: "read"}})
	assert.Equal(t, []string{"task"}, kinds())
	assert.Empty(t, do[abi.GetTaskResult](ann, "get_task", `{"taskId":%q}`, task).GoalChain)
	assert.Contains(t, ann.json("get_session_context"), `"claims":{"own":[],"peers":[]},"memories":{"agent":0,"channel":0,"workspace":0}`)
	ann.do("watch", `{"kind":"tasks"}`)
	assert.Equal(t, "workspace.files", ann.refused(abi.ErrForbidden, "watch", `{"kind":"claims"}`)["grant"])
	ann.Grant.Workspace.Tasks = ""
	ann.refused(abi.ErrForbidden, "query_context", `{"query":"word"}`)
}

func TestReadRegistersACallerWithNoSession(t *testing.T) {
	t.Parallel()
	newcomer := agent{newWorld(t), bus.Caller{Kind: bus.OperatorCaller, AgentID: "new", DefaultChannel: "team"}}
	assert.JSONEq(t, `{"agents":[]}`, newcomer.json("list_agents"))
	assert.Equal(t, []string{"team"},
		do[abi.GetSessionContextResult](newcomer, "get_session_context", `{"channelId":"team"}`).Agent.Channels)
}
