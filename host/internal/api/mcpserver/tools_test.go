package mcpserver_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/mcpserver"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// limits are the host's own bounds, which the reference lacks.
var limits = map[string]float64{"ttlSeconds": 100 * 365 * 24 * 3600, "maxMessages": 1000}

// edges lists values that a schema of the reference accepts: each choice, and each end of a range. The first is the plainest.
func edges(name string, schema object) (values []any) {
	if choices, ok := schema["anyOf"].([]any); ok {
		for _, choice := range choices {
			values = append(values, edges(name, choice.(object))...)
		}
		return values
	}
	if value, ok := schema["const"]; ok {
		return []any{value}
	}
	if values, ok := schema["enum"].([]any); ok {
		return values
	}
	switch schema["type"] {
	case "boolean":
		return []any{true, false}
	case "number":
		return []any{schema["minimum"], 0.5, schema["maximum"]}
	case "integer":
		most, limited := limits[name]
		if !limited {
			most = schema["maximum"].(float64)
		}
		return []any{1, json.Number("2.0"), int64(most)}
	case "array":
		items := edges(name, schema["items"].(object))
		values = []any{items[:1], items}
		if schema["minItems"] == nil {
			values = append(values, []any{})
		}
		return values
	case "object":
		return []any{smallest(schema)}
	}
	if schema["format"] == "uuid" {
		return []any{"6f1c2a4e-9b3d-4c5e-8f70-123456789abc", "6F1C2A4E-9B3D-4C5E-8F70-123456789ABC"}
	}
	values = []any{"x", "12", `["x"]`, "naïve 名前 <b>"}
	if schema["minLength"] == nil {
		values = append(values, "")
	}
	return values
}

func smallest(schema object) object {
	value := object{}
	required, _ := schema["required"].([]any)
	for _, name := range required {
		value[name.(string)] = edges(name.(string), schema["properties"].(object)[name.(string)].(object))[0]
	}
	return value
}

func accepts(t *testing.T, schema object) func(object) error {
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("tool", schema))
	compiled, err := compiler.Compile("tool")
	require.NoError(t, err)
	return func(value object) error {
		text, _ := json.Marshal(value)
		return compiled.Validate(testcli.Decode[any](t, string(text)))
	}
}

func TestAllThatTheReferenceAcceptsIsAccepted(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(testenv.Shared(t, "data/mcp-tools.json"))
	require.NoError(t, err)
	reference := testcli.Decode[struct{ Tools []listedTool }](t, string(text)).Tools
	require.Len(t, reference, 45)

	p := testcli.New(t)
	p.Env = append(p.Env, "MACP_DURABILITY=normal")
	c := as(p, "ann")
	ours := c.tools()
	for _, tool := range reference {
		require.Contains(t, ours, tool.Name)
		theirSchema, ourSchema := accepts(t, tool.InputSchema), accepts(t, ours[tool.Name].InputSchema)
		cases := []object{smallest(tool.InputSchema)}
		for name, property := range tool.InputSchema["properties"].(object) {
			assert.Contains(t, ours[tool.Name].InputSchema["properties"], name, tool.Name)
			for _, value := range edges(name, property.(object)) {
				arguments := smallest(tool.InputSchema)
				arguments[name] = value
				cases = append(cases, arguments)
			}
		}
		for _, arguments := range cases {
			require.NoError(t, theirSchema(arguments), "the test made a bad value")
			assert.NoError(t, ourSchema(arguments), tool.Name)
			// What it names may not exist. But it must get as far as looking.
			if path, ok := arguments["path"].(string); ok && tool.Name == "macp_ext_register_vault" {
				p.Write(path+"/note.md", "A note")
			}
			r := c.call(tool.Name, arguments)
			assert.NotContains(t, r.notes(), "no such arguments", tool.Name)
			for _, code := range []abi.Code{abi.ErrInvalid, abi.ErrTooLarge, abi.ErrInternal, abi.ErrUnavailable, abi.ErrSessionUnknown} {
				assert.NotContains(t, r.text, code, "%s %v", tool.Name, arguments)
			}
			c.ok("macp_register", nil)
		}
	}
}

// strict lists what a strict client would refuse in a schema.
func strict(path string, schema object) (problems []string) {
	if _, isList := schema["type"].([]any); isList {
		problems = append(problems, path+" has a list as its type")
	}
	if schema["type"] == "array" && schema["items"] == nil {
		problems = append(problems, path+" has no items")
	}
	for key, value := range schema {
		switch key {
		case "$ref", "allOf", "oneOf", "not":
			problems = append(problems, path+" has "+key)
		case "items", "additionalProperties":
			problems = append(problems, strict(path+"."+key, value.(object))...)
		case "anyOf":
			for _, choice := range value.([]any) {
				problems = append(problems, strict(path+"|", choice.(object))...)
			}
		case "properties":
			for name, property := range value.(object) {
				problems = append(problems, strict(path+"."+name, property.(object))...)
			}
		}
	}
	return problems
}

func assertStrict(t *testing.T, tools map[string]listedTool) {
	t.Helper()
	for name, tool := range tools {
		assert.Regexp(t, `^[a-z_]{1,52}$`, name)
		assert.NotEmpty(t, tool.Description, name)
		assert.Less(t, len(tool.Description), 250, name)
		assert.Equal(t, "object", tool.InputSchema["type"], name)
		assert.NotContains(t, tool.InputSchema, "anyOf", name)
		assert.Empty(t, strict(name, tool.InputSchema))
	}
}

