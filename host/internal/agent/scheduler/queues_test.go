package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
)

func TestSlowReaderDelaysOnlyItself(t *testing.T) {
	t.Parallel()
	const questions = 260
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	for range questions {
		r.do("slow", "send_direct", message("counter", "q"))
	}
	r.say("counter", "from ann")
	r.Start()
	r.hears("ann", fmt.Sprint(questions+1, " from ann"))
	for i := range questions {
		r.hears("slow", fmt.Sprint(i+1, " q"))
	}
	assert.Empty(t, r.deadLetters())
}

func TestChannelEffectKeepsAFullMembersCopyAsADeadLetterAndNeverEvicts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("full", "register", object{"maxPendingMessages": 1})
	r.do("full", "join_channel", object{"channelId": "ops"})
	r.say("full", "stays", object{"priority": 0})
	r.puppet("p", config.Entry{
		Agent:       abi.AgentSettings{Channels: []string{"ops"}},
		Permissions: &abi.Permissions{Channels: []string{"ops"}, Direct: []string{"*"}, Evict: true},
	})
	r.Start()
	shout := Op{Op: "send_channel", Input: object{"channelId": "ops", "content": "news"}}
	r.tell("p", does("all are full", shout, send("ann", "committed")))
	r.hears("ann", "committed")
	r.do("ann", "join_channel", object{"channelId": "ops"})
	r.tell("p", does("one is full", shout))
	r.hears("ann", "news")
	r.hears("full", "stays")
	letters := r.deadLetters()
	require.Len(t, letters, 2)
	_, err := r.retry(letters[0].DeliveryID)
	require.NoError(t, err)
	assert.Equal(t, "ops", *r.next("full").ChannelID)
}

func TestEvictedMessageOfAnyAgentIsADeadLetterAndItsSenderIsTold(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("bob", "register", nil)
	var sent []abi.SendResult
	for i := range 210 {
		sent = append(sent, r.say("bob", fmt.Sprint(i), object{"notifyOnFailure": i != 0}))
	}
	letters := r.deadLetters()
	require.Len(t, letters, 10)
	assert.Equal(t, "0", letters[0].Delivery.Content)
	for _, evicted := range sent[1:10] {
		failure := r.failure()
		assert.Equal(t, "evicted "+evicted.DeliveryIDs[0], failure.Reason+" "+failure.DeliveryID)
	}
	assert.Equal(t, "0", r.pending("ann"))
}

func TestSenderWithAFullQueueStillHearsOfEachFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("ann", "register", object{"maxPendingMessages": 1})
	r.do("bob", "register", object{"maxPendingMessages": 1})
	for range 4 {
		r.say("bob", "x", notify)
	}
	assert.Equal(t, "3", r.pending("ann"))
}

func TestSkipLeavesOutAFullMemberAndEvictsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("full", "register", object{"maxPendingMessages": 1})
	for _, id := range []string{"ann", "bob", "full"} {
		r.do(id, "join_channel", object{"channelId": "ops"})
	}
	r.say("full", "stays")
	sent := r.do("ann", "send_channel", object{"channelId": "ops", "content": "news", "ifFull": "skip"}).(abi.SendResult)
	assert.Equal(t, "[bob] [full] []", fmt.Sprint(sent.RecipientAgentIDs, sent.RejectedAgentIDs, sent.DroppedDeliveryIDs))
	_, err := r.try("ann", "send_direct", message("full", "x", object{"ifFull": "skip"}))
	require.ErrorIs(t, err, abi.ErrQueueFullRejectIncoming)
	r.hears("full", "stays")
}
