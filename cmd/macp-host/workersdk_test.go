package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// The programs that the SDKs are for.
const sdkPython, sdkNode = "python3", "node"

// sdkPreludes open each of the tests' workers.
var sdkPreludes = map[string]string{
	sdkPython: `from macp_worker_sdk import *
ctx = load_bootstrap()
client, builder = ControlPlaneClient(ctx), MacpMessageBuilder.of(ctx)
`,
	sdkNode: `import { loadBootstrap, ControlPlaneClient, MacpMessageBuilder } from "./macp-worker-sdk/index.js";
const ctx = loadBootstrap(), client = new ControlPlaneClient(ctx), builder = MacpMessageBuilder.of(ctx);
`,
}

func sdkNeed(t *testing.T, programs ...string) {
	for _, program := range programs {
		testenv.Need(t, program)
	}
}

func sdkNeedLangGraph(t *testing.T) {
	sdkNeed(t, sdkPython)
	if exec.CommandContext(t.Context(), sdkPython, "-c", "import importlib.util as u; assert u.find_spec('langgraph')").Run() != nil {
		testenv.Missing(t, "langgraph for Python")
	}
}

// sdkHost serves in a folder that has both SDKs, as the binary writes them.
func sdkHost(t *testing.T) *testcli.Process {
	p := testcli.New(t)
	p.OK("runs", "sdk", "python", ".")
	p.OK("runs", "sdk", "node", ".")
	return p.Serve()
}

// sdkRun is an open decision, in which lead has proposed p1 and critic has yet to speak.
type sdkRun struct {
	*testcli.Project
	host      *testcli.Process
	program   string
	path      string
	bootstrap abi.Bootstrap
}

func sdkNewRun(t *testing.T, host *testcli.Process, program string) *sdkRun {
	t.Parallel()
	sdkNeed(t, program)
	r := &sdkRun{Project: &testcli.Project{T: t, Dir: host.Dir, Env: slices.Clone(host.Env)}, host: host, program: program, path: "/runs"}
	r.path += "/" + testcli.Decode[struct{ RunID string }](t, r.request(http.MethodPost, "", `{
		"mode": "live", "runtime": {"kind": "test"},
		"session": {"modeName": "macp.mode.decision.v1", "modeVersion": "1.2.3", "configurationVersion": "c7",
			"policyVersion": "policy.default", "ttlMs": 600000,
			"participants": [{"id": "lead"}, {"id": "critic"}], "context": {"amount": 12}},
		"kickoff": [{"from": "lead", "to": ["critic"], "kind": "proposal", "messageType": "Proposal",
			"payload": {"proposalId": "p1", "option": "go"}}]
	}`)).RunID
	r.seat("critic")
	return r
}

func (r *sdkRun) request(method, path, body string) string {
	r.Helper()
	status, reply := testcli.Request(r.Context(), http.DefaultClient, method, r.host.URL()+r.path+path, r.host.Token(), "", body)
	require.Contains(r, []int{http.StatusOK, http.StatusCreated}, status, reply)
	return reply
}

// seat gives later workers that participant's bootstrap, with a new key.
func (r *sdkRun) seat(participant string) {
	reply := r.request(http.MethodPost, "/bootstrap", fmt.Sprintf(`{"participantId":%q}`, participant))
	r.bootstrap = testcli.Decode[abi.Bootstrap](r, reply)
}

func (r *sdkRun) say(from, messageType, payload string) {
	r.request(http.MethodPost, "/messages", fmt.Sprintf(`{"from":%q,"messageType":%q,"payload":%s}`, from, messageType, payload))
}

func (r *sdkRun) propose(id string) {
	r.say("lead", "Proposal", fmt.Sprintf(`{"proposalId":%q,"option":"go"}`, id))
}

func (r *sdkRun) beginVoting() { r.say("lead", "Vote", `{"proposalId":"p1","vote":"APPROVE"}`) }

