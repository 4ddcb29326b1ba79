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
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
)

func TestRefusedEffectUndoesItsOutcomeAndDiscardsLaterOnes(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]Op{
		"MACP_ERR_DESTINATION_UNKNOWN": send("nobody", "x"),
		"content must not be empty":    send("ann", ""),
		"cannot be an effect":          {Op: "poll"},
		"there is no operation":        {Op: "launch"},
		"permissions.maxPriority":      send("ann", "x", object{"priority": 3}),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.puppet("p", limits(abi.Limits{MaxAttempts: 1}))
			r.tell("p", does("a", set("a", 1), send("ann", "a")))
			r.tell("p", does("b", set("b", 1), send("ann", "b"), refused), notify)
			r.tell("p", answers("c"))
			r.Start()
			r.calls("a#1 b#1 c#1", "c#1")
			r.hears("ann", "a")
			assert.Contains(t, r.failure().Error, name)
			r.hears("ann", "c")
			assert.Equal(t, "a|1", r.state())
			assert.Equal(t, "0", r.pending("ann"))
		})
	}
}

func TestRefusedOptionalEffectIsSkipped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	unknown, invalid := send("nobody", "x"), Op{Op: "launch", Optional: true}
	unknown.Optional = true
	r.tell("p", does("a", set("before", 1), unknown, invalid, send("ann", "after")))
	r.hears("ann", "after")
	assert.Equal(t, "before|1", r.state())
}

func TestDirectCallIsNotUndone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{MaxAttempts: 2}))
	r.Start()
	r.tell("p", Script{Calls: []Op{send("ann", "direct")}, Outcome: Outcome{Error: "no", Effects: []Op{send("ann", "effect")}}}, notify)
	r.hears("ann", "direct", "direct")
	assert.Equal(t, "no", r.failure().Error)
}

func TestFailedOutcomeWithoutEffectsLetsLaterOnesCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: never, MaxRetry: never})
	r.puppet("p")
	r.tell("p", fails("a", "no"))
	r.tell("p", answers("b"))
	r.Start()
	r.hears("ann", "b")
	r.tell("p", Script{Name: "c"})
	r.calls("a#1 b#1", "c#1")
}

func TestDeliveryWithNoOutcomeIsOfferedAgainAtNoPenalty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.tell("p", then(Script{Name: "a", Do: "omit"}, answers("a")))
	r.tell("p", answers("b"))
	r.Start()
	r.calls("a#1 b#1", "a#1")
	r.hears("ann", "b", "a")
}

func TestOutcomeForAnotherDeliveryDoesNotCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("bob", "register", nil)
	bobs := r.say("bob", "not the plugin's").DeliveryIDs[0]
	r.puppet("p", limits(abi.Limits{Batch: 2}))
	r.tell("p", Script{Name: "a", Before: []Outcome{{DeliveryID: bobs}}})
	stolen := Outcome{DeliveryID: bobs, Effects: []Op{set("stolen", 1)}}
	r.tell("p", then(Script{Name: "b", Before: []Outcome{stolen}, Outcome: Outcome{Effects: []Op{set("later", 1)}}}, Script{}))
	twice := Outcome{DeliveryID: "$delivery", Effects: []Op{set("first", 1)}}
	r.tell("p", Script{Name: "c", Before: []Outcome{twice}, Outcome: Outcome{Effects: []Op{set("second", 1)}}})
	r.Start()
	r.calls("a#1 b#1", "b#1 c#1")
	r.settled("p")
	assert.Equal(t, "first|1", r.state())
	assert.Equal(t, "1", r.pending("bob"))
}

func TestOutcomeForADeliveryNoLongerPendingDoesNotCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	gone := r.tell("p", Script{Name: "a", Gate: true, Outcome: Outcome{Effects: []Op{set("a", 1)}}}).DeliveryIDs[0]
	r.tell("p", answers("b"))
	r.Start()
	r.calls("a#1 b#1")
	r.sql.Run(`UPDATE messages SET state = 'acknowledged' WHERE delivery_id = ?`, gone)
	r.openGate("p")
	r.calls("b#1")
	r.hears("ann", "b")
	assert.Empty(t, r.state())
}

