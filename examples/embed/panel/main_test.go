package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func TestAnswersAtTheDeadline(t *testing.T) {
	host := macptest.New(t, macptest.Options{Config: map[string]any{"experts": []string{"a", "b"}, "deadlineMs": 5000}})
	asked := host.Deliver(macp.Message{MessageID: "q1", Content: "Ship it?"}).Sent
	require.Len(t, asked, 2)
	after, _ := host.Timer("q1")
	assert.Equal(t, 5*time.Second, after)

	assert.Empty(t, host.Deliver(macp.Message{From: macp.Sender{AgentID: "b"}, ReplyTo: asked[1].MessageID, Content: "yes"}).Sent)
	answer := host.Fire("q1").Sent
	require.Len(t, answer, 1)
	assert.Equal(t, []string{"tester", "q1", "a: (no answer in time)\nb: yes"},
		[]string{answer[0].AgentID, answer[0].ReplyTo, answer[0].Content})
	assert.False(t, host.State("question/q1", new(question)))
	assert.Empty(t, host.Deliver(macp.Message{From: macp.Sender{AgentID: "a"}, ReplyTo: asked[0].MessageID, Content: "late"}).Sent)
}
