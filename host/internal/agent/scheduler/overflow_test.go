package scheduler_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

// fullPlugin is a plugin that is not running. Its queue has the size 1 and holds 2, which fills an overflow of 1.
func (r *rig) fullPlugin(id string) {
	r.load(id, testguest.Wasm(r, "counter"), config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 2}})
	require.NoError(r, r.Plugins.Unload(r.Context(), id))
	r.say(id, "first")
	r.say(id, "second")
	r.load(id, testguest.Wasm(r, "counter"), config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	require.NoError(r, r.Plugins.Unload(r.Context(), id))
}

func TestRepliesPastTheOverflowBecomeDeadLettersAndHoldNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Overflow: 1})
	r.do("stuck", "register", object{"maxPendingMessages": 1})
	r.fullPlugin("full")
	r.puppet("p")
	for i := range 4 {
		r.tell("p", does("a", send("stuck", fmt.Sprint("news ", i)), send("ann", "the rest")))
	}
	r.tell("p", does("b", send("full", "reply", object{"replyTo": "$message"}), send("ann", "the end")))
	r.Start()
	r.hears("ann", "the rest", "the rest", "the rest", "the rest", "the end")
	var letters []string
	for _, letter := range r.deadLetters() {
		letters = append(letters, fmt.Sprint(letter.AgentID, " ", letter.Reason, " ", letter.Delivery.Content))
	}
	require.Equal(t, []string{"stuck queue_full news 2", "stuck queue_full news 3", "full queue_full reply"}, letters)

	retry := func() error {
		_, err := r.retry(r.deadLetters()[0].DeliveryID)
		return err
	}
	require.ErrorIs(t, retry(), abi.ErrQueueFullRejectIncoming)
	r.hears("stuck", "news 0", "news 1")
	require.NoError(t, retry())
	r.hears("stuck", "news 2")
}

func TestPluginThatOutrunsAnotherIsHeldWithoutAnotherCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Overflow: 1})
	r.fullPlugin("full")
	r.puppet("p")
	r.tell("p", does("a", send("full", "third"), set("last", "a")))
	r.tell("p", does("b", send("full", "fourth"), set("last", "b")))
	r.Start()
	r.calls("a#1 b#1")
	r.awaitState("p", "paused")
	r.recorded("p", audit.Limit, "an outcome waits: the queue of plugin full is full")
	assert.Empty(t, r.state())

	r.tell("p", Script{Name: "the next call"})
	r.load("full", testguest.Wasm(t, "counter"), config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	assert.Regexp(t, "^on_messages the next call#1", r.report().Call, "the counter's replies may be in the same batch")
	r.settled("full")
	assert.Equal(t, `count|4 last|"b"`, r.state())
	assert.Empty(t, r.deadLetters())
}

func TestPluginsQueueThatStandsStillGetsDeadLettersAndTheRestCommits(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Overflow: 1, Stall: 300 * time.Millisecond})
	r.fullPlugin("full")
	r.puppet("p")
	for range 3 {
		r.tell("p", does("a", send("full", "more"), send("ann", "the rest")))
	}
	r.Start()
	r.hears("ann", "the rest", "the rest", "the rest")
	assert.Len(t, r.deadLetters(), 3)
}

func TestTwoPluginsWithFullQueuesWriteToEachOther(t *testing.T) {
	t.Parallel()
	const each = 20
	r := newRig(t, scheduler.Timing{Overflow: 1, Stall: 300 * time.Millisecond})
	for _, id := range []string{"left", "right"} {
		r.puppet(id, config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: each}})
	}
	for i := range each {
		r.tell("left", does("q", send("right", fmt.Sprint("news l", i)), send("right", fmt.Sprint("news L", i))))
		r.tell("right", does("q", send("left", fmt.Sprint("news r", i)), send("left", fmt.Sprint("news R", i))))
	}
	r.Start()
	for r.pending("left") != "0" || r.pending("right") != "0" {
		r.settled("left")
		r.settled("right")
	}
	assert.Equal(t, fmt.Sprint(4*each, "|", 4*each),
		r.sql.Value(`SELECT count(*), count(DISTINCT content) FROM messages WHERE content LIKE 'news%'`))
	letters := r.deadLetters()
	assert.NotEmpty(t, letters, "only a dead letter can break the deadlock")
	assert.Equal(t, fmt.Sprint(4*each-len(letters)),
		r.sql.Value(`SELECT count(*) FROM messages WHERE content LIKE 'news%' AND state = 'acknowledged'`),
		"a message is handled or is a dead letter")
}

func TestShutdownTurnsNoHeldSendIntoADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Overflow: 1, Stall: time.Second})
	r.options.Grace = never
	r.restart()
	r.fullPlugin("full")
	r.puppet("p")
	r.tell("p", Script{Name: "a", Gate: true, Outcome: Outcome{Effects: []Op{send("full", "third")}}})
	r.Start()
	r.calls("a#1")
	var draining sync.WaitGroup
	draining.Go(r.Drain)
	r.log.Await(t, "waiting for a call to finish")
	r.openGate("p")
	r.Drain() // a second caller waits too
	assert.Equal(t, 1, r.log.Count("a call was abandoned"))
	draining.Wait()
	assert.Empty(t, r.deadLetters())

	r.options.Grace = time.Millisecond
	r.restart()
	r.load("full", testguest.Wasm(t, "counter"), config.Entry{})
	r.puppet("p")
	r.Start()
	r.calls("a#1")
	r.openGate("p")
	testenv.Until(t, "the send has arrived", func() bool { return r.state() == "count|3" })
}
