package js_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

type fields = map[string]any

func TestFromNewToAnAnswer(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	const dir = "my [plugins]/shout/"
	p := testcli.New(t)
	p.OK("plugins", "new", dir, "--template", "js")
	p.OK("plugins", "build", dir)
	out, err := p.Command("npm", "test", "--prefix", dir).CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, "HÉ\n", p.Serve(dir).OK("ask", "shout", "hé"))
	assert.NotContains(t, p.Read(dir+"plugin.wasm"), p.Dir)
	assert.Zero(t, strings.Count(p.Read(dir+"plugin.wasm"), "macp_ask"), "a plugin that never asks needs no journal")

	broken := func(source string) string {
		p.Write(dir+"index.js", source)
		return p.Fails(1, "plugins", "build", dir)
	}
	// These packages are in the project's own folder, so that npm does not remove them.
	for name, source := range map[string]string{
		"files":  `import "node:fs";`,
		"native": `require("./addon.node");`,
		"bomb":   `throw new Error("at import");`,
		"hog":    "for (const all = []; ; ) all.push(new Uint8Array(1 << 26));",
	} {
		p.Write("node_modules/"+name+"/index.js", source)
	}
	p.Write("node_modules/native/addon.node", "\x7fELF")
	assert.Contains(t, broken("\n\nconst = 1;"), "index.js:3:7: ")
	assert.Contains(t, broken("\nimport net from 'net'; net();"), `index.js:2:17: it imports "net", a part of Node.js`)
	assert.Contains(t, broken("import 'absent';"), `index.js:1:8: Could not resolve "absent"`)
	assert.Regexp(t, `index.js:2:8: this package cannot.*\n.*node_modules/files/index.js:1:8: it imports "node:fs"`,
		broken("import 'macp-host';\nimport 'files';"))
	assert.Regexp(t, `node_modules/native/index.js:1:\d+: it imports a native addon`, broken("import 'native';"))
	assert.Regexp(t, `(?s)a package failed as it was imported.*at import.*node_modules/bomb`, broken("import 'bomb';"))
	assert.Contains(t, broken("import 'hog';"), "memory")
}

func TestStrictTypeScriptNeedsNoAllowJs(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	p := testcli.New(t)
	p.OK("plugins", "new", "typed", "--template", "js")
	p.Write("typed/typed.ts", testdata(t, "typed.ts"))
	p.Write("typed/tsconfig.json",
		`{"compilerOptions": {"strict": true, "noEmit": true, "module": "nodenext", "target": "es2023"}, "files": ["typed.ts"]}`)
	const script = "cd typed && npm install --ignore-scripts --no-audit --prefer-offline typescript@7.1.2 && npx tsc"
	out, err := p.Command("sh", "-c", script).CombinedOutput()
	require.NoError(t, err, string(out))
}

const (
	key           = "made-up-for-this-test"
	probeManifest = `{"id": "probe", "tools": [{"name": "add"}], ` +
		`"hooks": [{"name": "message_sending"}, {"name": "before_tool_call"}], "watches": [{"kind": "tasks"}]}`
	probeConfig = `
plugins:
  entries:
    probe:
      config: {url: ORIGIN}
      env: {HUE: red}
      secrets: [{env: API_KEY, origin: ORIGIN}]
      permissions: {runs: true, http: [ORIGIN], direct: [ann, boss], workspace: {tasks: write}, intercept: {agents: [bob], tools: [add]}}
      limits: {maxAttempts: 2, memoryMB: 64}
`
)

