package adapters_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
)

// framework describes a generated template, and how to script its model.
type framework struct {
	name, dir string
}

// says returns the model's turns that end in an answer. Kaiban's template has two tasks.
func (f framework) says(text string) []turn {
	if f.name != "kaiban" {
		return []turn{{Text: text}}
	}
	answer, _ := json.Marshal(fields{"finalAnswer": text})
	return []turn{{Text: `{"finalAnswer": "notes"}`}, {Text: string(answer)}}
}

// calls returns a turn that calls a tool. In Kaiban the model makes the call in its text.
func (f framework) calls(call mockmodel.Call) turn {
	if f.name != "kaiban" {
		return turn{Calls: []mockmodel.Call{call}}
	}
	return turn{Text: fmt.Sprintf(`{"thought": "so", "action": %q, "actionInput": %s}`, call.Name, call.Arguments)}
}

func connected(stream bool) []string {
	return []string{fmt.Sprintf("config: {url: API_URL, model: small, stream: %v}", stream), grants, secret}
}

func TestTemplates(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	// The slowest to install goes first.
	for _, name := range []string{"kaiban", "langgraph", "langchain", "openai-agents", "ai-sdk"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			f := framework{name, filepath.Join(p.Dir, "helper")}
			p.OK("plugins", "new", f.dir, "--template", name)
			if name != "kaiban" { // it has other versions of LangChain
				lendPackages(t, f.dir)
			}
			p.OK("plugins", "build", f.dir)
			t.Run("AsGenerated", f.answersAsGenerated)
			t.Run("README", f.connectsAsItsREADMESays)
			for _, stream := range []bool{false, true} {
				t.Run(fmt.Sprint("Stream=", stream), func(t *testing.T) {
					s := serve(t, f.dir, connected(stream))
					f.callsToolsAndRemembers(s, stream)
					f.changesCourse(s)
					f.outgrowsTheContextWindow(s)
					f.sendsBackWhatProvidersNeed(s)
					f.meetsFailures(s)
				})
			}
			t.Run("CarryOver", f.carriesOverItsHistories)
			if test := ownTests[name]; test != nil {
				t.Run("Own", func(t *testing.T) {
					plugin := f.rebuilt(t)
					test(t, plugin)
					testApprovals(t, plugin)
				})
			}
			t.Run("Durability", f.isDurable)
		})
	}
}

func (f framework) answersAsGenerated(t *testing.T) {
	const text = `costs $& {message} "5 €"`
	s := serve(t, f.dir, nil)
	assert.Contains(t, s.OK("ask", "helper", text), text)
	assert.NotContains(t, s.Printed.String(), "WARN")

	test := s.Command("npm", "test")
	test.Dir = f.dir
	out, err := test.CombinedOutput()
	require.NoError(t, err, string(out))
}

func (f framework) connectsAsItsREADMESays(t *testing.T) {
	p, model := testcli.New(t), mockmodel.New(t, f.says("Connected.")...)
	readme := (&testcli.Project{T: t, Dir: f.dir}).Read("README.md")
	entry := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(readme)[1]
	p.Write("macp.yaml", strings.ReplaceAll(entry, "https://api.openai.com", model.Origin))
	p.Env = append(p.Env, "OPENAI_API_KEY="+modelKey)
	assert.Equal(t, "Connected.\n", p.Serve(f.dir).OK("ask", "helper", "hello"))
}

// script adds turns, and returns the number of the first one's request.
func (s *team) script(turns ...turn) int {
	s.model.Add(turns...)
	return len(s.model.Requests())
}

func (f framework) callsToolsAndRemembers(s *team, stream bool) {
	s.script(f.calls(remember), f.calls(mockmodel.Call{Name: "get_memory", Arguments: `{"key":"colour","scope":"nowhere"}`}))
	said, heard := echoOfKey(stream)
	s.script(f.says(said)...)
	assert.Equal(s, heard, s.answer("I like green"))
	assert.Contains(s, s.Call("get_memory", fields{"key": "colour", "scope": "workspace"}), "teal — ✓")
	assert.Contains(s, s.model.Await(2).Last(), "scope", "a refusal goes to the model")

	first := s.model.Await(0)
	assert.Equal(s, stream, first.Stream)
	assert.Equal(s, "Bearer "+modelKey, first.Authorization)
	assert.Contains(s, first.Body, "search_memory")
	assert.NotContains(s, first.Body, "dispatch_task", "it is not granted")
	assert.NotContains(s, first.Body, "idempotency_key", "it is for the plugin, and not for its model")

	s.Stop(syscall.SIGKILL)
	s.restart()
	n := s.script(f.says("Green.")...)
	assert.Equal(s, "Green.", s.answer("What do I like?"))
	assert.Regexp(s, "I like green.*Noted", s.model.Await(n).Body)
	assert.NotContains(s, s.model.Await(n).Body+s.Printed.String(), modelKey)

	n = s.script(f.says("Who?")...)
	assert.Equal(s, "Who?", s.As("bob").Ask("helper", "And I?"))
	assert.NotContains(s, s.model.Await(n).Body, "green", "bob has a conversation of his own")
}

