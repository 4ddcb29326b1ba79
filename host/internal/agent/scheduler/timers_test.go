package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
)

func schedule(name string, afterMs int, s Script) Op {
	return Op{Op: "schedule", Input: object{"name": name, "afterMs": afterMs, "data": s}}
}

func (r *rig) timers() string { return r.sql.Value(`SELECT name FROM macp_host_timers ORDER BY name`) }

func TestTimersAreSetReplacedAndRemoved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	r.tell("p", does("a",
		schedule("replaced", 0, answers("the old one")), schedule("replaced", 80, answers("the new one")),
		schedule("removed", 0, answers("never")), Op{Op: "unschedule", Input: object{"name": "removed"}},
		schedule("chain", 0, does("", schedule("chain", 0, answers("set by its own effect")))),
	))
	calls := r.calls("a#1")
	assert.ElementsMatch(t, []string{"set by its own effect", "the new one"}, []string{r.next("ann").Content, r.next("ann").Content})
	for range 3 {
		if fired := r.report(); fired.Call == "on_timer replaced" {
			assert.GreaterOrEqual(t, fired.UnixMs-calls[0].UnixMs, int64(79))
		}
	}
	assert.Empty(t, r.timers())
}

func TestTimerSetDirectlyDuringItsFiringIsKept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	first := answers("fired")
	first.Calls = []Op{schedule("t", 3_600_000, Script{})}
	r.tell("p", does("a", schedule("t", 0, first)))
	r.hears("ann", "fired")
	assert.Equal(t, "t", r.timers())
}

func TestTimerSurvivesARestartAndItsEffectsHappenOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	interrupted := answers("lost with the call")
	interrupted.Do, interrupted.Calls = "sleep", []Op{}
	r.tell("p", does("a", schedule("t", 0, then(interrupted, answers("once")))))
	r.calls("a#1", "on_timer t", "replies")
	r.restart()
	r.puppet("p")
	r.Start()
	r.hears("ann", "once")
	assert.Empty(t, r.timers())
}

func TestFailedTimerIsRetriedAndThenGivenUp(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]Script{"Exit": {Do: "exit"}, "RefusedEffect": does("", set("k", 1), send("nobody", "x"))} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.puppet("p", limits(abi.Limits{MaxAttempts: 3}))
			r.Start()
			r.tell("p", does("a", schedule("t", 0, s)))
			r.log.Await(t, "a timer failed for the last time")
			assert.Equal(t, "3", r.sql.Value(`SELECT count(*) FROM messages WHERE content LIKE '{"Call":"on_timer t"%'`))
			assert.Equal(t, "p", r.sql.Value(`SELECT agent_id FROM audit_log WHERE event_type = 'timer.drop'`))
			assert.Empty(t, r.timers()+r.state())
		})
	}
}

func TestManifestTimersRepeatAndFollowTheManifest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	load := func(timers ...abi.Interval) {
		plugin, err := catalog.Read(testguest.Wasm(t, "puppet"))
		plugin.Manifest.Timers = timers
		entry := config.Entry{Permissions: &abi.Permissions{Direct: []string{"*"}}}
		require.NoError(t, r.Plugins.Load(t.Context(), lifecycle.Candidate{ID: "p", Plugin: plugin, Err: err, Entry: entry}))
	}
	daily := abi.Interval{Name: "daily", EveryMs: 86_400_000}
	load(daily, abi.Interval{Name: "busy", EveryMs: 1})
	r.Start()
	r.calls("on_start", "on_timer busy", "on_timer busy", "on_timer busy")
	r.tell("p", answers("messages are not starved"))
	r.hears("ann", "messages are not starved")

	due := r.sql.Value(`SELECT name, due_ms FROM macp_host_timers WHERE name = 'daily'`)
	r.restart()
	load(daily)
	assert.Equal(t, due, r.sql.Value(`SELECT name, due_ms FROM macp_host_timers`))
}

func TestPluginWithoutOnMessagesRunsItsOwnLoop(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("poller", testguest.Wasm(t, "poller"), config.Entry{Replicas: 2})
	r.say("poller-1", "one")
	r.Start()
	r.hears("ann", "polled one")
	r.say("poller-2", "two")
	r.hears("ann", "polled two")
	assert.NotContains(t, r.log.String(), "failed")
}