// newServer answers only clients that run requests side by side, read a body as it comes, and hang up.
func newServer(t *testing.T) string {
	var met sync.WaitGroup
	met.Add(2)
	var seen sync.Map
	var payments atomic.Int32
	more, hungUp := make(chan struct{}), make(chan struct{})
	flush := func(w http.ResponseWriter, text string) {
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
	}
	await := func(r *http.Request, event <-chan struct{}) {
		select {
		case <-event:
		case <-r.Context().Done():
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/meet":
			met.Done()
			met.Wait()
			_, _ = io.Copy(w, r.Body)
		case "/drip":
			flush(w, "a\n😀"[:4])
			await(r, more)
			flush(w, "a\n😀"[4:])
		case "/more":
			close(more)
		case "/stall":
			flush(w, "")
			await(r, nil)
			close(hungUp)
		case "/hung-up":
			await(r, hungUp)
		case "/first":
			_, again := seen.LoadOrStore(r.URL.RawQuery, true)
			fmt.Fprint(w, !again)
		case "/pay":
			assert.EqualValues(t, 1, payments.Add(1), "a replay sends nothing")
			w.WriteHeader(http.StatusPaymentRequired)
			fmt.Fprint(w, "declined")
		case "/key":
			fmt.Fprint(w, r.Header.Get("Authorization") == key, " ", r.Header.Get("Authorization"))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAGuest(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	p, origin := testcli.New(t), newServer(t)
	source, err := os.ReadFile("testdata/probe.ts")
	require.NoError(t, err)
	// A project that knew nothing of macp-host, saved on Windows.
	p.Write("probe/package.json", "\ufeff"+`{"main": "src/probe.ts", "type": "module"}`)
	p.Write("probe/src/probe.ts", "\ufeff"+strings.ReplaceAll(string(source), "\n", "\r\n"))
	for _, name := range []string{
		"chair.js", "chair.test.js", "greeter.js", "hosts.test.js", "payer.js", "payer.test.js", "questions.test.js", "replay.test.js",
	} {
		p.Write("probe/src/"+name, testdata(t, name))
	}
	p.Write("probe/macp.plugin.json", probeManifest)
	p.OK("plugins", "build", "probe")
	p.Write("macp.yaml", strings.ReplaceAll(probeConfig, "ORIGIN", `"`+origin+`"`))
	p.Env = append(p.Env, "API_KEY="+key)
	ann := p.Serve("--yes", "probe").As("ann")
	do := func(name string) string { return ann.Ask("probe", name) }
	failure := func(name string) string { return testcli.Decode[abi.Failure](t, do(name)).Error }

	t.Run("Start", func(t *testing.T) {
		top := testcli.Decode[fields](t, do("atTop"))
		assert.Equal(t, []any{"red", "placeholder-for-API_KEY", fields{"url": origin}}, []any{top["hue"], top["key"], top["config"]})
		assert.Subset(t, top["granted"], []string{"send_direct", "dispatch_task", "query_context", "watch", "http_start"})
		assert.NotContains(t, top["granted"], "set_memory")
		assert.WithinDuration(t, time.Now(), time.UnixMilli(testcli.Decode[int64](t, do("clock"))), time.Hour)

		before := testcli.Decode[[]any](t, do("chance"))
		require.Zero(t, ann.Stop(syscall.SIGTERM))
		ann.Process = p.Serve("--yes", "probe")
		for i, value := range testcli.Decode[[]any](t, do("chance")) {
			assert.NotEqual(t, before[i], value, "each instance has its own randomness")
		}
	})
	t.Run("Handlers", func(t *testing.T) {
		const awkward = "\"quoted\" \\u0041 \x00\x1f\r\n é \u2028 😀"
		assert.Equal(t, []any{awkward, 1.0}, testcli.Decode[[]any](t, do(awkward)))
		assert.Equal(t, []string{`[1,["n"]]`, `[2,["n"]]`}, []string{do("count"), do("count")})
		assert.Equal(t, "[2]", do("failOnce"), "the effects of the first attempt are gone")
		assert.Equal(t, `["later",1]`, do("later"))
		assert.Equal(t, `"MACP_ERR_FORBIDDEN"`, do("refused"))
		assert.Equal(t, "[5,1]", do("context"))
		do("timer")
		assert.Equal(t, "ring", ann.Next("").Content)

		ann.Call("dispatch_task", fields{"title": "sweep"})
		testenv.Until(t, "the task is done", func() bool { return strings.Contains(ann.Call("list_tasks", fields{}), "SWEEP") })
	})
	t.Run("ToolsAndHooks", func(t *testing.T) {
		assert.JSONEq(t, `{"result": {"sum": 3, "caller": "ann"}}`,
			ann.Call("call_tool", fields{"name": "probe.add", "arguments": fields{"a": 1, "b": 2}}))
		assert.Contains(t, p.Fails(1, "call", "call_tool", `{"name": "probe.add", "arguments": {"a": 13}}`), "blocked the call: unlucky")
		ann.As("bob").Send("ann", abi.Draft{Content: "darn it"})
		assert.Equal(t, "d*** it", ann.Next("").Content)
	})
	t.Run("Fetch", func(t *testing.T) {
		assert.Equal(t, `["a","b"]`, do("parallel"))
		assert.Equal(t, `["a\n","😀"]`, do("stream"))
		assert.Equal(t, `"AbortError"`, do("abort"))
		assert.Equal(t, `"true `+strings.Repeat("*", len(key))+`"`, do("key"))
	})
	t.Run("Questions", func(t *testing.T) {
		assert.NotZero(t, strings.Count(p.Read("probe/plugin.wasm"), "macp_ask"))
		answer := func(question abi.Delivery) {
			ann.As("boss").Send("probe", abi.Draft{Content: strings.ToUpper(question.Content), ReplyTo: question.MessageID})
		}
		ann.As("boss").Call("poll", fields{}) // the boss has to exist to be asked
		both := ann.Send("probe", abi.Draft{Content: "askBoth"})
		a, b := ann.As("boss").Next(""), ann.As("boss").Next("")
		unanswered := ann.Send("probe", abi.Draft{Content: "askOrSleep"})
		ann.As("boss").Next("")
		require.Zero(t, ann.Stop(syscall.SIGTERM))
		ann.Process = p.Serve("--yes", "probe")
		answer(b)
		answer(a)
		assert.Equal(t, `["A","B"]`, ann.Next(both).Content)

		answered := ann.Send("probe", abi.Draft{Content: "askOrSleepLong"})
		answer(ann.As("boss").Next(""))
		assert.Equal(t, `"RACE"`, ann.Next(answered).Content)
		assert.Equal(t, `"MACP_ERR_NO_ANSWER"`, do("askTooLate"))
		assert.Equal(t, `"timer"`, ann.Next(unanswered).Content)
	})
	t.Run("AnExportedTurnRunsAsAUnitTest", func(t *testing.T) {
		boss := ann.As("boss")
		boss.Call("poll", fields{})
		id := ann.Send("probe", abi.Draft{Content: "pay"})
		boss.Send("probe", abi.Draft{Content: "50", ReplyTo: boss.Next("").MessageID})
		assert.Contains(t, ann.Next(id).Content, "50 was declined with 402")
		p.Write("turn.json", p.OK("turns", "export", id))
		out, err := p.Command("node", "--test", "probe/src/payer.test.js").CombinedOutput()
		require.NoError(t, err, string(out))
	})
	t.Run("Runs", func(t *testing.T) {
		propose := func(inputs fields) *testcli.Run {
			run := ann.StartRun("macp.mode.decision.v1", inputs, "probe", "ann", "bob")
			run.Say("ann", "Proposal", fields{"proposalId": "p", "option": "tea"})
			return run
		}
		objection := fields{"messageType": "Objection", "proposalId": "p", "severity": "low", "reason": "tea costs 5"}
		for _, fault := range []string{"", "error", "later"} {
			run := propose(fields{"price": 5, "fault": fault})
			assert.Equal(t, objection, run.Next("probe"))
			run.Say("ann", "Evaluation", fields{"proposalId": "p", "recommendation": "APPROVE"})
			run.Say("bob", "Evaluation", fields{"proposalId": "p", "recommendation": "REVIEW"})
			vote := fields{"messageType": "Vote", "proposalId": "p", "vote": "APPROVE", "reason": "heard [ann,bob]"}
			assert.Equal(t, vote, run.Next("probe"), "it objects once")
			assert.Subset(t, run.Next("probe"), fields{"messageType": "Commitment", "action": "buy", "outcomePositive": true})
		}
		assert.Equal(t, abi.EventWorkerFailed, propose(fields{"fault": "permanent"}).Next("probe")["messageType"])

		run := propose(fields{"price": 5, "patienceMs": 1})
		assert.Equal(t, objection, run.Next("probe"))
		assert.Subset(t, run.Next("probe"), fields{"messageType": "Vote", "reason": "heard []"})

		run = ann.StartRun("ext.multi_round.v1", nil, "ann", "probe")
		run.Say("ann", "Contribute", fields{"value": "tea"})
		assert.Equal(t, fields{"value": "tea!"}, run.Next("probe")["json"])

		out, err := p.Command("node", "--test", "probe/src/chair.test.js").CombinedOutput()
		require.NoError(t, err, string(out))
	})
	t.Run("Failures", func(t *testing.T) {
		before, _, _ := strings.Cut(string(source), "the line that throws")
		assert.Equal(t, fmt.Sprintf("Permanent: on purpose (src/probe.ts:%d)", strings.Count(before, "\n")+1), failure("throws"))
		assert.Contains(t, failure("hoard"), "limits.memoryMB")
		assert.Regexp(t, `(?i)stack`, failure("recurse"))
		assert.Contains(t, failure("hang"), "nothing is left to settle")
		assert.Equal(t, `[3,["attempts","n"]]`, do("count"))
	})
	t.Run("HalfAnEmoji", func(t *testing.T) {
		const repaired = "abc\ufffd"
		assert.Equal(t, repaired, do("half"))
		require.Equal(t, `"done"`, do("halves"))
		assert.Equal(t, "effect "+repaired, ann.Next("").Content)
		ann.Printed.Await(t, "logged "+repaired+"\ufffd")
		assert.Equal(t, []any{fields{repaired: repaired}, repaired}, testcli.Decode[[]any](t, do("storedHalves")))
		assert.Contains(t, failure("throwsHalf"), "Permanent: "+repaired)
		assert.JSONEq(t, `{"result": {"sum": 1, "caller": "abc\ufffd"}}`,
			ann.Call("call_tool", fields{"name": "probe.add", "arguments": fields{"a": 0, "b": 1}}))
		ann.As("bob").Send("ann", abi.Draft{Content: "cut"})
		assert.Equal(t, repaired, ann.Next("").Content)
	})
	t.Run("ListHasEveryEntry", func(t *testing.T) { assert.Equal(t, "150", do("many")) })
	t.Run("TestHosts", func(t *testing.T) {
		files := []string{"probe/src/hosts.test.js", "probe/src/questions.test.js", "probe/src/replay.test.js"}
		out, err := p.Command("node", append([]string{"--test"}, files...)...).CombinedOutput()
		require.NoError(t, err, string(out))
	})
	t.Run("RefusedWriteIsNotSeenInItsBatch", func(t *testing.T) {
		require.Zero(t, ann.Stop(syscall.SIGTERM))
		var last abi.SendResult
		for _, content := range []string{"optional", "afterOptional"} {
			input := fmt.Sprintf(`{"destinationAgentId": "probe", "content": %q}`, content)
			last = testcli.Decode[abi.SendResult](t, p.OK("call", "send_direct", input, "--as", "ann"))
		}
		ann.Process = p.Serve("--yes", "probe")
		assert.Equal(t, "[]", ann.Next(last.MessageID).Content)
	})
}
