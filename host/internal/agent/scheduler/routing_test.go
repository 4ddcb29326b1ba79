package scheduler_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/testruntime"
	"github.com/macp-host/macp-host/internal/shape"
)

func TestHelperKeepsCustomersApartAndItsRepliesFindTheirWayBack(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	desk, helper := r.concurrent("desk"), r.concurrent("helper")
	delegate := func(customer string) (question, delegated *Turn) {
		question = desk.begin("ann", customer, "question")
		question.Commit(effect("send_direct", message("helper", "for "+customer)))
		return question, helper.turn("for " + customer)
	}
	question, forX := delegate("x@example.com")
	_, forY := delegate("y@example.com")
	assert.NotEqual(t, forX.In, forY.In)
	assert.Regexp(t, "^[0-9a-f]{32}$", forX.In.Name)

	forX.Commit(forX.Reply("the answer"))
	answer := desk.turn("the answer")
	assert.Equal(t, question.In, answer.In)
	assert.Equal(t, forX.Conversation, answer.Conversation, "a reply shows the name that its recipient used")
	answer.Commit(answer.Reply("thanks"), question.Reply("for you"), effect("send_direct", message("ann", "and more")))
	thanks := helper.turn("thanks")
	assert.Equal(t, forX.In, thanks.In)
	thanks.Commit()
	for range 2 {
		assert.Equal(t, "x@example.com", r.next("ann").Conversation)
	}

	forY.End(fail("cannot", true))
	notice := desk.nextTurn()
	assert.Equal(t, abi.TypeFailed+" y@example.com", notice.Type+" "+notice.In.Name)
	notice.Commit()

	// Only the agent that was asked can answer into a conversation.
	forged := desk.begin("bob", "", "forged", object{"replyTo": forX.MessageID})
	assert.Equal(t, abi.Conversation{From: "bob"}, forged.In)

	r.restart()
	r.Start()
	desk, helper = r.concurrent("desk"), r.concurrent("helper")
	desk.turn("forged").Commit()
	_, again := delegate("x@example.com")
	assert.Equal(t, forX.In, again.In)
}

func TestChannelsConversationIsSharedByItsMembers(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	p := r.concurrent("p", config.Entry{Agent: abi.AgentSettings{Channels: []string{"ops"}}})
	post := func(from string) *Turn {
		r.do(from, "join_channel", object{"channelId": "ops"})
		r.do(from, "send_channel", object{"channelId": "ops", "conversation": "outage", "content": from})
		return p.turn(from)
	}
	first := post("ann")
	first.Commit(remember("ann", "noted"), effect("send_channel", object{"channelId": "ops", "content": "noted"}))
	assert.Equal(t, "outage", r.next("ann").Conversation)
	second := post("bob")
	assert.Equal(t, abi.Conversation{ChannelID: "ops", Name: "outage"}, second.In)
	assert.Len(t, history(t, second, 1000), 2)
}

func TestTimersAndToolsStayInTheirConversation(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	tellHelper := func(content string) []abi.Effect {
		return []abi.Effect{effect("send_direct", message("helper", content))}
	}
	onTimer := func(context.Context, abi.TimerInput, runtime.Operations) (abi.TimerOutput, error) {
		return abi.TimerOutput{Effects: tellHelper("from the timer")}, nil
	}
	onTool := func(context.Context, abi.ToolCall, runtime.Operations) (abi.ToolOutput, error) {
		return abi.ToolOutput{Effects: tellHelper("from the tool")}, nil
	}
	helper := r.concurrent("helper")
	p := r.controlled("p", abi.StartOutput{Concurrent: true}, config.Entry{},
		exports{abi.ExportTimer: testruntime.Handle(onTimer), abi.ExportTool: testruntime.Handle(onTool)})
	heardIn := func(content string) string {
		turn := helper.turn(content)
		turn.Commit()
		return turn.In.Name
	}
	names := map[string]bool{}
	for _, customer := range []string{"x", "y"} {
		turn := p.begin("ann", customer, "hi")
		call[abi.CallToolResult](t, turn, "call_tool", object{"name": "p.work"}) // its own, which is no cycle
		names[heardIn("from the tool")] = true
		call[abi.SendResult](t, turn, "send_direct", message("helper", "from the turn"))
		name := heardIn("from the turn")
		turn.Commit(effect("schedule", object{"name": "later"}))
		assert.Equal(t, name, heardIn("from the timer"))
		names[name] = true
	}
	assert.Len(t, names, 4)
}

func TestBatchOfSeveralConversationsMixesNoneAtItsHelper(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	helper := r.concurrent("helper")
	gate := make(chan struct{})
	relay := func(ctx context.Context, in abi.MessagesInput, host runtime.Operations) (abi.MessagesOutput, error) {
		<-gate
		for _, d := range in.Deliveries {
			if _, err := host(ctx, "send_direct", shape.Encode(message("helper", d.Content))); err != nil {
				return abi.MessagesOutput{}, err
			}
		}
		return acknowledgeAll(in), nil
	}
	p := r.controlled("p", abi.StartOutput{}, config.Entry{}, exports{abi.ExportMessages: testruntime.Handle(relay)})
	for _, customer := range []string{"x", "y", "z"} { // at least the last two make one batch
		p.write("ann", customer, customer)
	}
	close(gate)
	names := map[string]bool{}
	for range 3 {
		names[helper.nextTurn().In.Name] = true
	}
	require.Len(t, names, 3)
}

func TestEachTaskIsAConversationOfItsOwn(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	for range 2 { // the second has no room at first
		r.do("bob", "dispatch_task", object{"title": "t"})
	}
	grant := abi.Permissions{Workspace: abi.WorkspaceAccess{Tasks: "write"}}
	p := r.concurrent("p", config.Entry{Permissions: &grant, Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	for range 2 {
		turn := p.nextTurn()
		assert.Contains(t, turn.Content, `"taskId":"`+turn.In.Name+`"`)
		turn.Commit(effect("cancel_task", object{"taskId": turn.In.Name}))
	}
}
