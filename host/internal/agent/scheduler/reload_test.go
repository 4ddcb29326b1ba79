package scheduler_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

func TestReloadLetsTheOldCallFinishAndLosesNoMessageOrToolCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(tagged("old"), "p")
	r.say("p", "gate")
	r.log.Await(t, "at the gate")
	r.say("p", "queued")
	reloaded, called := make(chan error), make(chan string)
	go func() {
		_, err := r.Plugins.Reload(t.Context(), r.extender("p", tagged("new")))
		reloaded <- err
	}()
	r.awaitState("p", lifecycle.Stopping)
	go func() { called <- r.tool("p.relay", nil) }()
	r.do("watched", "send_direct", message("ann", "hooked by "))
	r.hears("ann", "hooked by old")

	r.openGate("p")
	r.hears("ann", "1 gate old", "2 queued new")
	require.NoError(t, <-reloaded)
	assert.Equal(t, "ann>p", <-called)
	r.do("watched", "send_direct", message("ann", "hooked by "))
	r.hears("ann", "hooked by new")
}

func TestVersionThatCannotRunLeavesTheOldOneAsItWas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	old, next := tagged("old"), tagged("new")
	old.Agent.Channels = []string{"ops"}
	old.Permissions = &abi.Permissions{
		Channels:  []string{"ops"},
		Intercept: abi.Intercept{Agents: []string{"watched"}},
		Workspace: abi.WorkspaceAccess{Tasks: "read"},
	}
	next.Permissions = old.Permissions
	first := r.extender("p", old)
	first.Plugin.Manifest.Timers = []abi.Interval{{Name: "daily", EveryMs: 86_400_000}}
	require.NoError(t, r.Plugins.Load(t.Context(), first))
	r.Start()
	const untouched = `SELECT token, (SELECT count(*) FROM audit_log WHERE event_type = 'channel.leave') FROM macp_host_timers`
	before := r.sql.Value(untouched)
	rebuilt, err := catalog.Parse("p", append(r.extender("p", old).Plugin.Code, "\x00\x02\x01x"...))
	require.NoError(t, err)
	for want, change := range map[string]func(*lifecycle.Candidate){
		"cut short":      func(c *lifecycle.Candidate) { c.Plugin.Code = c.Plugin.Code[:1000] },
		"config.tag":     func(c *lifecycle.Candidate) { c.Entry.Config = []byte(`{"tag":1}`) },
		"not approved":   func(c *lifecycle.Candidate) { c.Approved, c.Plugin = false, rebuilt },
		"told to crash":  func(c *lifecycle.Candidate) { c.Entry.Config = []byte(`{"crash":true}`) },
		"on_start: told": func(c *lifecycle.Candidate) { c.Entry.Config, c.Entry.Replicas = []byte(`{"crash":true}`), 2 },
		"needs agent.profileSlug": func(c *lifecycle.Candidate) {
			c.Plugin.Manifest.Watches = []abi.WatchInput{{Kind: "tasks", OwnProfile: true}}
		},
	} {
		c := r.extender("p", next)
		change(&c)
		kept, err := r.Plugins.Reload(t.Context(), c)
		require.ErrorContains(t, err, want)
		assert.True(t, kept, want)
		assert.Equal(t, before, r.sql.Value(untouched))
		r.do("watched", "send_direct", message("p", "x"))
		assert.Regexp(t, `^\d xold oldold$`, r.next("watched").Content, want)
		assert.Equal(t, "p|ops", r.sql.Value(`SELECT agent_id, channel_id FROM channel_members`))
		assert.Equal(t, "p", r.sql.Value(`SELECT agent_id FROM sessions JOIN macp_host_agents USING (agent_id) WHERE state = 'active'`))
	}
	_, err = r.Plugins.Reload(t.Context(), r.extender("p", tagged("new")))
	require.NoError(t, err)
	assert.Empty(t, r.sql.Rows(`SELECT 1 FROM channel_members UNION SELECT 1 FROM macp_host_timers`))
}

func TestToolCallThatWaitsThroughAReloadIsCheckedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	r.say("p", "gate")
	r.log.Await(t, "at the gate")
	reloaded, called := make(chan error), make(chan string)
	go func() {
		_, err := r.Plugins.Reload(t.Context(), r.extender("p", config.Entry{Tools: []string{"relay"}}))
		reloaded <- err
	}()
	r.awaitState("p", lifecycle.Stopping)
	go func() { called <- r.tool("p.add", object{"n": 99}) }()
	r.recorded("p", audit.Hook, "changed the arguments")
	r.openGate("p")
	require.NoError(t, <-reloaded)
	assert.Contains(t, <-called, "changed while the call waited")
}

func TestReloadFollowsTheNumberOfReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	for _, want := range []string{"p-1 p-2 p-3", "p-1 p-2", "p"} {
		_, err := r.Plugins.Reload(t.Context(), r.extender("p", config.Entry{Replicas: len(strings.Fields(want))}))
		require.NoError(t, err)
		const active = `SELECT agent_id FROM sessions JOIN macp_host_agents USING (agent_id) WHERE state = 'active' ORDER BY 1`
		assert.Equal(t, want, r.sql.Value(active))
		assert.Len(t, r.Plugins.Agents(), len(strings.Fields(want)))
	}
}

func TestShutdownDoesNotWaitOutAReload(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{Limits: abi.Limits{TimeoutMs: 86_400_000}}, "p")
	r.say("p", "gate")
	r.log.Await(t, "at the gate")
	reloaded := make(chan error)
	go func() {
		_, err := r.Plugins.Reload(t.Context(), r.extender("p", config.Entry{}))
		reloaded <- err
	}()
	r.awaitState("p", lifecycle.Stopping)
	r.Drain()
	require.Error(t, <-reloaded)
	assert.Equal(t, "1 active", r.pending("p")+" "+r.sql.Value(`SELECT state FROM sessions WHERE agent_id = 'p'`))
}
