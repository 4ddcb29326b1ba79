package macp_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/link"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// countTurns replies with its conversation, its count of turns before and after this one, and the length of its history.
func countTurns(c *macp.Context, m macp.Message) error {
	var before, after int
	_, getErr := c.ConversationGet("turns", &before)
	setErr := c.ConversationSet("turns", before+1)
	_, againErr := c.ConversationGet("turns", &after)
	history, err := c.History(0)
	c.AppendHistory(macp.HistoryEntry{Role: macp.RoleUser, Text: m.Content})
	if m.Content == "refused" {
		c.Do(macp.JoinChannelInput{ChannelID: "ops"})
	}
	return errors.Join(getErr, setErr, againErr, err, c.Reply(fmt.Sprint(c.Conversation(), before, after, len(history))))
}

func TestConversationsKeepTheirOwnHistoryAndState(t *testing.T) {
	macp.Concurrent()
	host := handle(t, countTurns, joinIsRefused)
	say := func(name, content string) string {
		result := host.Deliver(macp.Message{Conversation: name, Content: content})
		require.NoError(t, result.Err)
		return result.Sent[0].Content
	}
	assert.Equal(t, "&{tester   ann} 0 1 0", say("ann", "one"))
	assert.Equal(t, "&{tester   bob} 0 1 0", say("bob", "other"))
	require.Error(t, host.Deliver(macp.Message{Conversation: "ann", Content: "refused"}).Err)
	assert.Equal(t, "&{tester   ann} 1 2 1", say("ann", "two"))
	assert.Equal(t, []macp.HistoryEntry{{Role: "user", Text: "one"}, {Role: "user", Text: "two"}},
		host.History(macp.Conversation{From: "tester", Name: "ann"}))
}

func TestTimerRunsInTheConversationThatSetIt(t *testing.T) {
	host := handle(t, func(c *macp.Context, m macp.Message) error {
		return errors.Join(c.ConversationSet("order", 7), c.Schedule(m.Conversation, 0, nil))
	})
	macp.OnTimer(func(c *macp.Context, _ macp.Timer) error { return c.ConversationSet("order", nil) })
	t.Cleanup(func() { macp.OnTimer(nil) })
	host.Deliver(macp.Message{Conversation: "ann"})
	host.Deliver(macp.Message{Conversation: "bob"})
	require.NoError(t, host.Fire("ann").Err)
	assert.False(t, host.ConversationState(macp.Conversation{From: "tester", Name: "ann"}, "order", new(int)))
	assert.True(t, host.ConversationState(macp.Conversation{From: "tester", Name: "bob"}, "order", new(int)))
}

func TestConversationWriteEndsTheBatch(t *testing.T) {
	handle(t, countTurns)
	assert.Len(t, batch(t, "one", "two"), 1)
}

func TestSendInAConversationAndCancel(t *testing.T) {
	result := handle(t, func(c *macp.Context, _ macp.Message) error {
		c.Cancel(c.Send("helper", "look it up", macp.InConversation("ticket-7")))
		return nil
	}).Deliver(macp.Message{})
	assert.Equal(t, "ticket-7", result.Sent[0].Conversation)
	assert.Equal(t, []string{result.Sent[0].MessageID}, result.Cancelled)
}

func TestStartDeclaresTheOptions(t *testing.T) {
	macp.Concurrent()
	macp.ManageModels()
	output, err := link.Export("on_start", []byte("{}"))
	require.NoError(t, err)
	assert.Contains(t, string(output), `"concurrent":true,"manageModels":true`)
}
