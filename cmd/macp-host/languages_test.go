package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// toolchain is one way to build a plugin that is not in Go.
type toolchain struct {
	name, template string
	// works is a shell command that succeeds if it is installed.
	works string
	// strict makes warnings errors.
	strict string
	// source is the template's handler, and probe what the tests put in its place.
	source, probe string
	// concurrent is a text of the probe, and what replaces it to make the probe concurrent and let it ask.
	concurrent [2]string
	sdkFile    string
	nativeTest string
}

const (
	cWarnings   = " -std=c11 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"
	cNativeTest = "cc" + cWarnings + " *.c -o plugin_test && ./plugin_test"
)

var toolchains = []toolchain{
	{
		name: "Rust", template: "rust", strict: "RUSTFLAGS=-Dwarnings",
		works:  `cargo -V && test -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)"`,
		source: "src/lib.rs", probe: "sdk-guest/rust/testdata/probe.rs", sdkFile: "macp-sdk/src/lib.rs", nativeTest: "cargo test --offline",
		concurrent: [2]string{"CONCURRENT: bool = false", "CONCURRENT: bool = true"},
	},
	{
		name: "Clang", template: "c", strict: "CC=clang" + cWarnings,
		works:  `"$(clang -print-prog-name=wasm-ld)" --version`,
		source: "plugin.c", probe: "sdk-guest/c/testdata/probe.c", sdkFile: "macp-sdk/macp.h", nativeTest: cNativeTest,
		concurrent: [2]string{"CONCURRENT false", "CONCURRENT true"},
	},
	{
		name: "Zig", template: "c", strict: "CC=zig cc" + cWarnings,
		works:  "zig version",
		source: "plugin.c", probe: "sdk-guest/c/testdata/probe.c", sdkFile: "macp-sdk/macp.h", nativeTest: cNativeTest,
		concurrent: [2]string{"CONCURRENT false", "CONCURRENT true"},
	},
}

func eachToolchain(t *testing.T, test func(*testcli.Project, toolchain)) {
	for _, tools := range toolchains {
		t.Run(tools.name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			if p.Command("sh", "-c", tools.works).Run() != nil {
				testenv.Missing(t, tools.name+" for WebAssembly")
			}
			p.Env = append(p.Env, tools.strict)
			test(p, tools)
		})
	}
}

func TestFromNewToAnAnswerInRustAndC(t *testing.T) {
	t.Parallel()
	eachToolchain(t, func(p *testcli.Project, tools toolchain) {
		const dir = "my [plugins]/3d/"
		p.Write("Cargo.toml", "[workspace]")
		p.OK("plugins", "new", dir, "--template", tools.template)
		nativeTest := func() (string, error) {
			test := p.Command("sh", "-c", tools.nativeTest)
			test.Dir = filepath.Join(p.Dir, dir)
			out, err := test.CombinedOutput()
			return string(out), err
		}
		out, err := nativeTest()
		require.NoError(p, err, out)

		p.Write(dir+tools.sdkFile, "an older SDK")
		assert.Equal(p, dir+"plugin.wasm\n", p.OK("plugins", "build", dir))
		built := p.Read(dir + "plugin.wasm")
		assert.Equal(p, []string{"macp_state_get"}, importedOperations(p.T, built))
		p.OK("plugins", "new", "elsewhere/3d", "--template", tools.template)
		p.OK("plugins", "build", "elsewhere/3d", "-o", "renamed.wasm")
		assert.Equal(p, []byte(built), []byte(p.Read("renamed.wasm")), "the digest does not depend on the folder")

		serve := func(plugin string) string {
			s := p.Serve(plugin)
			assert.Equal(p, "HELLO, \"3D\"\n", p.OK("ask", "3d", `hello, "3d"`))
			assert.Zero(p, s.Stop(syscall.SIGINT))
			return s.Printed.String()
		}
		serve("renamed.wasm")
		change := func(name, content string) {
			p.Write(dir+name, content)
			later := time.Now().Add(time.Second) // file times are coarse
			require.NoError(p, os.Chtimes(filepath.Join(p.Dir, dir, name), later, later))
		}
		change("target/generated.rs", "")
		change("other_test.c", "extern int nothing;\n")
		assert.NotContains(p, serve(dir), "has changed")

		source := p.Read(dir + tools.source)
		change(tools.source, strings.Replace(source, "answered + 1", "answered + 2", 1))
		out, err = nativeTest()
		require.Error(p, err, "the template's test can fail")
		assert.Regexp(p, `(?i)assertion`, out)

		change(tools.source, "not a program\n"+source)
		assert.Contains(p, p.Fails(1, "plugins", "build", dir), tools.source+":1")
		assert.Contains(p, serve(dir), "was built ("+tools.source, "the last good build is served, with a warning")
	})
}

