package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

func inRuns(l abi.Limits) config.Entry {
	return config.Entry{Permissions: &abi.Permissions{Runs: true, Direct: []string{"*"}}, Limits: l}
}

// startRun seats a plugin as each of those participants, beside ann. The kickoff carries the script.
func (r *rig) startRun(plugin string, s Script, seats ...string) (runID string) {
	r.Helper()
	participants, bindings := []object{{"id": "ann"}}, map[string]runs.Binding{}
	for _, id := range seats {
		participants, bindings[id] = append(participants, object{"id": id}), runs.Binding{AgentID: plugin}
	}
	request, err := runs.ReadRequest(shape.Encode(object{
		"mode": "live", "runtime": object{"kind": "k"},
		"session": object{
			"modeName": "macp.mode.decision.v1", "modeVersion": "1", "configurationVersion": "c", "ttlMs": 3_600_000,
			"participants": participants,
		},
		"kickoff": []object{{
			"from": "ann", "to": []string{"ann"}, "kind": "context", "messageType": "Signal",
			"payload": object{"script": text(s)},
		}},
	}))
	require.NoError(r, err)
	require.NoError(r, r.Ops.Bus.Write(r.Context(), func(t *bus.Tx) error {
		run, _, err := runs.Start(t, runs.Launch{Request: request, Bindings: bindings})
		runID = run.ID
		return err
	}))
	return runID
}

func propose(id string) Op {
	return Op{Op: "run_send", Input: object{"runId": "$run", "messageType": "Proposal", "payload": object{"proposalId": id, "option": "o"}}}
}

func (r *rig) logOf(runID string) string {
	return r.sql.Value(`
		SELECT type, event_json -> 'subject' ->> 'id' FROM macp_host_run_events
		WHERE run_id = ? AND type IN ('proposal.created', 'worker.failed') ORDER BY seq`, runID)
}

func (r *rig) awaitEvent(runID, eventType string) {
	r.Helper()
	for after := int64(0); ; {
		input := object{"runId": runID, "afterSeq": after, "waitMs": 60_000, "limit": 1}
		events := r.do("ann", "run_events", input).(abi.RunEventsResult).Events
		require.NotEmpty(r, events)
		after = events[0].Seq
		if events[0].Type == eventType {
			return
		}
	}
}

func TestRunEffectsCommitWithThePositionAndOutlastARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{}))
	r.Start()
	runID := r.startRun("p", does("first", propose("one"), set("k", 1)), "seat")
	call := r.calls("on_run_events first running", "on_run_events  running")[0] // the second has its own Proposal
	assert.Contains(t, string(call.Input), `"participantId":"seat"`)
	assert.NotContains(t, string(call.Input), "apiKey")
	assert.Equal(t, "k|1", r.state())
	testenv.Until(t, "it has read all", func() bool { return r.sql.Value(`SELECT count(due_ms) FROM macp_host_run_seats`) == "0" })

	r.restart()
	whileDown := object{"script": text(does("while down", propose("two")))}
	r.do("ann", "run_send", object{"runId": runID, "messageType": "Signal", "payload": whileDown})
	r.puppet("p", inRuns(abi.Limits{}))
	r.Start()
	r.calls("on_run_events while down running", "on_run_events  running")
	assert.Equal(t, "proposal.created|one proposal.created|two", r.logOf(runID))
}

func TestRefusedRunEffectUndoesTheRestAndAtLastThePluginLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{MaxAttempts: 2}))
	r.Start()
	runID := r.startRun("p", does("twice", set("k", 1), propose("same"), propose("same")), "seat")
	r.calls("on_run_events twice running", "on_run_events twice running")
	r.awaitEvent(runID, abi.EventWorkerFailed)
	assert.Equal(t, "worker.failed|seat", r.logOf(runID))
	assert.Empty(t, r.state())
	assert.Equal(t, runID, r.recorded("p", audit.Refusal, "there is already a proposal").RunID)

	// A trap and a request to retry later cost the plugin one attempt in all, and its other runs nothing.
	waitThenPropose := then(Script{Outcome: Outcome{RetryAfterMs: 1}}, does("", propose("same")))
	other := r.startRun("p", then(Script{Name: "flaky", Do: "trap"}, waitThenPropose), "seat")
	r.awaitEvent(other, abi.EventProposalCreated)
	r.awaitEvent(r.startRun("p", Script{Outcome: Outcome{Error: "no", Permanent: true}}, "seat"), abi.EventWorkerFailed)
}

