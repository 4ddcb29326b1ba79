package scheduler_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
)

func TestOrderIsPriorityThenSequenceInBatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{Batch: 3}))
	for i, priority := range []int{0, 1, 3, 1, 2} {
		r.tell("p", Script{Name: "abcde"[i : i+1]}, object{"priority": priority})
	}
	r.Start()
	r.calls("c#1 e#1 b#1", "d#1 a#1")
	r.settled("p")
	assert.Equal(t, "processed|5 queued|5 received|5", r.sql.Value(`
		SELECT ack_level, count(*) FROM ack_states JOIN messages USING (delivery_id)
		WHERE destination_agent_id = 'p' GROUP BY 1 ORDER BY 1`))
}

func TestBatchKeepsToTheInputLimitButNotTheByteBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	// Each is 3 MiB as JSON.
	for _, name := range []string{"a", "b", "c"} {
		r.say("p", strings.Repeat(name, 20)+strings.Repeat("\x01", 1<<19))
	}
	r.Start()
	r.calls(strings.Repeat("a", 20)+"#1 "+strings.Repeat("b", 20)+"#1", strings.Repeat("c", 20)+"#1")
}

func TestDeliveryPastTheInputLimitIsADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.say("p", "huge", notify)
	r.tell("p", answers("after it"))
	r.sql.Run(`UPDATE messages SET content = ? WHERE content = 'huge'`, strings.Repeat("0", 10_000_000))
	r.Start()
	assert.Contains(t, r.failure().Error, "larger than")
	r.hears("ann", "after it")
}

func TestOneCallAtATime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	r.tell("p", Script{Name: "slow", Gate: true})
	r.calls("slow#1")
	r.tell("p", Script{Name: "a"})
	r.tell("p", Script{Name: "b"})
	r.openGate("p")
	r.calls("a#1 b#1")
}

func TestPollAndAckInsideACall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{Batch: 1}))
	poll := Op{Op: "poll", Input: object{"maxMessages": 1}}
	r.tell("p", Script{Name: "a", Calls: []Op{poll, poll, poll, {Op: "ack", Input: object{"deliveryId": "$delivery"}}}})
	r.say("p", "b")
	r.say("p", "c")
	r.Start()
	replies := r.calls("a#1", "replies")[1].Replies
	var polled []string
	for _, reply := range replies[:3] {
		var result struct{ OK abi.PollResult }
		require.NoError(t, json.Unmarshal(reply, &result))
		for _, d := range result.OK.Deliveries {
			polled = append(polled, d.Content)
		}
	}
	assert.Equal(t, []string{"b", "c"}, polled, "poll skips what the call was given, by batch or by poll")
	assert.Contains(t, string(replies[3]), abi.ErrWrongState)
	r.calls("b#1", "c#1")
}

func TestBadDirectCallsAreErrorsAndNotTraps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	entry := limits(abi.Limits{})
	entry.Permissions = &abi.Permissions{Direct: []string{"witness"}}
	r.puppet("p", entry)
	r.Start()
	r.tell("p", Script{Name: "a", Calls: []Op{
		{Op: "state_get", Input: "{"},
		{Op: "state_get", Input: "bad offset"},
		send("ann", "no grant"),
		send("ann", "too urgent", object{"replyTo": "$message", "priority": "interrupt"}),
		{Op: "join_channel", Input: object{"channelId": "ops"}},
		{Op: "state_get", Input: object{"key": "none"}},
	}})
	replies := r.calls("a#1", "replies")[1].Replies
	for i, want := range []string{
		"MACP_ERR_INVALID", "not a block", `"grant":"direct"`, `"grant":"maxPriority"`, `"grant":"channels"`, `{"ok":{"value":null}}`,
	} {
		assert.Contains(t, string(replies[i]), want)
	}
	r.settled("p")
	assert.Empty(t, r.deadLetters())
}
