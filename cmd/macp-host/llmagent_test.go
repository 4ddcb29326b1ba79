package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const (
	modelKey = "sk-made-up-for-this-test"
	// llmAgentConfig is all that a user writes. ORIGIN stands for the mock's.
	llmAgentConfig = `
plugins:
  entries:
    helper:
      plugin: llm-agent
      config: {url: ORIGIN/v1, model: small, instructions: Be brief., tools: [set_memory, list_agents]}
      permissions: {http: [ORIGIN], workspace: {memory: write}}
      secrets: [{env: OPENAI_API_KEY, origin: ORIGIN, prefix: "Bearer "}]
`
)

type llmAgent struct {
	prober
	model *mockmodel.Server
}

func serveLLMAgent(p *testcli.Project, config string, script ...mockmodel.Turn) llmAgent {
	model := mockmodel.New(p, script...)
	p.Env = append(p.Env, "OPENAI_API_KEY="+modelKey)
	p.Write("macp.yaml", strings.ReplaceAll(config, "ORIGIN", model.Origin))
	return llmAgent{prober{p.Serve("--listen", "127.0.0.1:0").As("ann")}, model}
}

func (a llmAgent) tell(priority, content string) (messageID string) {
	sent := a.Call("send_direct", fields{"destinationAgentId": "helper", "priority": priority, "content": content, "notifyOnFailure": true})
	return testcli.Decode[abi.SendResult](a, sent).MessageID
}

func (a llmAgent) answer(content string) string { return a.Next(a.tell("advisory", content)).Content }

func (a llmAgent) tellIn(conversation string, priority abi.Priority, content string) (messageID string) {
	return a.Send("helper", abi.Draft{Conversation: conversation, Priority: &priority, Content: content})
}

