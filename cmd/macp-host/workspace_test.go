package main

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestExampleTeamWritesAGuide(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", "plugins: {entries: {reader: {replicas: 2}}}")
	p.Write("docs/a.md", "# Alpha\n\none two")
	p.Write("docs/deep/b.txt", "one")
	p.Write("docs/deep/c.md", "# Gamma")
	args := []string{"--yes"}
	for _, name := range []string{"planner", "reader", "writer"} {
		args = append(args, name+".wasm")
		p.OK("plugins", "build", testenv.Path(t, "examples/guide/"+name), "-o", name+".wasm")
	}
	serving := p.Serve(args...)
	assert.Contains(t, serving.Printed.String(), `take the profile "reader"`)

	below := *p
	below.Dir = filepath.Join(p.Dir, "docs")
	assert.Equal(t, 3, testcli.Decode[abi.RegisterVaultResult](t, below.OK("call", "register_vault", `{"path":"."}`)).IndexedDocs)
	assert.Contains(t, p.Fails(1, "call", "register_vault", `{"path":".."}`), "MACP_ERR_FORBIDDEN")

	p.OK("call", "claim_files", `{"files":["deep/*.md"]}`, "--as", "editor")
	asking := p.Start(testcli.Binary, "ask", "planner", "A guide")
	serving.Printed.Await(t, `waiting: \"editor\" holds`)
	p.OK("call", "release_files", `{"files":["deep/*.md"]}`, "--as", "editor")
	require.NoError(t, asking.Cmd.Wait())
	const guide = "- Alpha (a.md): 4 words\n- b (deep/b.txt): 1 words\n- Gamma (deep/c.md): 2 words"
	assert.Equal(t, guide+"\n", asking.Printed.String())

	goal := testcli.Decode[abi.ListGoalsResult](t, p.OK("call", "list_goals")).Goals[0]
	assert.Equal(t, abi.GoalCompleted, goal.Status)
	assert.Equal(t, abi.GoalProgress{TotalTasks: 4, CompletedTasks: 4, CompletionRatio: 1}, goal.Progress)
	remembered := testcli.Decode[abi.GetMemoryResult](t, p.OK("call", "get_memory", `{"key":"guide"}`, "--as", "newcomer"))
	assert.Equal(t, guide, remembered.Entries[0].Value)
	assert.JSONEq(t, `{"claims":[]}`, p.OK("call", "list_locks"))
	assert.JSONEq(t, `{"deadLetters":[]}`, p.OK("dead-letters", "list", "--json"))
}

// Eight of the agents are in the serving process, and eight in this one.
func TestOneOfSixteenWinsEachTaskAcrossTwoProcesses(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	serving := p.Serve("--durability", "normal")
	url, token := serving.URL(), p.Token()
	h, err := host.Open(t.Context(), host.Options{DB: p.DB(), Durability: "normal"})
	require.NoError(t, err)
	defer h.Close()
	claim := map[string]func(taskID string) (won bool){}
	var dispatcher *host.Agent
	for i := range 8 {
		here, there := fmt.Sprint("here-", i), fmt.Sprint("there-", i)
		agent, err := h.Register(t.Context(), here, abi.RegisterInput{})
		require.NoError(t, err)
		dispatcher = agent
		claim[here] = func(taskID string) bool {
			_, err := agent.ClaimTask(t.Context(), abi.ClaimTaskInput{TaskID: taskID})
			assert.True(t, err == nil || errors.Is(err, abi.ErrForbidden), err)
			return err == nil
		}
		claim[there] = func(taskID string) bool {
			input := `{"taskId":"` + taskID + `"}`
			status, body := testcli.Request(t.Context(), http.DefaultClient, http.MethodPost, url+"/v1/ops/claim_task", token, there, input)
			assert.Contains(t, []int{http.StatusOK, http.StatusForbidden}, status, body)
			return status == http.StatusOK
		}
	}
	for range 200 {
		made, err := dispatcher.DispatchTask(t.Context(), abi.DispatchTaskInput{Title: "race"})
		require.NoError(t, err)
		winners := make(chan string, len(claim))
		var racers sync.WaitGroup
		for id, try := range claim {
			racers.Go(func() {
				if try(made.Task.TaskID) {
					winners <- id
				}
			})
		}
		racers.Wait()
		require.Len(t, winners, 1)
		stored, err := dispatcher.GetTask(t.Context(), abi.GetTaskInput{TaskID: made.Task.TaskID})
		require.NoError(t, err)
		require.Equal(t, <-winners, *stored.Task.AssignedAgentID)
	}
}