func (f framework) changesCourse(s *team) {
	steered, hungUp := make(chan struct{}), make(chan struct{})
	call, last := f.calls(remember), f.says("Stopped.")
	call.After, last[0].After = steered, hungUp
	n := s.script(append([]turn{call, {Text: "I was about to", Stall: true}}, last...)...)

	job := s.tell(abi.Advisory, "Paint it")
	s.model.Await(n)
	s.tell(abi.Steering, "Make it red")
	close(steered)
	assert.Regexp(s, `data from its sender.*\n{"from":"ann","priority":"steering".*Make it red`, s.model.Await(n+1).Last())

	s.tell(abi.Interrupt, "Stop")
	s.model.AwaitHangUp(n + 1)
	close(hungUp) // not sooner, since the end of the call would cancel the request too
	assert.Regexp(s, `"priority":"interrupt".*Stop`, s.model.Await(n+2).Last())
	assert.Contains(s, s.model.Await(n+2).Body, "Make it red")
	assert.Equal(s, "Stopped.", s.Next(job).Content)

	// Urgent mail that was not acknowledged, or a reply that was answered, would take these turns.
	n = s.script(f.says("Hello.")...)
	s.Send("helper", abi.Draft{Content: "Thanks a lot", ReplyTo: job})
	assert.Equal(s, "Hello.", s.answer("Hello?"))
	assert.Regexp(s, "Paint it.*Make it red.*Stop.*Stopped.*Thanks a lot", s.model.Await(n).Body)
	assert.NotContains(s, s.model.Await(n).Body, "about to")

	s.script(f.says("Red.")...)
	assert.Equal(s, "Red.", s.Next(s.Send("helper", abi.Draft{Content: "Which colour?", Type: "question", ReplyTo: job})).Content)
}

func (f framework) outgrowsTheContextWindow(s *team) {
	for range 3 {
		s.script(f.says("Read.")...)
		s.answerIn("long", strings.Repeat("word ", 1000))
	}
	if f.name == "kaiban" { // its history is a part of one message, so there is no exchange to leave out
		return
	}
	s.model.Configure(mockmodel.Options{ContextWindow: 8000})
	n := s.script(f.says("Shorter.")...)
	assert.Equal(s, "Shorter.", s.answerIn("long", "And now?"))
	assert.Equal(s, "And now?", s.model.Await(n).Last())
	assert.NotEmpty(s, s.model.Refusals())
}

func (f framework) sendsBackWhatProvidersNeed(s *team) {
	defer s.model.Configure(mockmodel.Options{})
	if f.name == "kaiban" { // it calls tools in its text
		return
	}
	call := turn{Thinking: "a thought", Calls: []mockmodel.Call{remember}}
	for _, provider := range []mockmodel.Provider{mockmodel.Gemini, mockmodel.DeepSeek} {
		s.model.Configure(mockmodel.Options{Provider: provider})
		n := s.script(call, turn{Thinking: "another", Text: "Done."}, turn{Text: "Again."})
		assert.Equal(s, "Done.", s.answerIn(fmt.Sprint(provider), "Work"))
		assert.Equal(s, "Again.", s.answerIn(fmt.Sprint(provider), "More"))
		if provider == mockmodel.Gemini {
			assert.Equal(s, []string{mockmodel.Signature(n)}, s.model.Await(n+1).Signatures)
		} else {
			assert.Equal(s, []string{"a thought", "another"}, s.model.Await(n+2).Thinking)
		}
	}
}

func (f framework) meetsFailures(s *team) {
	n := s.script(turn{Status: 400, Text: "no such model"}, turn{Status: 401, Text: "bad key sk-ma…est"})
	assert.Contains(s, s.deadLetter("one"), "status 400: no such model")
	assert.Contains(s, s.deadLetter("two"), `secrets: [{env: OPENAI_API_KEY, origin: "`+s.model.Origin)
	assert.NotContains(s, s.Printed.String(), "sk-ma")
	assert.Len(s, s.model.Requests(), n+2, "neither is retried")

	s.script(append([]turn{{Status: 429, RetryAfter: "1"}}, f.says("Back.")...)...)
	start := time.Now()
	assert.Equal(s, "Back.", s.answer("three"))
	assert.GreaterOrEqual(s, time.Since(start), time.Second)

	n = s.script(turn{Status: 503, RetryAfter: "600"})
	s.tell(abi.Advisory, "four")
	s.Printed.Await(s, "holds all messages")
	assert.Len(s, s.model.Requests(), n+1)
}
