package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestOnStartGetsItsEntryAndARealClock(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	before := time.Now().UnixMilli()
	started := r.puppet("p", config.Entry{Config: []byte(`{"model":"m"}`), Env: map[string]string{"URL": "u"}})
	const granted = `"granted":["join_channel","send_channel","send_direct"]`
	assert.JSONEq(t, `{"agentId":"p","config":{"model":"m"},"env":{"URL":"u"},`+granted+`}`, string(started.Input))
	assert.GreaterOrEqual(t, started.UnixMs, before)
	assert.LessOrEqual(t, started.UnixMs, time.Now().UnixMilli())
	assert.JSONEq(t, `{"agentId":"q","config":{},"env":{},`+granted+`}`, string(r.puppet("q").Input))
}

func TestGuestOutputIsLoggedWithinLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	r.tell("p", Script{Do: "shout"})
	r.settled("p")
	assert.Contains(t, r.log.String(), `agent=p text="to stdout \x1b[2Jxxx`)
	assert.Contains(t, r.log.String(), `level=WARN msg="plugin says" agent=p text="through Extism`)
	assert.Zero(t, r.log.Count(strings.Repeat("x", 4096)))
	assert.Less(t, r.log.Count("text=again"), 2000)
}

func TestBusyAndWaitingPluginsDoNotDelayOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.Start()
	for i, s := range []Script{{Do: "spin"}, {Do: "spin"}, {Do: "sleep"}, {Gate: true}} {
		r.puppet(fmt.Sprint("p", i))
		r.tell(fmt.Sprint("p", i), s)
		r.calls("#1")
	}
	r.say("counter", "through")
	r.hears("ann", "1 through")
}

func TestReplicasStartWithTheirFirstWork(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", config.Entry{Replicas: 3})
	r.Start()
	r.tell("p-3", Script{Name: "a"})
	assert.Contains(t, string(r.calls("on_start", "a#1")[0].Input), `"agentId":"p-3"`)
	assert.Equal(t, []bool{true, false, true}, []bool{r.plugin("p-1").Resident, r.plugin("p-2").Resident, r.plugin("p-3").Resident})
}

func TestIdleInstanceIsDroppedAndOnlyStateLasts(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Idle: time.Millisecond})
	first := r.puppet("p")
	r.tell("p", does("a", set("kept", 1)))
	r.Start()
	r.calls("a#1")
	testenv.Until(t, "the instance is dropped", func() bool { return !r.plugin("p").Resident })
	r.tell("p", Script{Name: "b", Calls: []Op{{Op: "state_get", Input: object{"key": "kept"}}}})
	calls := r.calls("on_start", "b#1", "replies")
	assert.NotEqual(t, first.Instance, calls[1].Instance, "each instance has randomness of its own")
	assert.JSONEq(t, `{"ok":{"value":1}}`, string(calls[2].Replies[0]))
}

func TestSessionOutlivesTheHost(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	counter := testguest.Wasm(t, "counter")
	r.load("counter", counter, config.Entry{})
	session := r.sql.Value(`SELECT session_id FROM sessions WHERE agent_id = 'counter'`)
	r.restart()

	r.say("counter", "direct")
	r.do("ann", "join_channel", object{"channelId": "ops"})
	r.do("ann", "send_channel", object{"channelId": "ops", "content": "on the manifest's channel"})
	for _, op := range []string{"register", "deregister", "poll", "state_list"} {
		_, err := r.try("counter", op, nil)
		require.ErrorIs(t, err, abi.ErrForbidden, op)
	}

	r.load("counter", counter, config.Entry{})
	r.Start()
	r.hears("ann", "1 direct", "2 on the manifest's channel")
	assert.Equal(t, session, r.sql.Value(`SELECT session_id FROM sessions WHERE agent_id = 'counter'`))
}

func TestDisablingEndsTheSession(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	counter := testguest.Wasm(t, "counter")
	r.load("counter", counter, config.Entry{})
	r.say("counter", "waits")
	r.restart()
	r.load("counter", counter, config.Entry{Enabled: new(false)})
	assert.Equal(t, lifecycle.Disabled, r.plugin("counter").State)
	_, err := r.try("ann", "send_direct", message("counter", "x"))
	require.ErrorIs(t, err, abi.ErrDestinationUnknown)

	r.load("counter", counter, config.Entry{})
	r.Start()
	r.hears("ann", "1 waits")
}

