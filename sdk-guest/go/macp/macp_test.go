package macp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/link"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

var joinIsRefused = macptest.Options{Stubs: map[string]func(json.RawMessage) (any, error){
	"join_channel": func(json.RawMessage) (any, error) { return nil, macp.ErrForbidden },
}}

func handle(t *testing.T, fn func(*macp.Context, macp.Message) error, options ...macptest.Options) *macptest.Host {
	macp.OnMessage(fn)
	t.Cleanup(func() { macp.OnMessage(nil) })
	return macptest.New(t, append(options, macptest.Options{})[0])
}

// batch returns the outcomes for messages with these contents.
func batch(t *testing.T, contents ...string) (outcomes []json.RawMessage) {
	var deliveries []macp.Message
	for i, content := range contents {
		deliveries = append(deliveries, macp.Message{
			DeliveryID: fmt.Sprint("d", i),
			MessageID:  "m",
			From:       macp.Sender{AgentID: "ann"},
			Content:    content,
		})
	}
	input, _ := json.Marshal(map[string]any{"deliveries": deliveries})
	output, err := link.Export("on_messages", input)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &struct{ Outcomes *[]json.RawMessage }{&outcomes}))
	return outcomes
}

func TestBatchSeesEarlierWritesButNotFailedOnes(t *testing.T) {
	handle(t, func(c *macp.Context, m macp.Message) error {
		var n int
		_, err := c.Get("n", &n)
		return errors.Join(err, c.Set("n", n+1), c.Reply(fmt.Sprint(n+1)), map[string]error{
			"fail": errors.New("no"), "never": macp.Permanent(errors.New("never")), "later": macp.RetryAfter(time.Second),
		}[m.Content])
	})
	done := func(id string, n int) string {
		return fmt.Sprintf(`{"deliveryId":%q,"effects":[{"op":"state_set","input":{"key":"n","value":%d}},
			{"op":"send_direct","input":{"destinationAgentId":"ann","content":"%[2]d","replyTo":"m"}}]}`, id, n)
	}
	outcomes := batch(t, "ok", "fail", "never", "later", "ok")
	for i, want := range []string{
		done("d0", 1), `{"deliveryId":"d1","error":"no"}`, `{"deliveryId":"d2","error":"never","permanent":true}`,
		`{"deliveryId":"d3","retryAfterMs":1000}`, done("d4", 2),
	} {
		assert.JSONEq(t, want, string(outcomes[i]))
	}
}

func TestOptionalWriteEndsTheBatch(t *testing.T) {
	handle(t, func(c *macp.Context, m macp.Message) error {
		c.Try(map[string]macp.Effect{
			"set":    macp.StateSetInput{Key: "k", Value: []byte("1")},
			"delete": &macp.StateDeleteInput{Key: "k"},
			"other":  macp.JoinChannelInput{ChannelID: "ops"},
		}[m.Content])
		return nil
	})
	assert.Len(t, batch(t, "other", "set", "other"), 2)
	assert.Len(t, batch(t, "delete", "other"), 1)
}

func TestWriteKeepsItsValueWhenTheBufferIsReused(t *testing.T) {
	var read int
	host := handle(t, func(c *macp.Context, _ macp.Message) error {
		buffer := []byte("1")
		c.Do(macp.StateSetInput{Key: "k", Value: buffer})
		buffer[0] = '2'
		_, err := c.Get("k", &read)
		return err
	})
	require.NoError(t, host.Deliver(macp.Message{}).Err)
	assert.Equal(t, 1, read)
}

func TestRefusedEffectLeavesItsTimerSetAndItsEventsNew(t *testing.T) {
	join := macp.JoinChannelInput{ChannelID: "ops"}
	var events int
	macp.OnTimer(func(c *macp.Context, _ macp.Timer) error {
		c.Do(join)
		return nil
	})
	macp.OnRun(func(c *macp.Context, run *macp.Run) error {
		events = len(run.Events)
		c.Do(join)
		return nil
	})
	t.Cleanup(func() {
		macp.OnTimer(nil)
		macp.OnRun(nil)
	})
	host := handle(t, func(c *macp.Context, _ macp.Message) error { return c.Schedule("ring", time.Second, nil) }, joinIsRefused)

	host.Deliver(macp.Message{})
	require.ErrorIs(t, host.Fire("ring").Err, macp.ErrForbidden)
	_, set := host.Timer("ring")
	assert.True(t, set)

	run := host.Seat(nil, "ann")
	run.Say("ann", "Signal", struct{}{})
	run.Say("ann", "Signal", struct{}{})
	assert.Equal(t, 2, events)
}

func TestBatchIsCutShortBeforeItsOutputIsTooLarge(t *testing.T) {
	handle(t, func(c *macp.Context, _ macp.Message) error { return c.Reply(strings.Repeat("x", 1<<20)) })
	assert.Len(t, batch(t, make([]string, 9)...), 4)
}

