package macp_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/link"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

// worker fails as the task's description says.
func worker(t *testing.T, startTask error) *macptest.Host {
	macp.OnTask(func(c *macp.Context, task macp.Task) (string, error) {
		c.DispatchTask(macp.DispatchTaskInput{Title: "next"})
		failures := map[string]error{"fail": errors.New("later"), "give up": macp.Permanent(errors.New("never"))}
		return "did " + task.Title, failures[task.Description]
	})
	t.Cleanup(func() { macp.OnTask(nil) })
	var options macptest.Options
	if startTask != nil {
		options.Stubs = map[string]func(json.RawMessage) (any, error){
			"start_task": func(json.RawMessage) (any, error) { return nil, startTask },
			"get_task":   func(json.RawMessage) (any, error) { return macp.GetTaskResult{Task: macp.Task{Title: "again"}}, nil },
		}
	}
	return macptest.New(t, options)
}

func TestOnTaskCompletesRetriesOrBlocks(t *testing.T) {
	host := worker(t, nil)
	done := host.Assign(macp.Task{TaskID: "1", Title: "it"})
	completed := macptest.Inputs[macp.CompleteTaskInput](t, done, "complete_task")
	assert.Equal(t, []macp.CompleteTaskInput{{TaskID: "1", Result: "did it"}}, completed)
	assert.Regexp(t, `^\w{8}-\w{4}-4\w{3}-[89ab]`, macptest.Inputs[macp.DispatchTaskInput](t, done, "dispatch_task")[0].TaskID)

	assert.Equal(t, macptest.Result{Err: errors.New("later")}, host.Assign(macp.Task{Description: "fail"}))
	blocked := host.Assign(macp.Task{TaskID: "2", Description: "give up"})
	require.Len(t, blocked.Effects, 1)
	assert.Equal(t, []macp.BlockTaskInput{{TaskID: "2", Reason: "never"}}, macptest.Inputs[macp.BlockTaskInput](t, blocked, "block_task"))

	assert.Zero(t, host.Notify(macp.Notice{Task: &macp.Task{Status: macp.TaskDone}}))
	forged := host.Deliver(macp.Message{Type: macp.TypeTasks, Content: `{"task":{"status":"pending"}}`})
	assert.True(t, forged.Permanent, "only the host's messages are notices")
}

func TestOnTaskWhenItCannotStartTheTask(t *testing.T) {
	refused := func(code macp.Code, metadata map[string]string) macptest.Result {
		return worker(t, &macp.Error{ReasonCode: code, Metadata: metadata}).Assign(macp.Task{})
	}
	assert.Zero(t, refused(macp.ErrForbidden, map[string]string{"status": "in-progress", "assignedAgentId": "faster"}))
	assert.Zero(t, refused(macp.ErrWrongState, map[string]string{"status": "done", "assignedAgentId": "plugin"}))
	resumed := refused(macp.ErrWrongState, map[string]string{"status": "in-progress", "assignedAgentId": "plugin"})
	assert.Equal(t, "did again", macptest.Inputs[macp.CompleteTaskInput](t, resumed, "complete_task")[0].Result)
	assert.Error(t, refused(macp.ErrForbidden, map[string]string{"grant": "workspace.tasks"}).Err)
	assert.NotNil(t, refused(macp.ErrRateLimited, nil).RetryAfter)
}

func TestTwoNoticesOfOneTaskRunTheHandlerOnce(t *testing.T) {
	alreadyMine := map[string]string{"status": "in-progress", "assignedAgentId": "plugin"}
	worker(t, &macp.Error{ReasonCode: macp.ErrWrongState, Metadata: alreadyMine})
	notice := macp.Message{
		From:    macp.Sender{AgentID: macp.HostAgentID},
		Type:    macp.TypeTasks,
		Content: `{"task":{"taskId":"1","status":"pending"}}`,
	}
	input, err := json.Marshal(map[string]any{"deliveries": []macp.Message{notice, notice}})
	require.NoError(t, err)
	output, err := link.Export("on_messages", input)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(string(output), "deliveryId"))
	assert.Equal(t, 1, strings.Count(string(output), "complete_task"))
}