func TestAckEffect(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{Batch: 1, MaxAttempts: 1}))
	dead := r.tell("p", fails("dead", "no")).DeliveryIDs[0]
	later := r.say("p", "later", object{"priority": 0}).DeliveryIDs[0]
	ack := func(id string) Op { return Op{Op: "ack", Input: object{"deliveryId": id}} }
	r.tell("p", does("a", ack("$delivery"), ack(dead), ack(later), send("ann", "committed")))
	r.Start()
	r.hears("ann", "committed")
	assert.Equal(t, "dropped acknowledged acknowledged",
		r.sql.Value(`SELECT state FROM messages WHERE destination_agent_id = 'p' ORDER BY rowid`))
}

func TestReplyToAnAgentThatHasLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	asked := r.do("bob", "send_direct", message("counter", "from bob")).(abi.SendResult)
	r.do("bob", "deregister", nil)
	r.say("counter", "from ann")
	r.Start()
	r.hears("ann", "2 from ann")

	letters := r.deadLetters()
	require.Len(t, letters, 1)
	assert.Equal(t, "bob recipient_left", letters[0].AgentID+" "+letters[0].Reason)
	_, err := r.retry(letters[0].DeliveryID)
	require.ErrorIs(t, err, abi.ErrDestinationUnknown)
	r.do("bob", "register", nil)
	_, err = r.retry(letters[0].DeliveryID)
	require.NoError(t, err)
	reply := r.next("bob")
	assert.Equal(t, "1 from bob|"+asked.MessageID, reply.Content+"|"+reply.ReplyTo)
}

func TestRateLimitHoldsAnOutcomeAndRefusesADirectCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{WritesPerSecond: new(50)}))
	r.Start()
	var flood []Op
	for i := range 60 {
		flood = append(flood, set("n", i))
	}
	r.tell("p", does("more than a second's worth", append(flood, send("ann", "committed"))...))
	called := r.calls("more than a second's worth#1")[0]
	committed, err := time.Parse(time.RFC3339, r.next("ann").Timestamp)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, committed.UnixMilli()-called.UnixMs, int64(200), "11 writes had to wait their turn")
	assert.Equal(t, "n|59", r.state())

	r.puppet("q", limits(abi.Limits{WritesPerSecond: new(1)}))
	r.tell("q", Script{Calls: append(flood, set("reached", true))})
	r.settled("q")
	assert.NotContains(t, r.state(), "reached")
}

func TestLockedFileHoldsAnOutcome(t *testing.T) {
	t.Parallel()
	teststore.OnlyFile(t, "one lock for all writers")
	r := newRig(t)
	r.options.Store.BusyTimeout = 10 * time.Millisecond
	r.restart()
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.Start()
	r.say("counter", "2s")
	r.log.Await(t, "sleeping for 2s")
	r.sql.Run(`BEGIN IMMEDIATE`)
	r.log.Await(t, "holding the outcome")
	r.sql.Run(`COMMIT`)
	r.hears("ann", "1 2s")
	assert.Equal(t, 1, r.log.Count("sleeping for 2s"), "the guest is not called again")
}

func TestPluginAsksTwoOthersAndAnswersLater(t *testing.T) {
	t.Parallel()
	panel := func(deadlineMs int, experts string) config.Entry {
		return config.Entry{
			Config:      fmt.Appendf(nil, `{"experts":%s,"deadlineMs":%d}`, experts, deadlineMs),
			Permissions: &abi.Permissions{Direct: []string{"counter-?", "silent"}}, // not its asker
		}
	}
	r := newRig(t)
	wasm := testguest.Build(t, "examples/embed/panel")
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{Replicas: 2})
	r.load("patient", wasm, panel(3_600_000, `["counter-1","counter-2"]`))
	r.load("hasty", wasm, panel(1000, `["silent","counter-1"]`))
	r.do("silent", "register", nil)
	r.Start()

	asked := r.say("patient", "all")
	answer := r.next("ann")
	assert.Equal(t, "counter-1: 1 all\ncounter-2: 1 all|"+asked.MessageID, answer.Content+"|"+answer.ReplyTo)
	assert.Empty(t, r.sql.Rows(`SELECT * FROM macp_host_timers`))

	r.say("hasty", "some")
	r.hears("ann", "silent: (no answer in time)\ncounter-1: 2 some")
	assert.Empty(t, r.sql.Rows(`SELECT * FROM macp_host_state WHERE agent_id IN ('patient', 'hasty')`))
}