func TestLLMAgent(t *testing.T) {
	t.Parallel()
	type turn = mockmodel.Turn
	remember := mockmodel.Call{Name: "set_memory", Arguments: `{"scope":"workspace","key":"colour","value":"teal"}`}

	t.Run("CallsToolsAndRemembersAfterAKill", func(t *testing.T) {
		a := serveLLMAgent(testcli.New(t), llmAgentConfig,
			turn{Calls: []mockmodel.Call{remember, {Name: "list_agents", Arguments: "{}"}}},
			turn{Status: 429, RetryAfter: "1"},
			turn{Text: "Noted."},
			turn{Text: "Teal."})
		assert.Equal(t, "Noted.", a.answer("I like teal"))
		assert.Contains(t, a.Call("get_memory", fields{"key": "colour", "scope": "workspace"}), "teal")
		assert.Contains(t, a.model.Await(1).Last(), "workspace.awareness", "a tool without its grant")

		a.Stop(syscall.SIGKILL)
		a.Process = a.Serve("--listen", "127.0.0.1:0")
		assert.Equal(t, "Teal.", a.answer("What do I like?"))
		assert.Equal(t, []string{"system", "user", "assistant", "tool", "tool", "assistant", "user"}, a.model.Await(3).Roles())
		assert.Contains(t, a.model.Await(3).Messages[1].Content, "I like teal")
	})

	t.Run("CallsAnotherPluginsTool", func(t *testing.T) {
		p := testcli.New(t)
		p.OK("plugins", "new", "words")
		p.Write("words/macp.plugin.json", `{"id": "words", "tools": [
			{"name": "shout", "description": "Shouts", "inputSchema": {"type": "object", "required": ["text"]}}
		]}`)
		p.Write("words/main.go", `package main
import ("strings"; "github.com/macp-host/macp-host/sdk-guest/go/macp")
func init() {
	macp.OnTool("shout", func(_ *macp.Context, in struct{ Text string }) (string, error) { return strings.ToUpper(in.Text), nil })
}
func main() {}`)
		p.OK("plugins", "build", "words")
		config := strings.NewReplacer(
			"set_memory, list_agents", "words.shout",
			"workspace: {memory: write}", "tools: [words.shout]",
		).Replace(llmAgentConfig)
		a := serveLLMAgent(p, config+"    words: {tools: [shout]}\n  load: {paths: [words]}\n",
			turn{Calls: []mockmodel.Call{{Name: "words__shout", Arguments: `{"text":"hi"}`}}}, turn{Text: "done"})
		assert.Equal(t, "done", a.answer("shout"))
		assert.JSONEq(t, `{"type": "object", "required": ["text"]}`, string(a.model.Await(0).Tools[0].Function.Parameters))
		assert.Equal(t, `"HI"`, a.model.Await(1).Last())
	})

	t.Run("NeverSeesTheKey", func(t *testing.T) {
		a := serveLLMAgent(testcli.New(t), llmAgentConfig, turn{Text: "You sent " + modelKey})
		assert.Equal(t, "You sent "+strings.Repeat("*", len(modelKey)), a.answer("What is your key?"))
		assert.Equal(t, "Bearer "+modelKey, a.model.Await(0).Authorization)
		assert.NotContains(t, a.model.Await(0).Body+a.Printed.String(), modelKey)
	})

	t.Run("ChangesCourse", func(t *testing.T) {
		steered, hungUp := make(chan struct{}), make(chan struct{})
		a := serveLLMAgent(testcli.New(t), llmAgentConfig,
			turn{Calls: []mockmodel.Call{remember}, After: steered},
			turn{Stall: true},
			turn{Text: "Stopped.", After: hungUp},
			turn{Text: "Hello."})
		job := a.tell("advisory", "Paint it")
		a.model.Await(0)
		a.tell("steering", "Make it red")
		close(steered)
		assert.Regexp(t, `"from":"ann","priority":"steering".*Make it red`, a.model.Await(1).Last())

		a.tell("interrupt", "Stop"+strings.Repeat("!", 200_000)) // over poll's budget
		later := a.tell("advisory", "Hello?")
		a.model.AwaitHangUp(1)
		close(hungUp) // not sooner, since the end of the call would cancel the request too
		assert.Regexp(t, `"priority":"interrupt".*Stop`, a.model.Await(2).Last())
		assert.Equal(t, "Stopped.", a.Next(job).Content)
		// An urgent message that was not acknowledged would take this turn.
		assert.Equal(t, "Hello.", a.Next(later).Content)
		assert.NotContains(t, a.model.Await(2).Body, "Hello?")
		assert.Equal(t, 1, strings.Count(a.model.Await(2).Body, "Make it red"))
		assert.Regexp(t, `Paint it.*set_memory.*Make it red.*Stop!.*Stopped.*Hello\?`, a.model.Await(3).Body,
			"the history has them in place")
	})

	t.Run("ServesConversationsAtOnceAndKeepsThemApart", func(t *testing.T) {
		release := make(chan struct{})
		config := strings.NewReplacer("list_agents", "get_session_context", "memory: write", "awareness: read").Replace(llmAgentConfig)
		a := serveLLMAgent(testcli.New(t), config,
			turn{Text: "Hello, Eve.", After: release},
			turn{Calls: []mockmodel.Call{{Name: "get_session_context", Arguments: "{}"}}},
			turn{Text: "Hello, Bob."},
			turn{Text: "Eve."})
		slow := a.tellIn("one", abi.Advisory, "I am Eve")
		a.model.Await(0)
		assert.Equal(t, "Hello, Bob.", a.Next(a.tellIn("two", abi.Interrupt, "I am Bob")).Content)
		assert.Contains(t, a.model.Await(2).Last(), `"pending"`, "the tool that previews pending messages has answered")
		assert.NotContains(t, a.model.Await(2).Body, "Eve")

		close(release)
		assert.Equal(t, "Hello, Eve.", a.Next(slow).Content)
		a.Next(a.tellIn("one", abi.Advisory, "Who am I?"))
		assert.Equal(t, []string{"system", "user", "assistant", "user"}, a.model.Await(3).Roles())
		assert.NotContains(t, a.model.Await(3).Body, "Bob")
	})

	t.Run("ShowsALargeExchangeAbridged", func(t *testing.T) {
		a := serveLLMAgent(testcli.New(t), llmAgentConfig,
			turn{Text: "Noted."}, turn{Calls: []mockmodel.Call{remember}}, turn{Text: "That is long."}, turn{Text: "Teal."})
		for _, content := range []string{"I like teal", strings.Repeat("paste ", 20_000), "What do I like?"} {
			a.answer(content)
		}
		last := a.model.Await(3)
		assert.Equal(t, []string{"system", "user", "assistant", "user", "assistant", "user"}, last.Roles())
		assert.Regexp(t, `I like teal.*Noted.*paste.*cut from 120000 bytes.*That is long`, last.Body)
	})

	t.Run("IsToldWhatAFailedTurnDid", func(t *testing.T) {
		calls := turn{Calls: []mockmodel.Call{remember}}
		a := serveLLMAgent(testcli.New(t), strings.Replace(llmAgentConfig, "model: small", "model: small, maxSteps: 2", 1),
			calls, calls, turn{Text: "Yes."})
		assert.Contains(t, testcli.Decode[abi.Failure](t, a.answer("I like teal")).Error, "config.maxSteps")
		assert.Equal(t, "Yes.", a.answer("Did you note it?"))
		assert.Equal(t, []string{"system", "user", "user", "user"}, a.model.Await(2).Roles())
		assert.Contains(t, a.model.Await(2).Messages[2].Content, "set_memory")
	})

	t.Run("KeepsAnInterruptIfTheExchangeFails", func(t *testing.T) {
		a := serveLLMAgent(testcli.New(t), llmAgentConfig, turn{Stall: true}, turn{Status: 400, Text: "too long"}, turn{Text: "Stopped."})
		job := a.tell("advisory", "Paint it")
		a.model.Await(0)
		interrupt := a.tell("interrupt", "Stop")
		assert.Contains(t, testcli.Decode[abi.Failure](t, a.Next(job).Content).Error, "status 400: too long")
		assert.Equal(t, "Stopped.", a.Next(interrupt).Content)
		assert.Equal(t, []string{"system", "user"}, a.model.Await(2).Roles())
	})

	t.Run("SaysWhatToAdd", func(t *testing.T) {
		bare := "plugins: {entries: {helper: {plugin: llm-agent, config: {url: 'ORIGIN/v1', model: small}%s}}}"
		a := serveLLMAgent(testcli.New(t), fmt.Sprintf(bare, ""))
		grant := fmt.Sprintf("permissions: {http: [%q]}", a.model.Origin)
		assert.Contains(t, testcli.Decode[abi.Failure](t, a.answer("hi")).Error, grant)
		a.Printed.Await(t, "add to this plugin's entry")

		a = serveLLMAgent(testcli.New(t), fmt.Sprintf(bare, ", permissions: {http: ['ORIGIN']}"), turn{Status: 401})
		secret := fmt.Sprintf(`secrets: [{env: OPENAI_API_KEY, origin: %q, prefix: "Bearer "}]`, a.model.Origin)
		assert.Contains(t, testcli.Decode[abi.Failure](t, a.answer("hi")).Error, secret)
		require.Len(t, a.model.Requests(), 1)
		assert.Empty(t, a.model.Await(0).Authorization)
	})

	t.Run("ExplainsABadConfig", func(t *testing.T) {
		for want, change := range map[string][2]string{
			"config.url must be":                   {"url: ORIGIN", "url: "},
			`config.tools: "poll" is not`:          {"list_agents", "poll"},
			"config.parameters cannot have stream": {"model: small", "model: small, parameters: {stream: true}"},
		} {
			assert.Contains(t, serveLLMAgent(testcli.New(t), strings.Replace(llmAgentConfig, change[0], change[1], 1)).OK("status"), want)
		}
	})
}