func TestRustAndCOwnUpToMissingHandlers(t *testing.T) {
	t.Parallel()
	eachToolchain(t, func(p *testcli.Project, tools toolchain) {
		p.OK("plugins", "new", "probe", "--template", tools.template)
		p.OK("plugins", "build", "probe")
		for kind, name := range map[string]string{"tools": "do", "hooks": "message_sent"} {
			p.Write("probe/macp.plugin.json", marshal(fields{"id": "probe", kind: []fields{{"name": name}}}))
			s := p.Serve("--yes", "probe")
			assert.Contains(p, s.OK("status"), "its manifest lists "+kind+", and it has no handler")
			assert.Zero(p, s.Stop(syscall.SIGTERM))
		}
	})
}

func importedOperations(t *testing.T, wasm string) (names []string) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	module, err := runtime.CompileModule(t.Context(), []byte(wasm))
	require.NoError(t, err)
	for _, function := range module.ImportedFunctions() {
		if from, name, _ := function.Import(); from == abi.ImportModule {
			names = append(names, name)
		}
	}
	return names
}

func TestBuildSaysWhatToInstall(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	bin := t.TempDir()
	p.Env = append(p.Env, "PATH="+bin, "CC=", "RUSTC=")
	install := func(name, script string) {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	for _, template := range []string{"go", "rust", "c", "js"} {
		p.OK("plugins", "new", template, "--template", template)
	}
	assert.Contains(t, p.Fails(1, "plugins", "build", "go"), "install Go")
	assert.Contains(t, p.Fails(1, "plugins", "build", "rust"), "install Rust")
	assert.Contains(t, p.Fails(1, "plugins", "build", "js"), "install Node.js")
	assert.Contains(t, p.Fails(1, "plugins", "build", "c"), "install clang and lld")

	install("clang", "exit 1")
	assert.Contains(t, p.Fails(1, "plugins", "build", "c"), "install clang and lld")
	install("cargo", "exit 0")
	install("rustc", "echo "+filepath.Join(bin, "absent"))
	assert.Contains(t, p.Fails(1, "plugins", "build", "rust"), "rustup target add wasm32-unknown-unknown")
	install("rustc", "echo "+bin)
	assert.Contains(t, p.Fails(1, "plugins", "build", "rust"), `crate-type = ["cdylib"]`)

	p.Write("bare/macp.plugin.json", `{"id":"bare"}`)
	assert.Contains(t, p.Fails(1, "plugins", "build", "bare"), "none of *.go, Cargo.toml, package.json, *.c")
}

func TestBuildPassesOverACCThatCannotLinkWasm(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "zig")
	p := testcli.New(t)
	p.Env = append(p.Env, "CC=false")
	p.OK("plugins", "new", "shout", "--template", "c")
	build := p.Exec("plugins", "build", "shout")
	assert.Zero(t, build.Code)
	assert.Contains(t, build.Stderr, `CC is "false", which cannot link WebAssembly`)
}

// prober talks, as the agent ann, to a plugin that does the steps in a message.
type prober struct{ testcli.Agent }

// step is a verb and its arguments.
type step []any

type fields map[string]any

const probeConfig = `
plugins:
  entries:
    probe:
      config: {size: 3}
      env: {HUE: red}
      agent: {channels: [ops]}
      permissions: {channels: [ops], direct: [ann], intercept: {channels: [watched], agents: [bob], tools: [show]}}
      limits: {maxAttempts: 2}
    refuses: {config: {refuse: not today}}
`

const probeManifest = `{
	"id": "probe",
	"tools": [{"name": "do"}, {"name": "show"}, {"name": "nothing"}],
	"hooks": [{"name": "message_sending"}, {"name": "message_sent"}, {"name": "before_tool_call"}]
}`

