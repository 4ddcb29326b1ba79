package scheduler_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

func (r *rig) number(query string, args ...any) int {
	n, err := strconv.Atoi(r.sql.Value(query, args...))
	require.NoError(r, err)
	return n
}

func times(n int, op Op) Op {
	op.Times = n
	return op
}

func TestSendFloodIsRefusedAndItsRepeatsAreCounted(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	r.do("bob", "register", object{"maxPendingMessages": 10_000})
	r.puppet("p", limits(abi.Limits{WritesPerSecond: new(5)}))
	r.tell("p", Script{Calls: []Op{times(2000, send("bob", "x"))}})
	r.settled("p")
	refused := r.recorded("p", audit.Refusal, "send_direct bob: more than 5 writes a second")
	assert.Greater(t, refused.Count, int64(1500))
	assert.Equal(t, 2000, int(refused.Count)+r.number(`SELECT count(*) FROM messages WHERE destination_agent_id = 'bob'`))
	assert.Less(t, len(r.entries("p")), 4)
	r.neighbourAnswers()
}

func TestBytesSentAreCountedForEachRecipient(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	for _, id := range []string{"bob", "cat", "dan"} {
		r.do(id, "join_channel", object{"channelId": "all"})
	}
	entry := config.Entry{Agent: abi.AgentSettings{Channels: []string{"all"}}, Limits: abi.Limits{SendMBPerHour: new(1)}}
	broadcast := Op{Op: "send_channel", Input: object{"channelId": "all", "content": strings.Repeat("x", 100_000)}}
	r.puppet("direct", entry)
	assert.Contains(t, r.replies("direct", times(10, broadcast))[0], "limits.sendMBPerHour")
	assert.Equal(t, "3", r.pending("bob"))
	require.NoError(t, r.Plugins.EndAgent(t.Context(), "direct"))

	r.puppet("effects", entry)
	for range 6 {
		r.tell("effects", does("a", broadcast))
	}
	r.awaitState("effects", "paused")
	r.recorded("effects", audit.Limit, "an outcome waits: more than 1 MB sent in an hour")
	assert.Equal(t, "6 3", r.pending("bob")+" "+r.pending("effects"))
	assert.Empty(t, r.deadLetters())
	r.neighbourAnswers()
}

func TestTwoPluginsAnsweringEachOtherForEverAreSlowed(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	for pair, l := range map[string]abi.Limits{
		"writes": {WritesPerSecond: new(40)},
		"bytes":  {WritesPerSecond: new(0), SendMBPerHour: new(1)},
	} {
		// An agent starts it, and a plugin then takes that agent's id.
		r.load(pair+"-a", testguest.Wasm(t, "counter"), limits(l))
		r.do(pair+"-b", "register", object{"maxPendingMessages": 100})
		for range 32 {
			r.do(pair+"-b", "send_direct", message(pair+"-a", "rally"))
		}
		testenv.Until(t, "it has answered", func() bool { return r.pending(pair+"-b") == "32" })
		require.NoError(t, r.Plugins.EndAgent(t.Context(), pair+"-b"))
		r.load(pair+"-b", testguest.Wasm(t, "counter"), limits(l))
	}
	r.recorded("writes-a", audit.Limit, "limits.writesPerSecond")
	r.recorded("bytes-a", audit.Limit, "limits.sendMBPerHour")
	assert.Less(t, r.number(`SELECT count(*) FROM messages WHERE destination_agent_id = 'bytes-b'`), 1<<20/128)
	r.neighbourAnswers()
}

func TestStateFlood(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	entry := withWorkspace(abi.WorkspaceAccess{Memory: "write", Tasks: "write", Files: "write", Profiles: "write", Goals: "write"})
	entry.Limits = abi.Limits{StateMB: 1, MaxAttempts: 1, WritesPerSecond: new(0)}
	value := strings.Repeat("x", 100_000)
	stored := func(id string) int {
		return r.number(`SELECT stored_bytes FROM macp_host_usage WHERE agent_id = ?`, id)
	}

	r.puppet("p", entry)
	schedule := Op{Op: "schedule", Input: object{"name": "t", "afterMs": 1e9, "data": value}}
	replies := r.replies("p",
		times(20, set("k$n", value)), set("k0", strings.ToUpper(value)), schedule,
		set("k0", 0), schedule, times(1000, set("tiny$n", 0)))
	for i, refused := range []bool{true, false, true, false, false, true} {
		assert.Equal(t, refused, strings.Contains(replies[i], "limits.stateMB"), "%d: %s", i, replies[i])
	}
	assert.InDelta(t, 1<<20-100, stored("p"), 100)
	r.recorded("p", audit.Refusal, "state_set k19: the agent would be storing over 1 MB")
	r.tell("p", does("free", Op{Op: "unschedule", Input: object{"name": "t"}}, Op{Op: "state_delete", Input: object{"key": "k1"}}))
	r.calls("free#1")
	r.settled("p")
	assert.Equal(t, r.number(`SELECT sum(128 + length(key) + length(value_json)) FROM macp_host_state WHERE agent_id = 'p'`), stored("p"))

	text := value[:4000]
	for id, effect := range map[string]func(n string) Op{
		"memory": func(n string) Op {
			return Op{Op: "resolve_memory", Input: object{"scope": "workspace", "key": "k", "chosenValue": n + text}}
		},
		"tasks": func(string) Op { return Op{Op: "dispatch_task", Input: object{"title": "t", "description": text}} },
		"goals": func(string) Op {
			return Op{Op: "create_goal", Input: object{"type": "mission", "title": "g", "description": text}}
		},
		"profile": func(n string) Op {
			return Op{Op: "register_profile", Input: object{"slug": n, "name": "n", "role": "r", "contextPack": text}}
		},
		"claims": func(string) Op {
			return Op{Op: "claim_files", Input: object{"files": []string{"a", "b"}, "reason": text[:2000]}}
		},
	} {
		r.load(id, testguest.Wasm(t, "puppet"), entry)
		for round := range 2 {
			var effects []Op
			for n := range 150 {
				effects = append(effects, effect(strconv.Itoa(1000*round+n)))
			}
			r.tell(id, does("a", effects...), notify)
		}
		assert.Contains(t, r.failure().Error, "limits.stateMB", id)
		assert.InDelta(t, 630_000, stored(id), 30_000, id)
		r.recorded(id, audit.Refusal, "limits.stateMB")
	}
	r.neighbourAnswers()
}