func TestLLMAgentFollowsProvidersRules(t *testing.T) {
	t.Parallel()
	type turn = mockmodel.Turn
	calls := []mockmodel.Call{{Name: "list_agents", Arguments: "{}"}}
	// The subtests share a host, each with a conversation and with requests of its own.
	host := serveLLMAgent(testcli.New(t), llmAgentConfig)
	begin := func(t *testing.T, options mockmodel.Options, script ...turn) (ask func(content string) abi.Delivery, first int) {
		host.model.Configure(options).Add(script...)
		ask = func(content string) abi.Delivery { return host.Next(host.tellIn(t.Name(), abi.Advisory, content)) }
		return ask, len(host.model.Requests())
	}
	last := func() mockmodel.Request { return host.model.Await(len(host.model.Requests()) - 1) }

	t.Run("GeminiGetsItsSignatures", func(t *testing.T) {
		ask, first := begin(t, mockmodel.Options{Provider: mockmodel.Gemini}, turn{Calls: calls}, turn{Text: "One."}, turn{Text: "Two."})
		ask("one")
		assert.Equal(t, "Two.", ask("two").Content)
		assert.Equal(t, []string{mockmodel.Signature(first)}, last().Signatures)
		assert.Empty(t, host.model.Refusals())
	})

	t.Run("DeepSeekGetsItsReasoning", func(t *testing.T) {
		ask, _ := begin(t, mockmodel.Options{Provider: mockmodel.DeepSeek},
			turn{Calls: calls, Thinking: "Look."}, turn{Text: "One.", Thinking: "Say."}, turn{Text: "Two."})
		ask("one")
		assert.Equal(t, "Two.", ask("two").Content)
		assert.Equal(t, []string{"Look.", "Say."}, last().Thinking)
		assert.Empty(t, host.model.Refusals())
	})

	t.Run("MistralTakesPartsAndSteeringAfterATool", func(t *testing.T) {
		steered := make(chan struct{})
		ask, first := begin(t, mockmodel.Options{Provider: mockmodel.Mistral},
			turn{Calls: calls, After: steered}, turn{Text: "One.", Thinking: "Hm."}, turn{Text: "Two."})
		job := host.tellIn(t.Name(), abi.Advisory, "one")
		host.model.Await(first)
		host.tellIn(t.Name(), abi.Steering, "Make it red")
		close(steered)
		assert.Equal(t, "One.", host.Next(job).Content)
		assert.Equal(t, "Two.", ask("two").Content)
		assert.Regexp(t, `Make it red.*"type":"thinking".*two`, last().Body)
	})

	t.Run("CutOffCallFailsAndLeavesNothing", func(t *testing.T) {
		ask, _ := begin(t, mockmodel.Options{}, turn{Text: "Let me look.", Calls: calls, CutOff: true}, turn{Text: "Two."})
		assert.Contains(t, testcli.Decode[abi.Failure](t, ask("one").Content).Error, "cut off")
		assert.Equal(t, "Two.", ask("two").Content)
		assert.Equal(t, []string{"system", "user"}, last().Roles())
	})

	t.Run("HistoryPassesTheContextWindow", func(t *testing.T) {
		ask, _ := begin(t, mockmodel.Options{ContextWindow: 4000}, turn{Text: "One."}, turn{Text: "Two."})
		ask(strings.Repeat("one ", 500))
		assert.Equal(t, "Two.", ask(strings.Repeat("two ", 500)).Content)
		assert.Equal(t, []string{"system", "user"}, last().Roles())
	})
}