func marshal(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func toProbe(kind, content string) abi.SendDirectInput {
	return abi.SendDirectInput{DestinationAgentID: "probe", Draft: abi.Draft{Type: kind, Content: content, NotifyOnFailure: true}}
}

func (s prober) ask(kind, content string) abi.Delivery {
	s.Helper()
	return s.Next(testcli.Decode[abi.SendResult](s, s.Call("send_direct", toProbe(kind, content))).MessageID)
}

// do returns the steps' results as JSON, or the notice of their failure.
func (s prober) do(steps ...step) string {
	s.Helper()
	return s.ask("steps", marshal(steps)).Content
}

// tell sends steps, and does not wait for their results.
func (s prober) tell(steps ...step) (messageID string) {
	s.Helper()
	return s.Send("probe", abi.Draft{Type: "steps", Content: marshal(steps)})
}

// doInOneBatch sends each list of steps while the host is down.
func (s *prober) doInOneBatch(messages ...[]step) (replies []abi.Delivery) {
	s.Helper()
	require.Zero(s, s.Stop(syscall.SIGTERM))
	var ids []string
	for _, steps := range messages {
		sent := s.OK("call", "send_direct", marshal(toProbe("steps", marshal(steps))), "--as", "ann")
		ids = append(ids, testcli.Decode[abi.SendResult](s, sent).MessageID)
	}
	s.Process = s.Serve("--yes", "probe")
	for _, id := range ids {
		replies = append(replies, s.Next(id))
	}
	return replies
}

const awkward = "\"quoted\" \\u0041 \x00\x1f\x7f\r\n\t/ é \u2028 😀"

func TestRustAndCGuests(t *testing.T) {
	t.Parallel()
	eachToolchain(t, func(p *testcli.Project, tools toolchain) {
		probe, err := os.ReadFile(testenv.Path(p, tools.probe))
		require.NoError(p, err)
		p.OK("plugins", "new", "probe", "--template", tools.template)
		p.Write("probe/"+tools.source, string(probe))
		build := p.Exec("plugins", "build", "probe")
		require.Zero(p, build.Code, build.Stderr)
		require.NotContains(p, build.Stderr, "cannot link", "this must be the compiler that built it")
		wasm := p.Read("probe/plugin.wasm")
		require.NotContains(p, importedOperations(p.T, wasm), "macp_ask", "a plugin that never asks needs no journal")

		for _, test := range []struct {
			name string
			run  func(*prober)
		}{
			{"Start", probeStart}, {"Text", probeText}, {"State", probeState}, {"Sends", probeSends}, {"Timers", probeTimers},
			{"Errors", probeErrors}, {"DirectCalls", probeDirectCalls}, {"Sizes", probeSizes}, {"JSON", probeJSON}, {"Base64", probeBase64},
			{"Tools", probeTools}, {"SendHooks", probeSendHooks}, {"ToolHook", probeToolHook},
			{"ConversationInABatch", probeConversationInABatch},
		} {
			p.Run(test.name, func(t *testing.T) {
				p := testcli.New(t)
				p.Write("macp.yaml", probeConfig)
				p.Write("probe/plugin.wasm", wasm)
				p.Write("probe/macp.plugin.json", probeManifest)
				test.run(&prober{p.Serve("--yes", "probe").As("ann")})
			})
		}

		p.Run("Conversations", func(t *testing.T) {
			p.Write("probe/"+tools.source, strings.Replace(string(probe), tools.concurrent[0], tools.concurrent[1], 1))
			p.OK("plugins", "build", "probe", "-o", "concurrent.wasm")
			probeConversations(t, p.Read("concurrent.wasm"))
			probeQuestions(serveConcurrentProbe(t, p.Read("concurrent.wasm")))
		})
	})
}

// goProbe does those steps of the other probes that probeConversations and probeQuestions use. It also fails at a payment.
const goProbe = `package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.Concurrent()
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if m.Type == "name" {
			return c.Reply(cmp.Or(m.Conversation, "none"))
		}
		if m.Type == "pay" {
			return pay(c, m.Content)
		}
		var steps [][4]any
		json.Unmarshal([]byte(m.Content), &steps)
		results := []any{}
		for _, step := range steps {
			results = append(results, take(c, step)...)
		}
		text, _ := json.Marshal(results)
		return c.Reply(string(text))
	})
}

func take(c *macp.Context, step [4]any) []any {
	a, _ := step[1].(string)
	switch step[0] {
	case "send in":
		return []any{c.Send(a, step[2].(string), macp.InConversation(step[3].(string)))}
	case "cancel":
		c.Cancel(a)
	case "conversation":
		return []any{c.Conversation()}
	case "history":
		history, _ := c.History(1000)
		return []any{append([]macp.HistoryEntry{}, history...)}
	case "append":
		c.AppendHistory(macp.HistoryEntry{Role: macp.RoleUser, Text: a})
	case "get private":
		var value any
		c.ConversationGet(a, &value)
		return []any{value}
	case "set private":
		c.ConversationSet(a, step[2])
	case "effect":
		var in macp.ConversationSetInput
		input, _ := json.Marshal(step[2])
		json.Unmarshal(input, &in)
		c.Do(in)
	case "stall":
		macp.Wait(macp.WaitInput{TimeoutMs: 3600000})
	case "ask":
		timeout, _ := step[3].(float64)
		return []any{ask(c, a, step[2].(string), time.Duration(timeout)*time.Millisecond)}
	case "ask both":
		answers := make([]any, 2)
		var group sync.WaitGroup
		for i := range answers {
			group.Go(func() { answers[i] = ask(c, a, step[2+i].(string), 0) })
		}
		group.Wait()
		return answers
	case "key":
		key, _ := c.IdempotencyKey(a)
		return []any{key}
	}
	return nil
}

func ask(c *macp.Context, agentID, content string, timeout time.Duration) string {
	answer, err := c.Ask(agentID, content, timeout)
	code, _ := errors.AsType[macp.Code](err)
	return answer.Content + string(code)
}

func pay(c *macp.Context, url string) error {
	c.Get("payments", new(int))
	amount := ask(c, "bob", "how much?", 0)
	body := fmt.Append(nil, amount, time.Now().UnixMilli(), macp.NewID())
	request, err := macp.HTTPStart(macp.HTTPStartInput{Method: "POST", URL: url, Body: body})
	var text []byte
	for err == nil {
		macp.Wait(macp.WaitInput{TimeoutMs: 60000, RequestIDs: []string{request.RequestID}})
		var part macp.HTTPReadResult
		part, err = macp.HTTPRead(macp.HTTPRequestInput{RequestID: request.RequestID})
		text = append(text, part.Body...)
		if part.Done {
			err = fmt.Errorf("%s was %s", amount, text)
		}
	}
	return macp.Permanent(err)
}

func main() {}`

// goProbeTest replays the turn in which goProbe has failed at a payment.
const goProbeTest = `package main

import (
	"fmt"
	"testing"

	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func TestReplay(t *testing.T) {
	r := macptest.Replay(t, "turn.json", macptest.Options{})
	fmt.Printf("%v; permanent %v; asked %s; unused %d; differed %d, %s\n",
		r.Err, r.Permanent, r.Sent[0].Content, len(r.Unused), len(r.Differed), r.Differed[0].Recorded.Op)
}`

func TestConcurrentGoGuest(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("plugins", "new", "probe")
	p.Write("probe/main.go", goProbe)
	p.OK("plugins", "build", "probe")
	probeConversations(t, p.Read("probe/plugin.wasm"))
	s := serveConcurrentProbe(t, p.Read("probe/plugin.wasm"))
	probeQuestions(s)

	id := s.tell(step{"ask both", "bob", "a", "b"})
	bob := s.As("bob")
	for _, question := range slices.Backward([]abi.Delivery{bob.Next(""), bob.Next("")}) {
		bob.Send("probe", abi.Draft{Content: strings.ToUpper(question.Content), ReplyTo: question.MessageID})
	}
	assert.JSONEq(t, `["A", "B"]`, s.Next(id).Content, "two goroutines ask before either has its answer")

	t.Run("AnExportedTurnRunsAsAUnitTest", func(t *testing.T) {
		p.Write("probe/turn.json", exportFailedPayment(t, p.Read("probe/plugin.wasm")))
		p.Write("probe/main_test.go", goProbeTest)
		out, err := p.Command("go", "test", "-C", "probe", "-v").CombinedOutput()
		require.NoError(t, err, string(out))
		assert.Contains(t, string(out), "50 was declined; permanent true; asked how much?; unused 0; differed 1, http_start")
	})
}

// exportFailedPayment returns the file of a turn of goProbe. The server that has declined the payment is gone by then.
func exportFailedPayment(t *testing.T, wasm string) string {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "declined") }))
	defer shop.Close()
	s := serveConcurrentProbe(t, wasm, shop.URL)
	id := s.Send("probe", abi.Draft{Type: "pay", Content: shop.URL + "/pay"})
	bob := s.As("bob")
	bob.Send("probe", abi.Draft{Content: "50", ReplyTo: bob.Next("").MessageID})
	assert.Contains(t, s.Next(id).Content, "50 was declined")
	return s.OK("turns", "export", id)
}

