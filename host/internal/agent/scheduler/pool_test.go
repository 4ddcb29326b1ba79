package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/testruntime"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestConversationsOverlapAndEachKeepsItsOrder(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	first := p.begin("ann", "x", "first")
	p.write("ann", "x", "refund")
	p.write("ann", "x", "cancel the refund", interrupt)
	other := p.begin("ann", "y", "another customer")
	guessed := p.begin("bob", "x", "another sender with the same name")
	assert.Equal(t, abi.Conversation{From: "ann", Name: "x"}, first.In)
	assert.Equal(t, abi.Conversation{From: "bob", Name: "x"}, guessed.In)
	p.startsNothingElse()

	first.End(fail("not yet", false))
	retried := p.turn("first")
	assert.Equal(t, 2, retried.Attempt)
	retried.Commit(retried.Reply("for x"))
	p.turn("refund").Commit()
	p.turn("cancel the refund").Commit()
	other.Commit(other.Reply("for y"))

	for _, name := range []string{"y", "x"} {
		got := p.do("ann", "poll", object{"conversation": name, "waitMs": 60_000}).(abi.PollResult).Deliveries
		require.Len(t, got, 1)
		assert.Equal(t, name+": for "+name, got[0].Conversation+": "+got[0].Content)
	}
}

func TestBusySenderStarvesNobody(t *testing.T) {
	t.Parallel()
	entry := config.Entry{Limits: abi.Limits{Concurrency: 2}, Agent: abi.AgentSettings{MaxPendingMessages: 20}}
	p := newPoolRig(t).concurrent("p", entry)
	running := []*Turn{p.begin("ann", "a", "a"), p.begin("ann", "b", "b")}
	for i := range 20 { // running turns do not count toward the queue's size
		p.write("ann", strconv.Itoa(i), "backlog", urgent)
	}
	_, err := p.try("ann", "send_direct", message("p", "one too many", object{"ifFull": "reject"}))
	require.ErrorIs(t, err, abi.ErrQueueFullRejectIncoming)

	p.write("bob", "", "bob's only message", object{"ifFull": "reject"})
	running[0].Commit()
	p.turn("bob's only message")
	running[1].Commit()
	p.turn("backlog")
	assert.Empty(t, p.deadLetters())
}

func TestRunningTurnIsNeitherExpiredNorEvicted(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p", config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	running := p.begin("ann", "x", "running", object{"ttlSeconds": 1, "priority": 0})
	p.write("ann", "x", "evicted")
	p.write("ann", "x", "expires", object{"ttlSeconds": 1})
	testenv.Until(t, "the waiting message has expired", func() bool { return len(p.deadLetters()) == 2 })
	running.Commit(running.Reply("done"))
	assert.Contains(t, p.next("ann").Content, `"evicted"`)
	assert.Contains(t, p.next("ann").Content, `"expired"`)
	p.hears("ann", "done")
	assert.Equal(t, "evicted expired", p.sql.Value(`SELECT reason FROM macp_host_dead_letters ORDER BY reason`))
}

func TestOverlappingTurnsLoseNoUpdate(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	increment := func(turn *Turn) abi.Effect {
		count, _ := strconv.Atoi(string(call[abi.StateGetResult](t, turn, "state_get", object{"key": "count"}).Value))
		return effect("state_set", object{"key": "count", "value": count + 1})
	}
	takeNumber := func(turn *Turn) abi.Effect {
		taken := call[abi.StateListResult](t, turn, "state_list", object{"prefix": "order/"}).Entries
		return effect("state_set", object{"key": fmt.Sprint("order/", len(taken)), "value": turn.Content})
	}
	for _, update := range []func(*Turn) abi.Effect{increment, takeNumber} {
		x, y, reader := p.begin("ann", "x", "x"), p.begin("ann", "y", "y"), p.begin("ann", "z", "only reads")
		byX, byY := update(x), update(y)
		update(reader)
		x.Commit(byX, x.Reply("x"))
		p.hears("ann", "x")
		y.Commit(y.Reply("from a stale value"), byY)
		again := p.turn("y")
		assert.Equal(t, 1, again.Attempt, "a conflict is not a failure")
		again.Commit(update(again), again.Reply("y"))
		p.hears("ann", "y")
		reader.Commit(reader.Reply("read"))
		p.hears("ann", "read")
	}
	assert.Equal(t, `count|2 order/0|"x" order/1|"y"`, p.state())
}

