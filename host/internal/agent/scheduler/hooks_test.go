package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/internal/testenv"
)

func tagged(tag string) config.Entry { return config.Entry{Config: []byte(`{"tag":"` + tag + `"}`)} }

func (r *rig) refusal(to, content string) error {
	_, err := r.try("ann", "send_direct", message(to, content))
	return err
}

func TestHooksRunByPriorityOnWhatTheyIntercept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for id, priority := range map[string]int{"a": 0, "b": 0, "z": 5} {
		c := r.extender(id, tagged(id))
		c.Plugin.Manifest.Hooks[0].Priority = priority
		require.NoError(t, r.Plugins.Load(t.Context(), c))
	}
	ungranted := tagged("!")
	ungranted.Permissions = &abi.Permissions{}
	r.extenders(ungranted, "ungranted")
	for _, id := range []string{"ann", "watched", "bob"} {
		r.do(id, "join_channel", object{"channelId": "watched"})
		r.do(id, "join_channel", object{"channelId": "other"})
	}

	sent := r.say("watched", "to ")
	r.hears("watched", "to zab")
	r.log.Await(t, `agent=a text="saw ann send_direct to zab `+sent.MessageID)
	r.do("watched", "send_direct", message("bob", "from "))
	r.say("bob", "private")
	r.do("ann", "send_channel", object{"channelId": "watched", "content": "channel "})
	r.do("watched", "send_channel", object{"channelId": "other", "content": "private"})
	r.hears("bob", "from zab", "private", "channel zab", "private")
	r.recorded("z", audit.Hook, "ann → watched: changed the content")

	require.EqualError(t, r.refusal("watched", "cancel"), "plugin z cancelled the message: told to by z (MACP_ERR_FORBIDDEN)")
	require.ErrorContains(t, r.refusal("watched", "blank"), "as plugin z changed it, content is required")
	r.do("watched", "send_direct", message("bob", "write"))
	assert.Regexp(t, "^true .*may not write", r.next("bob").Content)
	r.log.Await(t, "agent=z text=\"saw watched send_direct true")
	assert.NotRegexp(t, "saw .*(private|cancel)|agent=ungranted", r.log.String())

	require.NoError(t, r.Plugins.EndAgent(t.Context(), "z"))
	r.do("watched", "send_direct", message("bob", "now "))
	r.hears("bob", "now ab")
}

func TestSendThatIsAnsweredFromItsReceiptIsNotSeenAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(tagged(""), "a")
	r.do("watched", "register", object{})
	for _, content := range []string{"first", "replay"} {
		r.do("ann", "send_direct", object{"destinationAgentId": "watched", "content": content, "idempotencyKey": "key"})
	}
	r.say("watched", "last")
	r.log.Await(t, "saw ann send_direct last")
	assert.Contains(t, r.log.String(), "saw ann send_direct first")
	assert.NotContains(t, r.log.String(), "replay")
}

func TestCancelledEffectIsDroppedAloneAndAFailingHookHoldsTheOutcome(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "guard")
	r.do("watched", "register", nil)
	r.puppet("p")
	r.tell("p", does("a", send("watched", "one"), send("watched", "cancel"), set("k", 1)))
	r.tell("p", does("b", send("watched", "two"), send("watched", "flaky")))
	r.hears("watched", "one+")
	r.recorded("p", audit.Refusal, "plugin guard cancelled the message")
	r.recorded("p", audit.Limit, "an outcome waits: the hook message_sending of plugin guard failed")
	assert.Equal(t, "k|1 0 1", r.state()+" "+r.pending("watched")+" "+r.pending("p"))

	r.do("ann", "set_memory", object{"scope": "workspace", "key": "fixed", "value": "yes"})
	r.hears("watched", "two+", "flaky+")
	r.log.Await(t, "saw p send_direct flaky+")
	assert.Empty(t, r.sql.Rows(`SELECT * FROM macp_host_retries`))
}

func TestHookThatHangsRefusesAtItsDeadlineAndIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Hook: time.Second})
	r.extenders(config.Entry{}, "guard")
	r.do("watched", "register", nil)
	err := r.refusal("watched", "hang")
	require.ErrorIs(t, err, abi.ErrUnavailable)
	require.ErrorContains(t, err, "the hook message_sending of plugin guard failed: it did not answer in 1s")
	assert.Contains(t, r.log.String(), `msg="a hook failed" plugin=guard hook=message_sending`)
	r.recorded("guard", audit.Failure, "did not answer")
	assert.Equal(t, "0", r.pending("watched"))
	testenv.Until(t, "the hook works again", func() bool { return r.refusal("watched", "next") == nil })
}

func TestHookRunsWhileItsAgentIsInACall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	r.say("p", "gate")
	r.log.Await(t, "at the gate")
	r.do("watched", "send_direct", message("ann", "meanwhile"))
	r.hears("ann", "meanwhile+")
}

func TestSendWaitsForAHookThatIsStillLoading(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Hook: never})
	r.do("watched", "register", nil)
	finish, err := r.Plugins.Admit(t.Context(), r.extender("p", config.Entry{}))
	require.NoError(t, err)
	sent := make(chan error)
	go func() { sent <- r.refusal("watched", "early") }()
	require.NoError(t, finish())
	require.NoError(t, <-sent)
	r.Drain()
	r.say("watched", "late")
	assert.Equal(t, "early+ late+", r.sql.Value(`SELECT content FROM messages`))
}

func TestHookBeforeAToolCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	assert.Equal(t, "plugin p blocked the call: unlucky for ann and p.add (MACP_ERR_FORBIDDEN)", r.tool("add", object{"n": 13}))
	assert.Equal(t, "100", r.tool("add", object{"n": 99}))
	assert.Contains(t, r.tool("add", object{"n": 98}), "as plugin p changed them, arguments.n: got string")
	assert.Equal(t, "ann>p", r.tool("relay", object{"n": 13}), "that tool is not intercepted")
}