func TestAGoPluginThatNeverAsksDoesNotImportAsk(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	wasm, err := os.ReadFile(buildClerk(p))
	require.NoError(t, err)
	imported := importedOperations(t, string(wasm))
	assert.NotEmpty(t, imported)
	assert.NotContains(t, imported, "macp_ask")
}

func serveConcurrentProbe(t *testing.T, wasm string, origins ...string) *prober {
	p := testcli.New(t)
	p.Write("macp.yaml", "plugins: {entries: {probe: {permissions: {direct: [ann, bob], http: "+marshal(origins)+"}}}}")
	p.Write("probe/plugin.wasm", wasm)
	p.Write("probe/macp.plugin.json", `{"id": "probe"}`)
	s := &prober{p.Serve("--yes", "probe").As("ann")}
	s.As("bob").Call("poll", fields{}) // bob has to exist to be asked
	return s
}

func probeQuestions(s *prober) {
	id := s.tell(step{"key", "a"}, step{"key", ""}, step{"ask", "bob", awkward}, step{"key", "a"}, step{"key", ""})
	question := s.As("bob").Next("")
	assert.Equal(s, []string{"question", awkward}, []string{question.Type, question.Content})
	require.Zero(s, s.Stop(syscall.SIGTERM))
	s.Process = s.Serve("--yes", "probe")
	s.As("bob").Send("probe", abi.Draft{Content: "yes", ReplyTo: question.MessageID})
	results := testcli.Decode[[]string](s, s.Next(id).Content)
	require.Len(s, results, 5)
	assert.Equal(s, []string{"yes", results[0]}, results[2:4])
	assert.NotEqual(s, results[1], results[4])

	assert.JSONEq(s, `["MACP_ERR_NO_ANSWER"]`, s.do(step{"ask", "bob", "too late", 1}))
	assert.NotContains(s, s.As("bob").Call("poll", fields{}), "content", "no question is sent twice, or outlives its timeout")
}