// oldHistory is a state value as the llm-agent of release d1d414e wrote it. CHANNEL stands for a channel's field.
const oldHistory = `[[` +
	`{"role":"user","content":"{\"from\":\"ann\",CHANNEL\"priority\":\"advisory\",\"type\":\"discovery\",\"messageId\":\"m1\",` +
	`\"content\":\"I like \u003cteal\u003e\"}"},` +
	`{"role":"assistant","content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"list_agents","arguments":"{}"}}]},` +
	`{"role":"tool","content":"{\"agents\":[]}","tool_call_id":"c1"},` +
	`{"role":"assistant","content":"Noted."}]]`

func TestLLMAgentCarriesOverOldHistories(t *testing.T) {
	t.Parallel()
	direct := strings.Replace(oldHistory, "CHANNEL", "", 1)
	inChannel := strings.Replace(oldHistory, "CHANNEL", `\"channelId\":\"ops\",`, 1)
	old := map[string]string{"agent/ann": direct, "channel/ops": inChannel, "agent/empty": "[]"}
	for n := range 20 { // more than one call moves
		old[fmt.Sprint("agent/a", n)] = direct
	}
	old["recent"] = marshal(slices.Collect(maps.Keys(old)))
	p := testcli.New(t)
	p.OK("call", "list_agents", "{}", "--as", "ann") // creates the database
	db := testenv.OpenSQL(t, p.DB())
	for key, value := range old {
		db.Run(`INSERT INTO macp_host_state VALUES ('helper', ?, ?)`, key, value)
	}

	config := strings.Replace(llmAgentConfig, "permissions: {", "permissions: {channels: [ops], ", 1) +
		"      agent: {channels: [ops]}\n      limits: {writesPerSecond: 25}\n"
	a := serveLLMAgent(p, config, mockmodel.Turn{Text: "Teal."}, mockmodel.Turn{Text: "Teal."})
	a.answer("What do I like?")
	a.Call("join_channel", fields{"channelId": "ops"})
	a.Next(testcli.Decode[abi.SendResult](t, a.Call("send_channel", fields{"channelId": "ops", "content": "And here?"})).MessageID)
	for n, want := range []string{direct, inChannel} {
		prompt := testcli.Decode[struct{ Messages []any }](t, a.model.Await(n).Body).Messages
		assert.JSONEq(t, want, marshal([][]any{prompt[1 : len(prompt)-1]}))
	}

	testenv.Until(t, "the old keys are deleted", func() bool {
		return db.Value(`SELECT count(*) FROM macp_host_state`) == "0"
	})
	assert.Contains(t, a.OK("conversations", "show", "helper", "--from", "a19"), "I like <teal>")
}
