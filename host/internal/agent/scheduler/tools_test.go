package scheduler_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

func (r *rig) extender(id string, entry config.Entry) lifecycle.Candidate {
	plugin, err := catalog.Read(testguest.Wasm(r, "extender"))
	return lifecycle.Candidate{ID: id, Plugin: plugin, Err: err, Entry: entry, Approved: true}
}

func (r *rig) extenders(entry config.Entry, ids ...string) {
	for _, id := range ids {
		require.NoError(r, r.Plugins.Load(r.Context(), r.extender(id, entry)))
	}
	r.Start()
}

// tool returns the result or the error.
func (r *rig) tool(name string, arguments any, extras ...object) string {
	input := append(extras, object{})[0]
	input["name"], input["arguments"] = name, arguments
	result, err := r.try("ann", "call_tool", input)
	if err != nil {
		return err.Error()
	}
	var value any
	assert.NoError(r, json.Unmarshal(result.(abi.CallToolResult).Result, &value))
	return fmt.Sprint(value)
}

func via(tools ...string) object { return object{"Tools": tools} }

func TestToolsEffectsCommitWithItsResultOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	assert.Equal(t, "2", r.tool("p.add", object{"n": 2}))
	for want, arguments := range map[string]any{
		"tool p.add failed: no negatives (MACP_ERR_TOOL_FAILED)":   object{"n": -1},
		"panic: told to (MACP_ERR_TOOL_FAILED)":                    object{"n": -2},
		"effect 2 (send_direct) was refused":                       object{"n": -3},
		"arguments.n: got string, want integer (MACP_ERR_INVALID)": object{"n": "2"},
		"missing property 'n'":                                     nil,
		"arguments must be an object":                              []int{1},
	} {
		assert.Contains(t, r.tool("p.add", arguments), want)
	}
	assert.Equal(t, "5", r.tool("add", object{"n": 3}))
	assert.Equal(t, "total|5", r.state())
	assert.Equal(t, "add", r.recorded("p", audit.Failure, "told to").Tool)
	assert.Contains(t, r.tool("p.subtract", nil), "MACP_ERR_NOT_FOUND")

	require.NoError(t, r.Plugins.EndAgent(t.Context(), "p"))
	assert.Contains(t, r.tool("p.add", object{"n": 1}), "MACP_ERR_NOT_FOUND")
}

func TestCallerSeesAndCallsOnlyTheToolsGranted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "a", "b")
	r.extenders(config.Entry{Tools: []string{"relay"}, Permissions: &abi.Permissions{Tools: []string{"a.*"}}}, "c")
	names := func(grant *abi.Permissions) (names []string) {
		caller := r.Ops.Operator("bob")
		if grant != nil {
			caller = bus.Caller{Kind: bus.PluginCaller, AgentID: "bob", Grant: grant}
		}
		listed, err := ops.Typed[abi.ListToolsResult](t.Context(), r.Ops, caller, "list_tools", abi.Empty{})
		require.NoError(t, err)
		for _, tool := range listed.Tools {
			names = append(names, tool.Name)
			assert.Contains(t, string(tool.InputSchema), `"object"`)
		}
		return names
	}
	assert.Equal(t, []string{"a.add", "a.relay", "b.add", "b.relay", "c.relay"}, names(nil))
	assert.Equal(t, []string{"a.add", "b.add", "c.relay"}, names(&abi.Permissions{Tools: []string{"add", "c.*"}}))

	assert.Contains(t, r.tool("add", object{"n": 1}), "could be a.add or b.add")
	assert.Equal(t, "c>a", r.tool("c.relay", via("relay")), "of those granted, only one has the name")
	assert.Contains(t, r.tool("c.relay", via("b.relay")), "it needs permissions.tools")
	r.recorded("c", audit.Refusal, "call_tool b.relay")
	r.do("new", "call_tool", object{"name": "b.relay"})
	r.say("new", "it has a session now")
	_, err := r.try("a", "call_tool", object{"name": "b.relay"})
	require.ErrorIs(t, err, abi.ErrForbidden, "no entry point acts under a plugin's id")
}

func TestCycleOfToolCallsIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "a", "b", "c")
	r.extenders(config.Entry{Replicas: 2}, "pair")
	assert.Equal(t, "b>c", r.tool("a.relay", via("b.relay", "c.relay")))
	for _, route := range []object{via("a.relay"), via("b.relay", "c.relay", "a.relay"), via("pair.relay", "pair.relay", "pair.relay")} {
		assert.Contains(t, r.tool("a.relay", route), "would be a cycle")
	}
	assert.Regexp(t, `pair-1>pair-2|pair-2>pair-1`, r.tool("pair.relay", via("pair.relay")))

	// Two calls that began apart, and each come to need the other's agent.
	results := make(chan string)
	for from, to := range map[string]string{"a": "b", "b": "a"} {
		go func() { results <- r.tool(from+".relay", object{"Gate": true, "Tools": []string{to + ".relay"}}) }()
	}
	testenv.Until(t, "both are in their calls", func() bool { return r.log.Count("at the gate") == 2 })
	r.openGate("a")
	r.openGate("b")
	assert.Regexp(t, `^(a>b|b>a)\n.*would be a cycle`, strings.Join(slices.Sorted(slices.Values([]string{<-results, <-results})), "\n"))
}

func TestCallerStopsWaitingAndTheToolGoesOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.extenders(config.Entry{}, "p")
	r.say("p", "gate")
	r.log.Await(t, "at the gate")
	assert.Contains(t, r.tool("p.add", object{"n": 10}, object{"timeoutMs": 20}), "gave no result in 20ms")
	r.openGate("p")
	r.hears("ann", "1 gate +")
	assert.Equal(t, "2", r.tool("p.add", object{"n": 1}), "the call that nobody took did not happen")
}

func TestManifestThatPromisesAHandlerNeedsOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for want, change := range map[string]func(*abi.Manifest){
		"lists tools": func(m *abi.Manifest) { m.Tools = []abi.Tool{{Name: "t"}} },
		"lists hooks": func(m *abi.Manifest) { m.Hooks = []abi.Hook{{Name: abi.HookMessageSent}} },
	} {
		plugin, err := catalog.Read(testguest.Wasm(t, "counter"))
		change(&plugin.Manifest)
		require.ErrorContains(t, r.Plugins.Load(t.Context(), lifecycle.Candidate{ID: "p", Plugin: plugin, Err: err, Approved: true}), want)
	}
}