func TestNarrowerGrantLeavesChannels(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	join := func(id string) Op { return Op{Op: "join_channel", Input: object{"channelId": id}} }
	r.puppet("p")
	r.Start()
	r.tell("p", does("a", join("ops"), join("hr")))
	r.calls("a#1")
	r.settled("p")
	r.restart()
	r.puppet("p", config.Entry{Permissions: &abi.Permissions{Direct: []string{"*"}, Channels: []string{"ops"}}})
	assert.Equal(t, "ops", r.sql.Value(`SELECT channel_id FROM channel_members`))
}

func TestPluginsRegisterChangesOnlyItsTags(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", config.Entry{Agent: abi.AgentSettings{Name: "Pat", Channels: []string{"ops"}}})
	const row = `SELECT s.session_id, name, capabilities_json, queue_preferences_json, channel_id
		FROM sessions s JOIN agents USING (agent_id) JOIN channel_members USING (agent_id)`
	before := r.sql.Value(row)
	r.Start()
	r.tell("p", does("a", Op{Op: "register", Input: object{"name": "ann", "interestTags": []string{"bug"}, "maxPendingMessages": 1}}))
	r.settled("p")
	assert.Equal(t, before, r.sql.Value(row))
	assert.Contains(t, before, `"max_pending_messages":10000`)
	assert.Equal(t, `["bug"]`, r.sql.Value(`SELECT interest_tags_json FROM sessions WHERE agent_id = 'p'`))
}

func TestDeregisterStopsThePluginAfterTheCallUntilEnabled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{Batch: 1}))
	last := answers("its last words")
	last.Calls = []Op{{Op: "deregister"}}
	r.tell("p", last)
	r.tell("p", answers("waited"))
	r.Start()
	r.hears("ann", "its last words")
	r.awaitState("p", "stopped")
	assert.Equal(t, "deregistered", r.sql.Value(`SELECT state FROM sessions WHERE agent_id = 'p'`))

	r.restart()
	r.load("p", testguest.Wasm(t, "puppet"), config.Entry{Permissions: &abi.Permissions{Direct: []string{"*"}}})
	r.Start()
	assert.Equal(t, "stopped 1", string(r.plugin("p").State)+" "+r.pending("p"))
	require.NoError(t, r.Plugins.EnableAgent(t.Context(), "p"))
	r.hears("ann", "waited")
}

func TestOperatorEndsAPlugin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.Start()
	require.NoError(t, r.Plugins.EndAgent(t.Context(), "counter"))
	_, err := r.try("ann", "send_direct", message("counter", "x"))
	require.ErrorIs(t, err, abi.ErrDestinationUnknown)
	r.do("counter", "register", nil) // the id is free
	r.do("counter", "deregister", nil)

	require.NoError(t, r.Plugins.EnableAgent(t.Context(), "counter"))
	r.say("counter", "back")
	r.hears("ann", "1 back")
}

func TestStopLetsACallFinishWithinTheGrace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options.Grace = never
	r.restart()
	r.puppet("p", limits(abi.Limits{Batch: 1}))
	r.Start()
	s := answers("finished")
	s.Gate = true
	r.tell("p", s)
	r.calls("finished#1")
	drained := make(chan struct{})
	go func() {
		r.Drain()
		close(drained)
	}()
	<-r.Draining()
	r.openGate("p")
	<-drained
	assert.Equal(t, "finished", r.sql.Value(`SELECT content FROM messages WHERE destination_agent_id = 'ann'`))
}

func TestMessageOfAPluginThatIsNotRunningExpiresIntoADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.tell("p", Script{}, object{"ttlSeconds": 1, "notifyOnFailure": true})
	r.options.Sweep = 20 * time.Millisecond
	r.restart()
	r.Start()
	assert.Equal(t, "expired", r.failure().Reason)
}