// said lists a participant's messages in the log, each as its type and its payload's values, in the order of their keys.
func (r *sdkRun) said(sender string) (lines []string) {
	for _, e := range testcli.Decode[[]abi.RunEvent](r, r.request(http.MethodGet, "/events?limit=1000", "")) {
		if e.Type != "message.received" {
			continue
		}
		m := testcli.Decode[struct {
			Sender, MessageType string
			Payload             map[string]any
		}](r, string(e.Data))
		delete(m.Payload, "commitmentId")
		line := m.MessageType
		for _, key := range slices.Sorted(maps.Keys(m.Payload)) {
			line += fmt.Sprint(" ", m.Payload[key])
		}
		if m.Sender == sender {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *sdkRun) awaitSaid(sender string, count int) {
	testenv.Until(r, "the worker has answered", func() bool { return len(r.said(sender)) >= count })
}

// through puts a proxy between later workers and the host. It numbers their requests from 1.
func (r *sdkRun) through(handle func(n int32, w http.ResponseWriter, request *http.Request, host http.Handler)) *atomic.Int32 {
	target, err := url.Parse(r.host.URL())
	require.NoError(r, err)
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handle(requests.Add(1), w, request, httputil.NewSingleHostReverseProxy(target))
	}))
	r.Cleanup(proxy.Close)
	r.bootstrap.Runtime.BaseURL = proxy.URL
	return &requests
}

func (r *sdkRun) launch(args ...string) *testcli.Process {
	text, err := json.Marshal(r.bootstrap)
	require.NoError(r, err)
	folder := testenv.WriteFiles(r, r.TempDir(), map[string]string{"bootstrap.json": string(text)})
	r.Env = append(r.Env, "MACP_BOOTSTRAP_FILE="+filepath.Join(folder, "bootstrap.json"))
	return r.Start(r.program, args...)
}

// work starts a worker, from whichever source is in the run's language.
func (r *sdkRun) work(python, node string) *testcli.Process {
	if r.program == sdkPython {
		return r.launch("-u", "-c", sdkPreludes[sdkPython]+python)
	}
	return r.launch("--input-type=module", "-e", sdkPreludes[sdkNode]+node)
}

// sdkExits wants a worker to end with that code, and returns what it printed.
func sdkExits(code int, worker *testcli.Process) string {
	worker.Helper()
	defer time.AfterFunc(testenv.Timeout, func() { _ = worker.Cmd.Process.Kill() }).Stop()
	_ = worker.Cmd.Wait()
	require.Equal(worker, code, worker.Cmd.ProcessState.ExitCode(), worker.Printed.String())
	return worker.Printed.String()
}