func TestEffectsDoNotCommitWithoutTheirMessageWhenTheRunEndsMeanwhile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{MaxAttempts: 1}))
	r.Start()
	late := does("", set("paid", true), propose("late"))
	runID := r.startRun("p", then(Script{Name: "slow", Gate: true, Outcome: late.Outcome}, late), "seat")
	r.calls("on_run_events slow running")
	require.NoError(t, r.Ops.Bus.Write(t.Context(), func(t *bus.Tx) error {
		_, err := runs.Cancel(t, runID, "", "")
		return err
	}))
	r.openGate("p")
	r.calls("on_run_events slow cancelled")
	r.tell("p", answers("next"))
	r.hears("ann", "next")
	assert.Empty(t, r.state())
	assert.Equal(t, "0|", r.sql.Value(`SELECT count(due_ms), max(failure) FROM macp_host_run_seats`))
}

func TestPluginThatIsTooLateKeepsItsSeat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{MaxAttempts: 1}))
	runID := r.startRun("p", does("late", set("k", 1), propose("second")), "seat")
	say := func(messageType string, payload object) {
		r.do("ann", "run_send", object{"runId": runID, "messageType": messageType, "payload": payload})
	}
	say("Proposal", object{"proposalId": "first", "option": "o"})
	say("Vote", object{"proposalId": "first", "vote": "APPROVE"})
	r.Start()
	r.calls("on_run_events late running")
	r.recorded("p", audit.Refusal, "voting has begun")
	say("Signal", object{"script": text(answers("still here"))})
	r.hears("ann", "still here")
	assert.Equal(t, "proposal.created|first", r.logOf(runID)+r.state())
}

func TestAgentActsOnlyInItsOwnSeats(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{}))
	mine, foreign := r.startRun("p", Script{}, "one", "two"), r.startRun("other", Script{}, "p")
	r.tell("p", Script{Name: "try", Calls: []Op{
		{Op: "run_send", Input: object{"runId": mine, "from": "two", "messageType": "Signal"}},
		{Op: "run_send", Input: object{"runId": mine, "messageType": "Signal"}},
		{Op: "run_send", Input: object{"runId": mine, "from": "ann", "messageType": "Signal"}},
		{Op: "run_send", Input: object{"runId": foreign, "messageType": "Signal"}},
		{Op: "run_events", Input: object{"runId": foreign}},
		{Op: "run_state", Input: object{"runId": foreign}},
		{Op: "run_state", Input: object{"runId": mine}},
	}})
	r.Start()
	replies := r.calls("try#1", "replies")[1].Replies
	for i, want := range []string{
		`"ok":true`, "from is required", `may not send as \"ann\"`, "has no seat", "has no seat", "has no seat", `"state":"OPEN"`,
	} {
		assert.Contains(t, string(replies[i]), want)
	}

	for id, allowed := range map[string]bool{"ann": true, "one": false, "stranger": false} {
		token, err := r.Tokens.Create(t.Context(), admin.TokenRequest{AgentID: id, Permissions: abi.Permissions{Runs: true}})
		require.NoError(t, err)
		remote, _ := r.Tokens.Authenticate(t.Context(), token.Token)
		for op, more := range map[string]string{"run_send": `,"messageType":"Signal"`, "run_events": "", "run_state": ""} {
			request, _ := ops.Parse(op, fmt.Appendf(nil, `{"runId":%q%s}`, mine, more))
			_, err = r.Ops.Do(t.Context(), *remote, request)
			assert.Equal(t, allowed, err == nil, "%s %s: %v", id, op, err)
		}
	}
}

func TestRunsAndMessagesTakeTurns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{Batch: 1}))
	for _, name := range []string{"a", "b"} {
		r.startRun("p", Script{Name: "run"}, "seat")
		r.tell("p", Script{Name: name})
	}
	r.Start()
	r.calls("a#1", "on_run_events run running", "b#1", "on_run_events run running")
}

func TestRunMessagesCountTowardWhatAPluginMaySend(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", inRuns(abi.Limits{SendMBPerHour: new(1)}))
	r.Start()
	signal := object{
		"runId":       r.startRun("p", Script{}, "seat"),
		"messageType": "Signal",
		"payload":     object{"note": strings.Repeat("x", 100_000)},
	}
	r.calls("on_run_events  running")
	r.tell("p", Script{Name: "flood", Calls: []Op{{Op: "run_send", Input: signal, Times: 5}}})
	assert.Contains(t, string(r.calls("flood#1", "replies")[1].Replies[0]), "limits.sendMBPerHour")
}

func TestPluginWithNoHandlerForRunsLeavesAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{Permissions: &abi.Permissions{Runs: true, Channels: []string{"ops"}}})
	r.Start()
	r.awaitEvent(r.startRun("counter", Script{}, "seat"), abi.EventWorkerFailed)
	assert.Equal(t, "it has no handler for runs", r.sql.Value(`SELECT failure FROM macp_host_run_seats`))
}