func TestSchemasSuitStrictClients(t *testing.T) {
	t.Parallel()
	tools := as(testcli.New(t), "ann").tools()
	assert.Greater(t, len(tools), 45)
	assertStrict(t, tools)
}

func TestToolSets(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	var together []string
	for _, set := range mcpserver.Sets {
		tools := as(p, set, "--tools", set).tools()
		assert.NotEmpty(t, tools, set)
		together = slices.AppendSeq(together, maps.Keys(tools))
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(as(p, "ann").tools())), together, "each tool is in one set")

	p.Env = append(p.Env, "MACP_TOOLS=Core, files")
	c := as(p, "bob")
	assert.Contains(t, c.tools(), "macp_ext_claim_files")
	assert.Contains(t, c.refused(abi.ErrNotFound, "macp_ext_list_tasks", nil), `"tasks"`)
	instructions := c.ok("macp_get_instructions", nil).text
	assert.Contains(t, instructions, `\"bob\"`)
	assert.Contains(t, instructions, "macp_ext_claim_files")
	assert.NotContains(t, instructions, "macp_ext_set_memory")
	assert.Contains(t, p.Fails(2, "mcp", "--tools", "core,file"), `the nearest is "files"`)
}

func TestArgumentsSentAsText(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann, bob := as(p, "ann"), as(p, "bob")
	ann.send("bob", `["stays text"]`, object{
		"relevanceTags": `["a", "b"]`, "ttlSeconds": " 60", "confidence": "0.5", "priority": "2", "type": "12",
	})
	mail := bob.poll(object{"maxMessages": "5", "applyBudgetPruning": "false"})
	require.Len(t, mail, 1)
	d := mail[0]
	assert.Equal(t, `["stays text"] [a b] 60 0.5 steering 12`,
		fmt.Sprint(d.Content, " ", d.Context.RelevanceTags, d.TTLSeconds, d.Context.Confidence, d.Priority, " ", d.Type))
	assert.Len(t, testcli.Decode[abi.PollResult](t, bob.ok("macp_poll", `{"maxMessages": 1}`).text).Deliveries, 1)
}

func TestBadCallsAreToolErrors(t *testing.T) {
	t.Parallel()
	c := as(testcli.New(t), "ann")
	assert.Contains(t, c.refused(abi.ErrNotFound, "macp_pol", nil), `the nearest is "macp_poll"`)
	assert.Contains(t, c.refused(abi.ErrInvalid, "macp_send_channel", object{}), "content")
	assert.Contains(t, c.refused(abi.ErrInvalid, "macp_send_channel", object{"content": "x", "priority": "loud"}), "interrupt")
	assert.Contains(t, c.refused(abi.ErrInvalid, "macp_ext_claim_files", object{"files": "[broken"}), "files")
	assert.Contains(t, c.refused(abi.ErrInvalid, "macp_poll", []int{1}), "object")
	assert.Contains(t, c.refused(abi.ErrInvalid, "macp_poll", json.RawMessage(`{"waitMs":1,"waitMs":2}`)), "waitMs")
	c.refused(abi.ErrTooLarge, "macp_send_channel", object{"content": strings.Repeat("x", abi.MaxPayloadBytes)})
	assert.Contains(t, c.ok("macp_poll", object{"maxMesages": 1}).notes(), `ignored them: ["maxMesages"]`)
}

func TestM5_NoArgumentsAreAnEmptyObject(t *testing.T) {
	t.Parallel()
	r := read(t, as(testcli.New(t), "ann").request("tools/call", object{"name": "macp_poll"}).Result)
	assert.False(t, r.IsError)
	assert.Contains(t, r.text, `"deliveries":[]`)
	assert.JSONEq(t, r.text, string(r.StructuredContent))
}

func TestOmittedChannelIsTheDefault(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann, bob := as(p, "ann", "--channel", "Ops Room"), as(p, "bob", "--channel", "Ops Room")
	assert.JSONEq(t, `{"channelId":"Ops Room","peerAgentIds":["bob"]}`, ann.ok("macp_join_channel", nil).text)
	ann.ok("macp_ext_set_memory", object{"key": "editor", "value": "ed", "scope": "channel"})
	assert.Contains(t, bob.ok("macp_ext_get_memory", object{"key": "editor"}).text, `"value":"ed"`)
	bob.ok("macp_leave_channel", nil)
	assert.NotContains(t, bob.ok("macp_ext_list_memories", nil).text, "editor")
}

func TestAssistantCancelsOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann, bob := as(p, "ann"), as(p, "bob")
	question := object{"messageId": ann.send("bob", "Deploy it", nil).MessageID}
	bob.refused(abi.ErrNotFound, "macp_cancel", question)
	require.Len(t, bob.poll(nil), 1)

	assert.Contains(t, ann.ok("macp_cancel", question).text, `"cancelledDeliveryIds":["`)
	assert.Empty(t, bob.poll(nil))
	notices := ann.poll(nil)
	require.Len(t, notices, 1)
	assert.Equal(t, abi.TypeCancelled, notices[0].Type)
}