func TestListMergesWhatIsNotYetCommitted(t *testing.T) {
	var pages []string
	host := handle(t, func(c *macp.Context, m macp.Message) error {
		if m.Content == "fill" {
			return errors.Join(c.Set("k/a", 1), c.Set("k/b", 1), c.Set("k/d", 1), c.Set("k/f", 1), c.Set("other", 1))
		}
		c.Delete("k/a")
		c.Delete("k/b")
		c.Do(&macp.StateSetInput{Key: "k/c", Value: []byte("2")})
		require.NoError(t, errors.Join(c.Set("k/d", 2), c.Set("k/z", 2), c.Set("x", 2)))
		for _, after := range []string{"", "k/d", "k/z"} {
			entries, err := c.List("k/", after, 2)
			require.NoError(t, err)
			pages = append(pages, fmt.Sprintf("%s", entries))
		}
		found, err := c.Get("k/a", new(int))
		assert.False(t, found)
		return err
	})
	host.Deliver(macp.Message{Content: "fill"})
	require.NoError(t, host.Deliver(macp.Message{}).Err)
	assert.Equal(t, []string{"[{k/c 2} {k/d 2}]", "[{k/f 1} {k/z 2}]", "[]"}, pages)
}

func TestSendsCarryTheirOptionsAndIDs(t *testing.T) {
	var id string
	host := handle(t, func(c *macp.Context, _ macp.Message) error {
		id = c.Send("bob", "x", macp.WithPriority(macp.Info), macp.WithType("job"), macp.WithTags("a"), macp.WithTTL(time.Minute),
			macp.AsJSON(), macp.InReplyTo("m"), macp.NotifyOnFailure())
		c.Broadcast("ops", "y")
		return c.Reply("not to the host")
	})
	sent := host.Deliver(macp.Message{From: macp.Sender{AgentID: macp.HostAgentID}}).Sent
	require.Len(t, sent, 2)
	assert.Equal(t, macptest.Sent{AgentID: "bob", Draft: macp.Draft{
		Content: "x", MessageID: id, Priority: new(macp.Info), Type: "job", RelevanceTags: []string{"a"}, TTLSeconds: 60,
		ContentType: "application/json", ReplyTo: "m", NotifyOnFailure: true,
	}}, sent[0])
	assert.Equal(t, "ops", sent[1].ChannelID)
	assert.NotEqual(t, id, sent[1].MessageID)
	assert.Equal(t, "VERSION_7 RFC4122", fmt.Sprint(uuid.MustParse(id).Version(), " ", uuid.MustParse(id).Variant()))
}

func TestRefusals(t *testing.T) {
	host := handle(t, func(c *macp.Context, m macp.Message) error {
		_, err := macp.JoinChannel(macp.JoinChannelInput{ChannelID: "ops"})
		assert.ErrorIs(t, err, macp.ErrForbidden)
		require.NoError(t, c.Set(m.Content, true))
		map[string]func(macp.Effect){"do": c.Do, "try": c.Try}[m.Content](macp.JoinChannelInput{ChannelID: "ops"})
		return nil
	}, joinIsRefused)
	require.Error(t, host.Deliver(macp.Message{Content: "do"}).Err)
	require.NoError(t, host.Deliver(macp.Message{Content: "try"}).Err)
	assert.Equal(t, []bool{false, true}, []bool{host.State("do", new(bool)), host.State("try", new(bool))})
}

func TestStartAndTimers(t *testing.T) {
	config := struct{ Kept, Set string }{"default", "default"}
	macp.OnStart(func() error { return macp.Config(&config) })
	macp.OnTimer(func(c *macp.Context, timer macp.Timer) error {
		assert.JSONEq(t, `{"n":1}`, string(timer.Data))
		require.Error(t, c.Reply("to whom?"))
		c.Send("ann", "discarded")
		return macp.RetryAfter(time.Minute)
	})
	t.Cleanup(func() {
		macp.OnStart(nil)
		macp.OnTimer(nil)
	})
	host := handle(t, func(c *macp.Context, _ macp.Message) error {
		return c.Schedule("t", time.Second, map[string]int{"n": 1})
	}, macptest.Options{AgentID: "p", Config: map[string]string{"set": "operator"}, Env: map[string]string{"A": "b"}})
	assert.Equal(t, []string{"p", "b", "default", "operator"}, []string{macp.AgentID(), macp.Env("A"), config.Kept, config.Set})

	host.Deliver(macp.Message{})
	for range 2 {
		assert.NoError(t, host.Fire("t").Err)
		after, _ := host.Timer("t")
		assert.Equal(t, time.Minute, after)
	}
}