func TestWorkerSDKs(t *testing.T) {
	t.Parallel()
	host := sdkHost(t)
	both := func(name string, test func(*sdkRun)) {
		for _, program := range []string{sdkPython, sdkNode} {
			t.Run(name+"/"+program, func(t *testing.T) { test(sdkNewRun(t, host, program)) })
		}
	}

	t.Run("OnlyTheirSourceIsWritten", func(t *testing.T) {
		for written, source := range map[string]string{
			"macp_worker_sdk": "worker-python/macp_worker_sdk",
			"macp-worker-sdk": "worker-node",
		} {
			want, _ := fs.Glob(os.DirFS(testenv.Path(t, "sdk-guest/"+source)), "*.*")
			got, _ := fs.Glob(os.DirFS(filepath.Join(host.Dir, written)), "*")
			require.NotEmpty(t, got)
			assert.Equal(t, slices.DeleteFunc(want, func(name string) bool { return name == "tsconfig.json" }), got)
		}
	})

	both("TheContractsSnippetRunsAsWritten", func(r *sdkRun) {
		contract, err := os.ReadFile(testenv.Shared(r, "contracts/worker-bootstrap.txt"))
		require.NoError(r, err)
		_, snippets, _ := strings.Cut(string(contract), "Using the Python SDK")
		python, node, _ := strings.Cut(snippets, "Using the Node SDK")
		if r.program == sdkPython {
			sdkExits(0, r.launch("-c", "proposal_id, recipients = 'p1', ['lead']"+python+"assert events[0]['type'] == 'run.created'"))
			assert.Equal(r, []string{"Evaluation 0.85 p1 looks good APPROVE"}, r.said("critic"))
			return
		}
		node = "const proposalId = 'p1', recipients = ['lead'];" + node + "\nif (events[0].type !== 'run.created') process.exit(1);"
		dir := testenv.WriteFiles(r, r.TempDir(), map[string]string{"workers/risk.ts": node})
		require.NoError(r, os.CopyFS(filepath.Join(dir, "sdk", "node"), os.DirFS(filepath.Join(r.Dir, "macp-worker-sdk"))))
		require.Empty(r, api.Build(api.BuildOptions{
			AbsWorkingDir: dir, EntryPoints: []string{"workers/risk.ts"}, Outfile: "risk.mjs",
			Bundle: true, Write: true, Platform: api.PlatformNode, Format: api.FormatESModule,
		}).Errors)
		sdkExits(0, r.launch(filepath.Join(dir, "risk.mjs")))
		assert.Equal(r, []string{"Vote p1 acceptable risk approve"}, r.said("critic"))
	})

	both("EveryMessageIsAcceptedUntilItIsTooLate", func(r *sdkRun) {
		r.seat("lead")
		printed := sdkExits(0, r.work(`
for message in (
    builder.message("Proposal", {"proposal_id": "p2", "option": "wait"}), builder.signal("note", "hé", 0.5),
    builder.objection("p1", "high", "risky"), builder.vote("p1", "REJECT", "no"), builder.evaluation("p2", "APPROVE", 1, "late"),
    builder.commitment(ctx, "hold", False, "why"), builder.signal("later"),
):
    print(int(client.send_unless_late(message)))
print(client.get_run()["status"], *(s.proposal_id for s in client.history("Proposal")))`, `
for (const message of [
  builder.message("Proposal", { proposal_id: "p2", option: "wait" }), builder.signal("note", "hé", 0.5),
  builder.objection("p1", "high", "risky"), builder.vote("p1", "REJECT", "no"), builder.evaluation("p2", "APPROVE", 1, "late"),
  builder.commitment(ctx, "hold", false, "why"), builder.signal("later"),
]) console.log("%d", await client.sendUnlessLate(message));
console.log((await client.getRun()).status, ...(await client.history(["Proposal"])).map((s) => s.proposalId));`))
		assert.Equal(r, strings.Fields("1 1 1 1 0 1 0 completed p1 p2"), strings.Fields(printed))
		assert.Equal(r, []string{
			"Proposal go p1", "Proposal wait p2", "Signal 0.5 aMOp note", "Objection p1 risky high", "Vote p1 no REJECT",
			"Commitment hold lead c7 1.2.3 false policy.default why",
		}, r.said("lead"))
	})

	both("ARetriedMessageIsTakenOnce", func(r *sdkRun) {
		r.bootstrap.Runtime.TimeoutMs = 500
		accepted := make(chan struct{})
		r.through(func(n int32, w http.ResponseWriter, request *http.Request, host http.Handler) {
			switch n {
			case 1:
				host.ServeHTTP(httptest.NewRecorder(), request.WithContext(r.Context()))
				close(accepted)
				panic(http.ErrAbortHandler)
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 3:
				<-r.Context().Done()
			default:
				<-accepted
				host.ServeHTTP(w, request)
			}
		})
		sdkExits(0, r.work(`assert client.send_message(builder.evaluation("p1", "APPROVE", 1, "once"))["ack"]["duplicate"]`,
			`if (!(await client.sendMessage(builder.evaluation("p1", "APPROVE", 1, "once"))).ack.duplicate) process.exit(1);`))
		assert.Equal(r, []string{"Evaluation 1 p1 once APPROVE"}, r.said("critic"))
	})

	both("AFailureHasItsCodeAndTheKeyGoesNowhereElse", func(r *sdkRun) {
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { r.Error("a request went elsewhere") }))
		r.Cleanup(elsewhere.Close)
		r.Env = append(r.Env, "http_proxy="+elsewhere.URL, "HTTP_PROXY="+elsewhere.URL, "no_proxy=", "NO_PROXY=",
			"NODE_USE_ENV_PROXY=1", "NODE_NO_WARNINGS=1")
		r.through(func(n int32, w http.ResponseWriter, request *http.Request, host http.Handler) {
			switch n {
			case 1:
				host.ServeHTTP(w, request)
			case 2:
				http.Redirect(w, request, elsewhere.URL, http.StatusFound)
			default:
				panic(http.ErrAbortHandler)
			}
		})
		printed := sdkExits(0, r.work(`
for client in client, client, ControlPlaneClient(ctx, retry_ms=100):
    try:
        client.send_unless_late(builder.vote("p9", "APPROVE", ""))
    except ControlPlaneError as error:
        print(f"{error.status} {error.code} ({error})")`, `
for (const c of [client, client, new ControlPlaneClient(ctx, { retryMs: 100 })]) {
  await c.sendUnlessLate(builder.vote("p9", "APPROVE", "")).catch((e) => console.log("%s %s (%s)", e.status, e.code, e.message));
}`))
		assert.Regexp(r, `^400 INVALID_ENVELOPE .*there is no proposal "p9".*\n302 HTTP_302 .*\n0 UNREACHABLE .*no reply from http://127`,
			printed)
	})

	both("WaitingTakesOneRequest", func(r *sdkRun) {
		r.bootstrap.Runtime.TimeoutMs = 100
		requests := r.through(func(_ int32, w http.ResponseWriter, request *http.Request, host http.Handler) {
			host.ServeHTTP(w, request)
		})
		worker := r.work(`for said in client.messages(): print(said.sender, said.message_type)`,
			`for await (const said of client.messages()) console.log(said.sender, said.messageType);`)
		worker.Printed.Await(r, "lead Proposal")
		time.Sleep(time.Second) // in which a worker that polls, or times out, would ask again
		r.say("lead", "Commitment",
			`{"commitmentId":"c","action":"go","authorityScope":"all","reason":"so","modeVersion":"1.2.3","configurationVersion":"c7"}`)
		assert.Equal(r, []string{"lead", "Proposal", "lead", "Commitment"}, strings.Fields(sdkExits(0, worker)))
		assert.EqualValues(r, 2, requests.Load(), "one for the history, and one that waits")
	})

	both("WaitingEndsAtItsTimeout", func(r *sdkRun) {
		printed := sdkExits(0, r.work(`for said in client.messages(timeout_ms=200): print(said.proposal_id)`,
			`for await (const said of client.messages([], { timeoutMs: 200 })) console.log(said.proposalId);`))
		assert.Equal(r, "p1", strings.TrimSpace(printed))
	})

	both("ARelaunchedWorkerDoesNotAnswerTwice", func(r *sdkRun) {
		launch := func() *testcli.Process {
			return r.work(`run_function(lambda ctx, proposal: {"severity": "low", "reason": "hm"})`,
				`for await (const { proposalId } of client.proposals()) `+
					`await client.sendMessage(builder.objection(proposalId, "low", "hm"));`)
		}
		for range 70 { // so that the answer is on a later page than the proposal
			r.say("lead", "Signal", `{}`)
		}
		first := launch()
		r.awaitSaid("critic", 1)
		require.NoError(r, first.Cmd.Process.Kill())
		r.seat("critic")
		r.propose("p2")
		r.say("lead", "Objection", `{"proposalId":"p2"}`)
		second := launch()
		r.awaitSaid("critic", 2)
		r.beginVoting()
		sdkExits(0, second)
		assert.Equal(r, []string{"Objection p1 hm low", "Objection p2 hm low"}, r.said("critic"))
	})

	t.Run("ARelaunchedManagerDoesNotVoteTwice", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkNode)
		r.seat("lead")
		r.say("lead", "Vote", `{"proposalId":"p1","vote":"REJECT"}`)
		example := copyOfExample(t, "release")
		example.OK("runs", "sdk", "node", "workers")
		sdkExits(0, r.launch(filepath.Join(example.Dir, "workers", "manager.js")))
		assert.Equal(t, []string{"Vote p1 REJECT", "Commitment hold lead c7 1.2.3 false policy.default critic has not answered"},
			r.said("lead")[1:])
	})

	t.Run("ALateAnswerIsNotACrash", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		printed := sdkExits(0, r.work(`
def judge(ctx, proposal):
    client.send_message(builder.vote("p1", "ABSTAIN", "meanwhile"))
    return {"recommendation": "APPROVE"}
run_function(judge)`, ""))
		assert.Contains(t, printed, "too late")
		assert.Equal(t, []string{"Vote p1 meanwhile ABSTAIN"}, r.said("critic"))
	})

	t.Run("AnOutputThatIsNotAnAnswerIsExplained", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		printed := sdkExits(1, r.work(`
for output in {"recommendation": "maybe"}, {"recommendation": "APPROVE", "confidence": 85}:
    try:
        run_function(lambda ctx, proposal: output)
    except AnswerError as error:
        print(error)
run_function(lambda ctx, proposal: "Looks {fine} to me")`, ""))
		assert.Contains(t, printed, "recommendation must be one of APPROVE, REVIEW, BLOCK, REJECT, and not 'maybe'")
		assert.Contains(t, printed, "confidence must be a number from 0 to 1, and not 85")
		assert.Contains(t, printed, "no recommendation and no severity; add one, or map it with to_answer: 'Looks {fine} to me'")
		assert.Empty(t, r.said("critic"))
	})

	// CrewAI itself is not installed. The stand-in has the shape of Crew.kickoff and CrewOutput.
	const crew = `
from enum import Enum
from types import SimpleNamespace
class Crew:
    def kickoff(self, inputs=None):
        output = {"raw": "Done.", "json_dict": None, "pydantic": None, "tasks_output": []}
        return SimpleNamespace(**output | {
            "p1": {"json_dict": {"recommendation": "approve", "confidence": 0.5, "reason": f"{inputs['amount']} is fine"}},
            "p2": {"pydantic": SimpleNamespace(recommendation=None, severity=Enum("Severity", {"H": "High"}).H, reason="model")},
            "p3": {"raw": 'Not {"recommendation": "APPROVE"} {but}:\n~~~json\n{"recommendation": "BLOCK", "reason": "a {text}"}\n~~~'},
        }[inputs["proposal"]["proposalId"]])
`
	t.Run("ACrewAnswersInEachOfItsForms", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		r.propose("p2")
		r.propose("p3")
		worker := r.work(crew+"run_crew(Crew())", "")
		r.awaitSaid("critic", 3)
		r.request(http.MethodPost, "/cancel", "{}")
		sdkExits(0, worker)
		assert.Equal(t, []string{"Evaluation 0.5 p1 12 is fine APPROVE", "Objection p2 model high", "Evaluation 0 p3 a {text} BLOCK"},
			r.said("critic"))
	})

	t.Run("TheMappingsCanBeReplaced", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		r.work(crew+`run_crew(Crew(), to_input=lambda ctx, proposal: {"amount": ctx.participant_id, "proposal": proposal.payload},
    to_answer=lambda output: {"severity": "low", "reason": output.json_dict["reason"]})`, "")
		r.awaitSaid("critic", 1)
		assert.Equal(t, []string{"Objection p1 critic is fine low"}, r.said("critic"))
	})

	t.Run("AnInputIsNotTakenForTheAnswer", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		r.work(`
class Echo:
    def invoke(self, given):
        return {**given, "messages": [*given["messages"], '{"recommendation": "REVIEW", "reason": "its own"}']}
run_runnable(Echo(), to_input=lambda ctx, proposal: {"severity": "critical", "messages": ['{"severity": "high"}']})`, "")
		r.awaitSaid("critic", 1)
		assert.Equal(t, []string{"Evaluation 0 p1 its own REVIEW"}, r.said("critic"))
	})

	t.Run("AGraphOfMessagesWithACheckpointerNeedsNoMapping", func(t *testing.T) {
		r := sdkNewRun(t, host, sdkPython)
		sdkNeedLangGraph(t)
		r.work(`
import json
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
def model(state):
    asked = json.loads(state["messages"][-1].content)
    answer = json.dumps({"recommendation": "REVIEW", "reason": f"{asked['proposal']['option']} for {asked['amount']}"})
    return {"messages": [{"role": "assistant", "content": [{"type": "text", "text": answer}]}]}
run_graph(StateGraph(MessagesState).add_node(model).set_entry_point("model").compile(InMemorySaver()))`, "")
		r.awaitSaid("critic", 1)
		assert.Equal(t, []string{"Evaluation 0 p1 go for 12 REVIEW"}, r.said("critic"))
	})
}