func TestRepliesCannotPushOutAnotherAgentsMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Overflow: 1})
	r.addNeighbour()
	r.do("bob", "register", object{"maxPendingMessages": 3})
	r.say("bob", "precious", object{"priority": "info"})
	r.load("p", testguest.Wasm(t, "puppet"), config.Entry{})
	reply := send("bob", "noise", object{"replyTo": "$message", "priority": "steering", "ifFull": "evict"})
	r.do("bob", "send_direct", message("p", text(Script{Calls: []Op{times(50, reply)}, Outcome: Outcome{Effects: []Op{reply, reply}}})))
	r.settled("p")
	assert.Equal(t, int64(48), r.recorded("p", audit.Refusal, "send_direct bob: the queue of bob is full").Count)
	assert.Len(t, r.deadLetters(), 1)
	r.hears("bob", "noise", "noise", "noise", "precious")
	r.neighbourAnswers()
}

func TestOutcomesAndAcksForAnotherAgentsDeliveries(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	r.do("bob", "register", nil)
	bobs := r.say("bob", "bob's").DeliveryIDs[0]
	r.puppet("p")
	ack := Op{Op: "ack", Input: object{"deliveryId": bobs}, Optional: true}
	sent := r.tell("p", Script{
		Calls:   []Op{ack},
		Before:  []Outcome{{DeliveryID: bobs}, {DeliveryID: bobs, Error: "x", Permanent: true}},
		Outcome: Outcome{Effects: []Op{ack}},
	})
	r.settled("p")
	assert.Equal(t, int64(2), r.recorded("p", audit.Failure, "an outcome was ignored").Count)
	testenv.Until(t, "both acks are recorded", func() bool {
		return r.recorded("p", audit.Refusal, "is not one of this agent's").Count == 2
	})
	entry := r.recorded("p", audit.Refusal, "ack "+bobs)
	plugin, err := catalog.Read(testguest.Wasm(t, "puppet"))
	require.NoError(t, err)
	assert.Equal(t, []string{plugin.Digest(), sent.DeliveryIDs[0]}, []string{entry.Digest, entry.DeliveryID})
	r.hears("bob", "bob's")
	r.neighbourAnswers()
}

func TestEverNewRefusalsDoNotFloodTheAuditLog(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	r.puppet("p", config.Entry{Permissions: &abi.Permissions{Direct: []string{"witness"}}, Limits: abi.Limits{WritesPerSecond: new(0)}})
	r.replies("p", times(1500, send("victim-$n", "x")))
	assert.Equal(t, int64(1000), r.recorded("p", audit.Refusal, "others, after 500").Count)
	assert.Len(t, r.entries("p"), 501)
	assert.Equal(t, 501, r.log.Count("an operation was refused"))
	r.neighbourAnswers()
}

func TestFullAuditRecordsEveryOperationButNoContent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Start()
	for _, audit := range []string{"standard", "full"} {
		r.puppet(audit, config.Entry{Audit: audit})
		r.tell(audit, Script{
			Name:    "a",
			Calls:   []Op{{Op: "state_get", Input: object{"key": "k"}}},
			Outcome: Outcome{Effects: []Op{send("ann", "private")}},
		})
		r.calls("a#1", "replies")
		r.hears("ann", "private")
	}
	assert.NotEmpty(t, r.recorded("full", audit.Operation, "send_direct ann: ok").DeliveryID)
	r.recorded("full", audit.Operation, "state_get k: ok")
	assert.NotContains(t, fmt.Sprint(r.entries("full")), "private")
	assert.Empty(t, r.entries("standard"))
}