// probeConversations needs a concurrent probe.
func probeConversations(t *testing.T, wasm string) {
	s := serveConcurrentProbe(t, wasm)
	tell := func(name, kind string, steps ...step) (messageID string) {
		in := toProbe(kind, marshal(steps))
		in.Conversation = name
		return testcli.Decode[abi.SendResult](s, s.Call("send_direct", in)).MessageID
	}
	do := func(name string, steps ...step) string { return s.Next(tell(name, "steps", steps...)).Content }
	setIn := func(name string, value int) step {
		return step{"effect", "conversation_set", fields{"key": "k", "value": value, "conversation": fields{"name": name, "from": "ann"}}}
	}
	get := step{"get private", "k"}

	stalled := tell("slow", "steps", step{"stall"}) // every other turn overlaps this one
	assert.Equal(s, "a", s.Next(tell("a", "name")).Content)
	assert.JSONEq(s, `[{"from":"ann","name":"a"}, null, 1, []]`,
		do("a", step{"conversation"}, get, step{"set private", "k", 1}, get, step{"append", "hi"}, step{"history"}))
	assert.JSONEq(s, `[null, [], null, 3]`, do("b", get, step{"history"}, setIn("c", 2), get, setIn("b", 3), get))
	assert.JSONEq(s, `[1, [{"role":"user","text":"hi"}], null]`, do("a", get, step{"history"}, step{"set private", "k", nil}, get))
	assert.JSONEq(s, `[null]`, do("a", get))
	assert.JSONEq(s, `[2]`, do("c", get))

	ids := testcli.Decode[[]string](s, do("a", step{"send in", "ann", "cancelled", "ticket"}, step{"send in", "ann", "kept", "ticket"}))
	do("a", step{"cancel", ids[0]})
	sent := s.Next("")
	assert.Equal(s, []string{"kept", "ticket"}, []string{sent.Content, sent.Conversation})

	s.Call("cancel", abi.CancelInput{MessageID: stalled})
	assert.Equal(s, abi.TypeCancelled, s.Next(stalled).Type)
}

// probeConversationInABatch checks that a plugin that is not concurrent loses no write to a conversation.
func probeConversationInABatch(s *prober) {
	replies := s.doInOneBatch(
		[]step{{"set private", "k", "discarded"}, {"give up", "no"}},
		[]step{{"conversation"}, {"get private", "k"}, {"set private", "k", 1}},
		[]step{{"get private", "k"}, {"append", "hi"}},
		[]step{{"history"}},
	)
	for i, want := range []string{`[null, null]`, `[1]`, `[[{"role":"user","text":"hi"}]]`} {
		assert.JSONEq(s, want, replies[i+1].Content)
	}
}

func probeStart(s *prober) {
	for range 2 {
		assert.JSONEq(s, `[["probe",{"size":3},"red"]]`,
			s.do(step{"warn", "mind the gap"}, step{"warn", "tiny"}, step{"warn", ""}, step{"settings"}))
	}
	s.Printed.Await(s, "text=tiny\n")
	assert.Regexp(s, `WARN.*text="mind the gap"`, s.Printed.String())

	s.Stop(syscall.SIGTERM)
	s.Write("probe/macp.plugin.json", `{"id":"refuses"}`)
	s.Serve("probe")
	assert.Contains(s, s.OK("status"), "not today")
}

func probeText(s *prober) {
	contents := []string{strings.Repeat(awkward, 1<<20/len(awkward)), strings.Repeat("\x00", 1<<20)} // the second is 6 MiB as JSON
	for n := range 9 {
		contents = append(contents, awkward+strings.Repeat("x", n))
	}
	for _, content := range contents {
		if reply := s.ask("echo", content).Content; reply != content {
			s.Errorf("%d bytes came back as %d: %.200q", len(content), len(reply), reply)
		}
	}
}