func TestTurnsInterruptedByARestartComeAgainInOrder(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	p := r.concurrent("p")
	p.begin("ann", "x", "first")
	p.write("ann", "x", "second")
	r.restart()
	r.Start()
	p = r.concurrent("p")
	first := p.turn("first")
	assert.Equal(t, 1, first.Attempt)
	first.Commit()
	p.turn("second")
}

func TestMovedMessagesRunInTheirNewConversation(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	moveTo := func(name string) abi.Outcome { return abi.Outcome{MoveTo: &abi.Conversation{Name: name}} }
	p.begin("ann", "", "1").End(moveTo("customer"))
	first := p.turn("1")
	assert.Equal(t, abi.Conversation{Name: "customer"}, first.In)
	p.begin("bob", "", "2").End(moveTo("customer"))
	p.startsNothingElse()
	first.Commit(remember("1", "one"))
	second := p.turn("2")
	assert.Equal(t, []string{"user: 1", "assistant: one"}, history(t, second, 1000))

	second.End(moveTo("customer"))
	assert.Contains(t, p.next("bob").Content, "must name another conversation")
}

func TestOutagePausesAPoolAndSparesItsMessages(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p", limits(abi.Limits{MaxAttempts: 2}))
	var turns []*Turn
	for i := range 12 {
		turns = append(turns, p.begin("ann", strconv.Itoa(i), "hi"))
	}
	for _, turn := range turns {
		turn.End(abi.Outcome{Error: new("the model is down")})
	}
	p.awaitState("p", lifecycle.Paused)
	for range turns {
		p.nextTurn().Commit()
	}
	p.settled("p")
	p.awaitState("p", lifecycle.Running)
	assert.Empty(t, p.deadLetters())
}

func TestBadMessagesThatPauseAPoolBlockNoConversation(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p", limits(abi.Limits{MaxAttempts: 3}))
	var turns []*Turn
	for i := range 10 {
		turns = append(turns, p.begin("ann", strconv.Itoa(i), "bad"))
	}
	for _, turn := range turns {
		turn.End(fail("no", false))
	}
	p.awaitState("p", lifecycle.Paused)
	p.write("ann", "3", "good")
	turn := p.nextTurn()
	for ; turn.Content == "bad"; turn = p.nextTurn() {
		turn.End(fail("no", false))
	}
	assert.Len(t, p.deadLetters(), 1)
	assert.Equal(t, abi.TypeFailed, p.next("ann").Type)
}

func TestNewMessageToAPausedPoolWaitsForNoProbe(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t, scheduler.Timing{Retry: time.Hour, MaxRetry: time.Hour}).concurrent("p")
	for i := range 10 {
		p.begin("ann", strconv.Itoa(i), "bad").End(fail("no", false))
	}
	p.awaitState("p", lifecycle.Paused)
	p.begin("bob", "", "good").Commit()
	p.awaitState("p", lifecycle.Running)
}

func TestToolCallSeesOnlyItsOwnConversation(t *testing.T) {
	t.Parallel()
	polled := make(chan abi.PollResult, 1)
	onTool := func(ctx context.Context, _ abi.ToolCall, do runtime.Operations) (abi.ToolOutput, error) {
		result, err := do(ctx, "poll", []byte("{}"))
		polled <- result.(abi.PollResult)
		return abi.ToolOutput{}, err
	}
	p := newPoolRig(t).controlled("p", abi.StartOutput{Concurrent: true}, config.Entry{},
		exports{abi.ExportTool: testruntime.Handle(onTool)})
	p.begin("ann", "x", "running")
	p.write("ann", "x", "queued")
	p.do("bob", "call_tool", object{"name": "p.work", "arguments": object{}})
	assert.Empty(t, (<-polled).Deliveries)
}

func TestIdleWorkersAreDropped(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t, scheduler.Timing{Idle: 50 * time.Millisecond}).concurrent("p")
	for _, turn := range []*Turn{p.begin("ann", "x", "x"), p.begin("ann", "y", "y")} {
		turn.Commit()
	}
	testenv.Until(t, "no instance is left", func() bool { return p.Instances.Load() == 0 })
	p.begin("ann", "x", "again")
}

func TestConversationCanDeregisterItsAgent(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	other := p.begin("ann", "x", "x")
	p.begin("ann", "y", "y").Commit(effect("deregister", nil))
	<-other.Ended()
	p.awaitState("p", lifecycle.Stopped)
	testenv.Until(t, "its session ends", func() bool {
		_, err := p.try("ann", "send_direct", message("p", "anyone?"))
		return errors.Is(err, abi.ErrDestinationUnknown)
	})
}
