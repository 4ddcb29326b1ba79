package macptest_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func answerByContent(question macp.AskInput) (string, error) {
	switch question.Content {
	case "fail":
		return "", errors.New("broken")
	case "late":
		return "", macp.ErrNoAnswer
	}
	return strings.ToUpper(question.Content), nil
}

func TestQuestionsAreAnsweredAtOnce(t *testing.T) {
	contents := []string{"yes", "fail", "late"}
	macp.OnMessage(func(c *macp.Context, _ macp.Message) error {
		results := make([]string, len(contents))
		var group sync.WaitGroup
		for i, content := range contents {
			group.Go(func() {
				answer, err := c.Ask("boss", content, time.Hour)
				results[i] = answer.Content
				refusal, failed := errors.AsType[*macp.Error](err)
				if failed && errors.Is(err, macp.ErrNoAnswer) {
					results[i] = refusal.Metadata["reason"]
				}
			})
		}
		group.Wait()
		return c.Reply(strings.Join(results, " "))
	})
	sent := macptest.New(t, macptest.Options{Answer: answerByContent}).Deliver(macp.Message{}).Sent
	require.Len(t, sent, 4)
	assert.Equal(t, []string{"boss", "question"}, []string{sent[0].AgentID, sent[0].Type})
	assert.Equal(t, "YES failed timeout", sent[3].Content)
}

func TestAReplyGoesToTheSendersLatestAnswer(t *testing.T) {
	macp.OnMessage(func(c *macp.Context, _ macp.Message) error {
		answer, err := c.Ask(c.Caller(), "sure?", 0)
		return errors.Join(err, c.Reply(answer.MessageID))
	})
	sent := macptest.New(t, macptest.Options{Answer: answerByContent}).Deliver(macp.Message{MessageID: "first"}).Sent
	require.Len(t, sent, 2)
	assert.Equal(t, []string{"first", sent[1].Content}, []string{sent[0].ReplyTo, sent[1].ReplyTo})
}

func TestATimerThatRetriesKeepsItsDataAndKeys(t *testing.T) {
	var seen []string
	macp.OnMessage(func(c *macp.Context, _ macp.Message) error { return c.Schedule("t", time.Second, "data") })
	macp.OnTimer(func(c *macp.Context, timer macp.Timer) error {
		seen = append(seen, string(timer.Data))
		for _, name := range []string{"a", "a", "", ""} {
			key, err := c.IdempotencyKey(name)
			require.NoError(t, err)
			seen = append(seen, key)
		}
		return macp.RetryAfter(time.Minute)
	})
	t.Cleanup(func() { macp.OnTimer(nil) })
	host := macptest.New(t, macptest.Options{})
	host.Deliver(macp.Message{})
	assert.Equal(t, new(time.Minute), host.Fire("t").RetryAfter)
	after, _ := host.Timer("t")
	assert.Equal(t, time.Minute, after)
	host.Fire("t")
	assert.Equal(t, seen[:5], seen[5:])
	assert.Equal(t, seen[1], seen[2])
	assert.NotEqual(t, seen[3], seen[4])

	host.Deliver(macp.Message{})
	host.Fire("t")
	assert.NotEqual(t, seen[1], seen[11], "another firing has other keys")
}