func probeState(s *prober) {
	assert.JSONEq(s, marshal([]any{nil, awkward}), s.do(
		step{"get", awkward}, step{"set", awkward, awkward}, step{"get", awkward},
		step{"set", "k/a", 1}, step{"set", "k/c", 3}, step{"set", "k/e", 5},
	))
	replies := s.doInOneBatch(
		[]step{{"set", "k/b", 2}, {"delete", "k/c"}, {"set", "k/a", 10}},
		[]step{{"set", "k/b", "discarded"}, {"set", "k/x", 0}, {"give up", "no"}},
		[]step{
			{"call", "state_get", fields{"key": "k/b"}}, {"get", "k/b"}, {"get", "k/c"}, {"get", awkward},
			{"effect", "state_set", fields{"key": "k/f", "value": 6}}, {"delete", "k/a"}, {"keys", "k/"},
		},
	)
	assert.JSONEq(s, `[{"value":null}, 2, null, `+marshal(awkward)+`, ["k/b","k/e","k/f"]]`, replies[2].Content)
	assert.JSONEq(s, `[["k/b","k/e","k/f"], 2]`, s.do(step{"keys", "k/"}, step{"get", "k/b"}))

	tooLong := strings.Repeat("k", 5000)
	replies = s.doInOneBatch(
		[]step{{"optional", "state_set", fields{"key": tooLong, "value": "refused"}}},
		[]step{{"keys", "kk"}, {"optional", "state_set", fields{"key": "kept", "value": 1}}},
		[]step{{"get", "kept"}},
	)
	assert.JSONEq(s, `[[]]`, replies[1].Content, "a refused write is not seen")
	assert.JSONEq(s, `[1]`, replies[2].Content)
	assert.Equal(s, "attempt 1", replies[2].Type)
}

func probeSends(s *prober) {
	s.Call("join_channel", abi.JoinChannelInput{ChannelID: "ops"})
	ids := testcli.Decode[[]string](s, s.do(step{"send", "ann", "to you"}, step{"broadcast", "ops", "to all", "steering"}))
	broadcast, sent := s.Next(""), s.Next("")
	assert.Equal(s, []string{ids[1], "ops", "to all"}, []string{broadcast.MessageID, broadcast.To, broadcast.Content})
	assert.Equal(s, abi.Steering, broadcast.Priority)
	assert.Equal(s, []string{ids[0], "ann", "to you"}, []string{sent.MessageID, sent.To, sent.Content})
	id := uuid.MustParse(ids[0])
	assert.Equal(s, "VERSION_7 RFC4122", fmt.Sprint(id.Version(), id.Variant()))
	assert.WithinDuration(s, time.Now(), time.Unix(id.Time().UnixTime()), time.Hour)

	join := fields{"channelId": "secret"}
	assert.JSONEq(s, "[]", s.do(step{"optional", "join_channel", join}, step{"set", "k", 1}))
	assert.Contains(s, s.do(step{"effect", "join_channel", join}, step{"set", "k", 2}), "MACP_ERR_FORBIDDEN")
	assert.JSONEq(s, "[1]", s.do(step{"get", "k"}))
}

func probeTimers(s *prober) {
	s.do(step{"schedule", "never", 0, []step{{"send", "ann", "cancelled"}}}, step{"unschedule", "never"})
	for _, setback := range []string{"none", "retry once", "fail once"} {
		s.do(step{"schedule", "t", 1, []step{{"send", "ann", setback}, {setback, "timer: " + setback}}})
		assert.Equal(s, setback, s.Next("").Content)
	}
	s.Printed.Await(s, "timer: fail once")
	assert.Equal(s, 1, s.Printed.Count("a timer failed"), "asking for a retry is not a failure")
	s.do(step{"schedule", "t", 0, []step{{"reply", "to whom?"}}})
	s.Printed.Await(s, "a timer or a tool has no message to reply to")
}

