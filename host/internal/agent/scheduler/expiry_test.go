package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
)

// downFor restarts the host as if that long had passed since all pending messages were sent.
func (r *rig) downFor(outage time.Duration) {
	require.NoError(r, r.Close())
	r.sql.Run(`UPDATE messages SET timestamp = ? WHERE state IN ('queued', 'surfaced')`, store.FormatTime(time.Now().Add(-outage)))
	r.restart()
}

func (r *rig) sweepOften() {
	r.options.Sweep = 10 * time.Millisecond
	r.restart()
}

func (r *rig) awaitDeadLetters(n int) []admin.DeadLetter {
	r.Helper()
	testenv.Until(r, "there are dead letters", func() bool { return len(r.deadLetters()) >= n })
	return r.deadLetters()
}

func TestDeliveryDoesNotExpireInACallThatAReloadWaitsFor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sweepOften()
	r.load("unloaded", testguest.Wasm(t, "counter"), config.Entry{})
	require.NoError(t, r.Plugins.Unload(t.Context(), "unloaded"))
	r.extenders(tagged("old"), "p")
	r.say("p", "gate", object{"ttlSeconds": 2})
	r.log.Await(t, "at the gate")
	reloaded := make(chan error)
	go func() {
		_, err := r.Plugins.Reload(t.Context(), r.extender("p", tagged("new")))
		reloaded <- err
	}()
	r.awaitState("p", lifecycle.Stopping)
	// Once this has expired, a sweep has passed over the delivery in the call too.
	r.say("unloaded", "x", object{"ttlSeconds": 3})
	assert.Equal(t, "unloaded", r.awaitDeadLetters(1)[0].AgentID)

	r.openGate("p")
	require.NoError(t, <-reloaded)
	require.Len(t, r.deadLetters(), 1)
	r.hears("ann", "1 gate old")
}

func TestMessageWithNoChosenTTLOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.do("bob", "register", nil)
	for _, to := range []string{"counter", "bob"} {
		r.say(to, "an hour, by choice", object{"ttlSeconds": 3600})
		r.say(to, "no choice")
	}
	r.downFor(30 * time.Hour)
	agents, err := r.Reports.Agents(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "counter 1", fmt.Sprint(agents[2].AgentID, " ", agents[2].Pending))

	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.Start()
	letters := r.awaitDeadLetters(1)
	r.settled("counter")
	require.Len(t, r.deadLetters(), 1)
	assert.Equal(t, "expired: an hour, by choice", letters[0].Reason+": "+letters[0].Delivery.Content)
	reply := r.next("ann")
	assert.Equal(t, "1 no choice", reply.Content)
	assert.Greater(t, reply.TTLSeconds, int64(30*3600), "the reply lives as long as its question did")
	r.hears("bob", "no choice")
	assert.Equal(t, "0", r.pending("bob"))
}

func TestMessageWithNoChosenTTLWaitsForAPluginThatDoesNotRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.Sweep = 10 * time.Millisecond
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.say("counter", "waits")
	for i, outage := range []time.Duration{2 * time.Hour, 200 * time.Hour} {
		r.say("counter", "expires", object{"ttlSeconds": 60})
		r.downFor(outage)
		r.Start()
		require.Len(t, r.awaitDeadLetters(i+1), i+1)
	}
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.hears("ann", "1 waits")
}

func TestSenderHearsOfExpiryAtAnAgentThatNeverPolls(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sweepOften()
	r.Start()
	r.do("bob", "register", nil)
	sent := r.say("bob", "x", object{"ttlSeconds": 1, "notifyOnFailure": true})
	failure := r.failure()
	assert.Equal(t, "bob expired "+sent.DeliveryIDs[0], failure.AgentID+" "+failure.Reason+" "+failure.DeliveryID)
	assert.Len(t, r.deadLetters(), 1)
}

func TestReplyLivesAsLongAsTheMessageThatItAnswers(t *testing.T) {
	t.Parallel()
	const week = 7 * 24 * 3600
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.do("bob", "register", nil)
	r.Start()
	for ttl, want := range map[int]int64{week: week, 60: 3600} {
		r.say("counter", "x", object{"ttlSeconds": ttl})
		assert.Equal(t, want, r.next("ann").TTLSeconds)
		r.say("counter", "refuse", object{"ttlSeconds": ttl, "notifyOnFailure": true})
		assert.Equal(t, want, r.next("ann").TTLSeconds, "a notice of failure")

		asked := r.say("bob", "x", object{"ttlSeconds": ttl})
		r.next("bob")
		r.do("bob", "send_direct", message("ann", "really?", object{"replyTo": asked.MessageID, "type": "question"}))
		question := r.next("ann")
		r.say("bob", "yes", object{"replyTo": question.MessageID})
		assert.Equal(t, []int64{want, want}, []int64{question.TTLSeconds, r.next("bob").TTLSeconds})
		r.do("bob", "send_direct", message("ann", "a quote", object{"replyTo": asked.MessageID, "ttlSeconds": 30}))
		assert.Equal(t, int64(30), r.next("ann").TTLSeconds, "a TTL that was chosen stands")
	}
}

func TestNotNowCountsAsAWriteAndIsNeverAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: time.Second})
	r.puppet("p", limits(abi.Limits{WritesPerSecond: new(0)}))
	r.Start()
	r.tell("p", then(Script{Name: "a", Outcome: Outcome{RetryAfterMs: 1}}, Script{}))
	calls := r.calls("a#1", "a#1")
	assert.GreaterOrEqual(t, calls[1].UnixMs-calls[0].UnixMs, int64(99))

	// The counter makes no direct writes, so only its outcomes can meet the limit.
	r.load("counter", testguest.Wasm(t, "counter"), limits(abi.Limits{WritesPerSecond: new(2)}))
	r.say("counter", "not now")
	r.recorded("counter", audit.Limit, "an outcome waits: more than 2 writes a second")
}

func TestReplyThatExpiresInTheOverflowIsADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("slow", "register", object{"maxPendingMessages": 1})
	r.puppet("p")
	r.Start()
	r.tell("p", does("a", send("slow", "in the queue"), send("slow", "in the overflow", object{"ttlSeconds": 60})))
	r.settled("p")
	r.downFor(time.Minute + 2*time.Second)
	r.hears("slow", "in the queue")
	letters := r.deadLetters()
	require.Len(t, letters, 1)
	assert.Equal(t, "expired: in the overflow", letters[0].Reason+": "+letters[0].Delivery.Content)
}

func TestPruningWithNoHostLeavesMessagesWithNoChosenTTL(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("bob", "register", nil)
	r.say("bob", "waits")
	r.downFor(2 * time.Hour)
	_, err := r.Maintenance.Prune(t.Context(), time.Millisecond)
	require.NoError(t, err)
	r.Start()
	r.hears("bob", "waits")
}

func TestRetentionRemovesTheDeadLettersOfAnAgentThatFellBehindAndNoOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("idle", "register", object{"maxPendingMessages": 1})
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	r.say("counter", "evicted")
	r.do("gone", "send_direct", message("counter", "never hears the answer"))
	r.do("gone", "deregister", nil)
	r.say("idle", "evicted")
	r.say("idle", "stays")
	r.Start()
	r.awaitDeadLetters(3)
	r.say("ann", "the newest delivery is never removed")
	_, err := r.Maintenance.Prune(t.Context(), -time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "counter|evicted gone|recipient_left", r.sql.Value(`SELECT agent_id, reason FROM macp_host_dead_letters ORDER BY 1`))
}
