package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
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
		later := a.tell("advisory", "Hello?")
		a.tell("steering", "Make it red")
		close(steered)
		assert.Regexp(t, `"from":"ann","priority":"steering".*Make it red`, a.model.Await(1).Last())

		a.tell("interrupt", "Stop"+strings.Repeat("!", 200_000)) // over poll's budget
		a.model.AwaitHangUp(1)
		close(hungUp) // not sooner, since the end of the call would cancel the request too
		assert.Regexp(t, `"priority":"interrupt".*Stop`, a.model.Await(2).Last())
		assert.Equal(t, "Stopped.", a.Next(job).Content)
		// An urgent message that was not acknowledged would take this turn.
		assert.Equal(t, "Hello.", a.Next(later).Content)
		assert.NotContains(t, a.model.Await(2).Body, "Hello?")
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