func probeErrors(s *prober) {
	for setback, want := range map[string]string{"retry once": "attempt 1", "fail once": "attempt 2"} {
		reply := s.ask("steps", marshal([]step{
			{"get", "k" + setback},
			{"set", "k" + setback, 1},
			{setback, setback},
			{"call", "state_get", fields{"key": setback}},
		}))
		assert.Equal(s, want, reply.Type)
		assert.JSONEq(s, `[null, {"value":true}]`, reply.Content)
	}
	failure := func(steps ...step) string { return testcli.Decode[abi.Failure](s, s.do(steps...)).Error }
	assert.Equal(s, `"no" 😀`, failure(step{"give up", `"no" 😀`}))
	assert.Contains(s, failure(step{"reply", ""}), "a reply cannot be empty")
	assert.Contains(s, failure(step{"get", ""}), "MACP_ERR_INVALID")
	assert.Regexp(s, "panic: .*the impossible", failure(step{"set", "k", 1}, step{"panic", "the impossible"}))
	assert.Regexp(s, `plugin says.*the impossible`, s.Printed.String())
	assert.JSONEq(s, "[null]", s.do(step{"get", "k"}))
}

func probeDirectCalls(s *prober) {
	results := testcli.Decode[[]struct {
		Code     abi.Code
		Metadata map[string]string
	}](s, s.do(step{"call", "list_goals", fields{}}, step{"call", "state_get", fields{"kye": "k"}}))
	assert.Equal(s, abi.ErrForbidden, results[0].Code)
	assert.Contains(s, results[0].Metadata["grant"], "goals")
	assert.Equal(s, abi.ErrInvalid, results[1].Code)
	assert.Equal(s, "kye", results[1].Metadata["field"])
}

func toolCall(name string, arguments fields) []string {
	return []string{"call", "call_tool", marshal(fields{"name": "probe." + name, "arguments": arguments}), "--as", "ann"}
}

func probeTools(s *prober) {
	do := func(steps ...step) []string { return toolCall("do", fields{"steps": steps}) }
	assert.JSONEq(s, marshal(fields{"result": fields{"caller": "ann", "arguments": fields{"text": awkward}}}),
		s.OK(toolCall("show", fields{"text": awkward})...))
	assert.JSONEq(s, `{"result": null}`, s.OK(toolCall("nothing", fields{})...))
	assert.JSONEq(s, `{"result": [1, false]}`, s.OK(do(step{"set", "k", 1}, step{"get", "k"}, step{"in hook"})...))
	assert.JSONEq(s, "[1]", s.do(step{"get", "k"}))
	s.OK(do(step{"send", "ann", "from a tool"})...)
	assert.Equal(s, "from a tool", s.Next("").Content)

	text := strings.Repeat("x", 1000)
	for want, steps := range map[string][]step{
		"not today":              {{"give up", "not today"}},
		"no message to reply to": {{"reply", "to whom?"}},
		"over the 8 MiB":         {{"fill", "a", text, 3000}, {"get", "a"}, {"get", "a"}},
	} {
		assert.Contains(s, s.Fails(1, do(append(steps, step{"set", "k", 2})...)...), want)
	}
	assert.JSONEq(s, "[1, null]", s.do(step{"get", "k"}, step{"get", "a"}))
}

func probeSendHooks(s *prober) {
	send := func(content string) (int, string) { return s.Op("bob", "send_direct", direct("ann", content)) }
	s.Call("join_channel", abi.JoinChannelInput{ChannelID: "watched"})
	s.OK("call", "join_channel", `{"channelId":"watched"}`, "--as", "bob")

	_, sent := send("observe")
	assert.Equal(s, "observe", s.Next("").Content)
	s.Printed.Await(s, "text="+testcli.Decode[abi.SendResult](s, sent).MessageID)
	assert.NotContains(s, s.OK("audit", "probe"), "changed the content")

	status, body := send("refuse")
	assert.Equal(s, http.StatusForbidden, status)
	assert.Contains(s, body, `cancelled the message: not \"that\"`)
	status, body = send("fail")
	assert.Equal(s, http.StatusServiceUnavailable, status)
	assert.Contains(s, body, "out of order")

	send("change")
	assert.JSONEq(s, `{"from":"bob", "agent":"ann", "channel":"", "type":"discovery", "inHook":true}`, s.Next("").Content)
	s.Op("bob", "send_channel", `{"channelId":"watched", "content":"change", "type":"alert"}`)
	assert.JSONEq(s, `{"from":"bob", "agent":"", "channel":"watched", "type":"alert", "inHook":true}`, s.Next("").Content)
}

func probeToolHook(s *prober) {
	show := func(word string) []string { return toolCall("show", fields{"word": word}) }
	assert.JSONEq(s, `{"result": {"caller":"ann", "arguments": {"tool":"probe.show", "caller":"ann"}}}`, s.OK(show("change")...))
	assert.Regexp(s, `blocked the call: not \\?"that`, s.Fails(1, show("refuse")...))
	assert.Regexp(s, "before_tool_call of plugin probe failed.*out of order", s.Fails(1, show("fail")...))
}