func TestWorkerSDKsInTheReleaseExample(t *testing.T) {
	t.Parallel()
	sdkNeed(t, sdkNode)
	sdkNeedLangGraph(t)
	p := copyOfExample(t, "release")
	p.OK("plugins", "build", "plugins/security")
	p.OK("runs", "sdk", "python", "workers")
	p.OK("runs", "sdk", "node", "workers")

	type answer struct{ Sender, Recommendation, Reason string }
	type outcome struct {
		Action, Reason string
		Positive       bool `json:"outcome_positive"`
	}
	decide := func(args ...string) ([]answer, outcome) {
		start := strings.Fields("runs start release/go-no-go@1.0.0 --packs packs --manifests manifests/mixed --yes --json")
		session := testcli.Decode[abi.RunStateResult](t, p.OK(append(start, args...)...)).Session
		said := testcli.Decode[struct{ Evaluations []answer }](t, string(session.ModeState))
		return said.Evaluations, testcli.Decode[outcome](t, string(session.Resolution))
	}

	answers, decision := decide()
	assert.ElementsMatch(t, []answer{
		{"quality", "APPROVE", "the tests pass, and cover 84%"},
		{"operations", "APPROVE", "60% of the error budget is left"},
		{"security", "APPROVE", "no critical vulnerability is known"},
	}, answers)
	assert.Equal(t, outcome{"ship", "all three approve", true}, decision)

	answers, decision = decide("--template", "after-outage", "--input", "failingTests=2")
	assert.ElementsMatch(t, []answer{
		{"quality", "REJECT", "failing tests: 2"},
		{"operations", "REVIEW", "only 8% of the error budget is left"},
		{"security", "APPROVE", "no critical vulnerability is known"},
	}, answers)
	assert.Equal(t, outcome{"hold", "failing tests: 2", false}, decision)
}