func probeSizes(s *prober) {
	// Each value is about 3 MiB as JSON.
	text := awkward + strings.Repeat("x", 1000)
	fill := func(key string) step { return step{"fill", key, text, 3000} }
	filled := func(key string) step { return step{"filled", key, text, 3000} }
	replies := s.doInOneBatch(
		[]step{fill("a")},
		[]step{fill("b"), fill("c")}, // fits in a call of its own
		[]step{fill("d"), fill("e"), fill("f")},
	)
	assert.Equal(s, []string{"attempt 1", "attempt 1"}, []string{replies[0].Type, replies[1].Type})
	assert.Contains(s, replies[2].Content, "effects are over the 8 MiB")
	assert.JSONEq(s, "[true,true,false]", s.do(filled("a"), filled("c"), filled("d")))
	assert.NotContains(s, s.Printed.String(), "a batch failed")

	// Together these are more than the plugin's memory.
	for _, reply := range s.doInOneBatch(slices.Repeat([][]step{{{"allocate", 16 << 20}}}, 9)...) {
		assert.JSONEq(s, "[]", reply.Content)
	}
	assert.NotContains(s, s.Printed.String(), "a batch failed")
}

// probeJSON holds the SDK's reader to encoding/json, on texts with a few bytes changed.
func probeJSON(s *prober) {
	const seed = ` {"a":[0,-12.5e+3,1E2,true,false,null,{},[]],` +
		`"é\n":"\"\\\/\b\f\r\t\u00e9\ud83d\ude00😀","b":123456789012345678901234567890} `
	texts := []string{seed, "", "-", "01", "1.", ".5", "+1", "[1,]", "[,1]", `{"a":1,}`, "{1:2}", `"\u+123"`, "nul", "1 2", "\ufeff1"}
	random := rand.New(rand.NewPCG(1, 2))
	for len(texts) < 2000 {
		const alphabet = "\"\\,:[]{}0189-+.eEudD \t\x00\x10"
		at := random.IntN(len(seed) - 2)
		text := seed[:at] + string(alphabet[random.IntN(len(alphabet))])[:random.IntN(2)] + seed[at+random.IntN(3):]
		if utf8.ValidString(text) {
			texts = append(texts, text)
		}
	}
	exactly := func(text string) (v any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(s, decoder.Decode(&v))
		return v
	}
	for i, got := range s.each("parse", texts) {
		want := "null"
		if json.Valid([]byte(texts[i])) {
			want = "[" + texts[i] + "]"
		}
		assert.Equal(s, exactly(want), exactly(got), "%q", texts[i])
	}

	quoted := []string{
		`"\ud83d\ude00"`, `"\uD83D"`, `"\ude00\ud83d"`, `"\ud83d\ud83d\ude00"`, `"\ud83d\n"`, `"\ud83d\u0041"`,
		`"\u0000\u007f\u0080\u07ff\u0800\uffff\b\f\/"`,
	}
	for i, got := range s.each("unquote", quoted) {
		assert.Equal(s, exactly(quoted[i]), exactly(got), quoted[i])
	}

	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	assert.Equal(s, []string{nested(129), "null", "null"}, s.each("parse", []string{nested(128), nested(129), nested(400_000)}))

	var ints []step
	for _, n := range []json.Number{
		"9223372036854775807", "-9223372036854775808", "0",
		"9223372036854775808", "-9223372036854775809", "1.5",
	} {
		ints = append(ints, step{"int", n})
	}
	assert.Equal(s, "[9223372036854775807,-9223372036854775808,0,null,null,null]", s.do(ints...))
}

// each does one step for each text, and returns the results as JSON.
func (s prober) each(verb string, texts []string) (results []string) {
	s.Helper()
	var steps []step
	for _, text := range texts {
		steps = append(steps, step{verb, text})
	}
	for _, result := range testcli.Decode[[]json.RawMessage](s, s.do(steps...)) {
		results = append(results, string(result))
	}
	require.Len(s, results, len(texts))
	return results
}

func probeBase64(s *prober) {
	texts := []string{"", "a", "ab", "abc", awkward}
	for i, got := range s.each("encode", texts) {
		assert.Equal(s, marshal([]byte(texts[i])), got)
	}
	var bytes []byte
	var encoded []string
	for b := range 256 {
		bytes = append(bytes, byte(b))
		encoded = append(encoded, base64.StdEncoding.EncodeToString(bytes))
	}
	for i, got := range s.each("base64", encoded) {
		assert.Equal(s, encoded[i], testcli.Decode[string](s, got))
	}
	bad := []string{"QQ", "Q===", "====", "QQ=Q", "QQ==QQ==", "QU J", "QU-_", "QUé"}
	assert.Equal(s, slices.Repeat([]string{"null"}, len(bad)), s.each("base64", bad))
}
