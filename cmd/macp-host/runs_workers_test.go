package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const crewRef = "p/s@1"

var crewFolders = []string{"--packs", "packs", "--manifests", "agents"}

// withCrew has a scenario of boss and a, who run those shell scripts.
func withCrew(t *testing.T, boss, a string) *testcli.Project {
	p := withShell(t)
	p.Write("packs/p/pack.yaml", "{apiVersion: scenarios.macp.dev/v1, kind: ScenarioPack, metadata: {slug: p}}")
	p.Write("packs/p/scenarios/s/1/scenario.yaml", `{apiVersion: scenarios.macp.dev/v1, kind: ScenarioVersion, metadata: {name: S}, spec: {
    inputs: {schema: {properties: {note: {type: string, default: ""}}}},
    launch: {modeName: macp.mode.decision.v1, modeVersion: 1, configurationVersion: c, policyVersion: only-a-label, ttlMs: 600000,
      participants: [{id: boss, agentRef: boss}, {id: a, agentRef: a}], contextTemplate: {note: "{{ inputs.note }}"},
      kickoffTemplate: [{from: boss, to: [a], kind: proposal, payload: {proposal_id: p, option: "o{{ inputs.note }}"}}]}}}`)
	for id, script := range map[string]string{"boss": boss, "a": a} {
		p.Write(id+".sh", script)
		p.Write("agents/"+id+".json", fmt.Sprintf(`{"id":%q,"name":"N","framework":"custom",
			"entrypoint":{"type":"python_file","value":"%[1]s.sh"},
			"host":{"python":"sh","env":{"OWN":"kept","MACP_RUN_ID":"overruled"}}}`, id))
	}
	return p
}

func (p plane) launch(inputs ...object) string {
	p.Helper()
	answer := p.ok("/examples/run", object{"scenarioRef": crewRef, "inputs": append(inputs, nil)[0]})
	return "/runs/" + testcli.Decode[struct{ ControlPlane struct{ RunID string } }](p, answer).ControlPlane.RunID
}

func TestWorkerGetsItsBootstrapAndNothingElseOfTheHosts(t *testing.T) {
	t.Parallel()
	const printAndIgnoreTerm = `echo '{"ts":"now","message":"hello","n":1}'; printf 'odd \033[2J\n' >&2; trap "" TERM; `
	p := withCrew(t, reporter, printAndIgnoreTerm+reporter[len("#!/bin/sh\n"):])
	p.Env = append(p.Env, "MACP_API_KEY=operator", "CLOUD_SECRET=x",
		"https_proxy=http://proxy.test", "NO_PROXY=inner.test", "HTTP_PROXY=http://proxy.test")
	p.Write("macp.yaml", "runs: {passEnv: [REPORTS, MACP_*], packs: [packs], manifests: [agents]}\n")
	s := p.Serve()
	host := plane{t, s.URL(), "operator"}
	run := host.launch(object{"note": strings.Repeat("x", 200_000)})
	boss, a := takeReport(p, "boss"), takeReport(p, "a")
	assert.Len(t, a.bootstrap.Session.Context, 200_011)
	assert.Equal(t, "kept "+run+" only-a-label", a.env["OWN"]+" /runs/"+a.env["MACP_RUN_ID"]+" "+a.env["EXAMPLE_AGENT_POLICY_VERSION"])
	assert.Equal(t, "http://proxy.test inner.test", a.env["https_proxy"]+" "+a.env["NO_PROXY"])
	for _, name := range []string{"MACP_API_KEY", "CLOUD_SECRET", "HTTP_PROXY", "EXAMPLE_AGENT_CONTEXT_JSON"} {
		assert.NotContains(t, a.env, name)
	}
	for path, mode := range map[string]os.FileMode{a.env["MACP_BOOTSTRAP_FILE"]: 0o600, filepath.Dir(a.env["MACP_BOOTSTRAP_FILE"]): 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}
	for _, line := range []string{
		`policy \"only-a-label\" is not defined`,
		"variable=EXAMPLE_AGENT_CONTEXT_JSON",
		"stream=stdout text=hello fields=map[n:1]",
		`stream=stderr text="odd \x1b[2J"`,
	} {
		s.Printed.Await(t, line)
	}
	host.refuses("403 FORBIDDEN", run+"/bootstrap", object{"participantId": "a"})
	host.ok(run+"/cancel", "")
	boss.awaitGone(t)
	a.awaitGone(t) // which takes SIGKILL
}

func TestOnlyTheOperatorsFoldersStartProcesses(t *testing.T) {
	t.Parallel()
	p := withCrew(t, "touch ran", "touch ran")
	host := planeOf(p.Serve("--packs", "packs"))
	body := object{"scenarioRef": crewRef, "manifests": []string{filepath.Join(p.Dir, "agents")}, "workDir": p.Dir}
	host.refuses("404 AGENT_NOT_FOUND", "/examples/run", body)
	host.refuses("403 FORBIDDEN", "/internal/runs", body)
	body["bootstrapAgents"] = false
	holdsJSON(t, `{"hostedAgents":[],"controlPlane":{"submitted":true}}`, host.ok("/examples/run", body))
	body["submitToControlPlane"] = false
	holdsJSON(t, `{"controlPlane":{"submitted":false,"runId":null}}`, host.ok("/examples/run", body))
	holdsJSON(t, `{"total":1}`, host.ok("/runs"))
	assert.NoFileExists(t, filepath.Join(p.Dir, "ran"))
}

func TestRestartLaunchesUnfinishedWorkersAgainAndLeavesNoOrphans(t *testing.T) {
	t.Parallel()
	p := withCrew(t, reporter, "echo once >> a.log; sleep 600 & echo $! > a.pid")
	s := p.Serve(crewFolders...)
	host := planeOf(s)
	run := host.launch()
	boss := takeReport(p, "boss")
	testenv.Until(t, "a is done", func() bool { return strings.Contains(host.ok(run+"/workers"), `"done"`) })
	report{pids: strings.Fields(p.Read("a.pid"))}.awaitGone(t)
	require.NoError(t, os.RemoveAll(filepath.Join(p.Dir, "agents")))

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		s.Stop(signal)
		boss.awaitGone(t)
		testenv.Until(t, "the private folder is gone", func() bool {
			left, _ := filepath.Glob(filepath.Join(p.Dir, "tmp", "macp-*"))
			return left == nil
		})
		s = p.Serve()
		host = planeOf(s)
		again := takeReport(p, "boss")
		host.with(boss.bootstrap.Runtime.APIKey).refuses("401 UNAUTHENTICATED", run)
		boss = again
	}
	commit := commitment("boss")
	commit["payload"].(object)["policyVersion"] = "only-a-label"
	plane{t, boss.bootstrap.Runtime.BaseURL, boss.bootstrap.Runtime.APIKey}.ok(run+"/messages", commit)
	boss.awaitGone(t)
	assert.Equal(t, "once\n", p.Read("a.log"))
	assert.NotContains(t, typesOf(host.events(run)), "worker.failed")
}

func TestRunsWaitForRoomWithAllTheirWorkers(t *testing.T) {
	t.Parallel()
	p := withCrew(t, reporter, reporter)
	p.Write("macp.yaml", "runs: {passEnv: [REPORTS], maxWorkers: 3}\n")
	host := planeOf(p.Serve(crewFolders...))
	first := host.launch()
	boss, a := takeReport(p, "boss"), takeReport(p, "a")
	second := host.launch()
	// A request that starts nothing gives the second run's workers the time to start, if they could.
	host.ok(second + "/events?afterSeq=1000&waitMs=300")
	assert.NoDirExists(t, filepath.Join(p.Dir, "reports", "boss"))
	host.ok(first+"/cancel", "")
	assert.Equal(t, second, "/runs/"+takeReport(p, "boss").bootstrap.Run.RunID)
	assert.NoFileExists(t, boss.env["MACP_BOOTSTRAP_FILE"])
	assert.NoFileExists(t, a.env["MACP_BOOTSTRAP_FILE"])
}

func startCrew(more ...string) []string {
	return slices.Concat([]string{"runs", "start", crewRef}, crewFolders, more)
}

var runIDPattern = regexp.MustCompile(`Run ([0-9a-f-]{36})`)

func TestWorkerThatCannotStartIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	const crash = `printf 'Traceback\nNo module named \033[31mlanggraph\n' >&2; exit 3`
	p := withCrew(t, reporter, crash)
	command := p.Start(testcli.Binary, startCrew("--input", "note=\x1b[2J")...)
	command.Printed.Await(t, "failed      exit status 3\n          | Traceback\n          | No module named \\x1b[31mlanggraph")
	boss := takeReport(p, "boss")
	seen := plane{t, boss.bootstrap.Runtime.BaseURL, boss.bootstrap.Runtime.APIKey}.ok("/runs/" + boss.bootstrap.Run.RunID + "/events")
	assert.Contains(t, seen, `"participantId":"a","stranded":false`)
	assert.NotContains(t, seen, "Traceback", "other participants must not see a worker's output")
	assert.Contains(t, p.OK("runs", "list"), "running")

	assert.Contains(t, command.Printed.String(), `Warning: the run has no rules, since the policy "only-a-label" is not defined`)

	assert.Equal(t, 1, command.Stop(syscall.SIGHUP))
	boss.awaitGone(t)
	assert.NotContains(t, command.Printed.String(), "\x1b")
	assert.Equal(t, 1, command.Printed.Count("Traceback"))
	shown := p.OK("runs", "show", runIDPattern.FindStringSubmatch(command.Printed.String())[1])
	assert.Contains(t, shown, "No module named")
	assert.Contains(t, shown, "cancelled: the command was interrupted")

	p.Write("boss.sh", crash)
	out := p.Exec(startCrew("--json")...)
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "nobody is left who may send the Commitment")
	holdsJSON(t, `{"run":{"status":"cancelled"}}`, out.Stdout)

	require.NoError(t, os.Remove(filepath.Join(p.Dir, "a.sh")))
	assert.Regexp(t, `a cannot start: .*a\.json: entrypoint\.value: .*a\.sh: no such file`, p.Fails(1, startCrew()...))
	holdsJSON(t, `{"total":2}`, p.OK("runs", "list", "--json"))
}

func TestCommandTakesItsRunUpWhenTheOneThatWasTheHostGoes(t *testing.T) {
	t.Parallel()
	p := withCrew(t, reporter, "")
	first := p.Start(testcli.Binary, startCrew()...)
	abandoned := takeReport(p, "boss").bootstrap.Run.RunID
	second := p.Start(testcli.Binary, startCrew()...)
	before := takeReport(p, "boss")
	second.Printed.Await(t, "Proposal")
	first.Stop(syscall.SIGKILL)

	after := takeReport(p, "boss").bootstrap
	assert.Equal(t, before.bootstrap.Run.RunID, after.Run.RunID)
	commit := commitment("boss")
	commit["payload"].(object)["policyVersion"] = "only-a-label"
	plane{t, after.Runtime.BaseURL, after.Runtime.APIKey}.ok("/runs/"+after.Run.RunID+"/messages", commit)
	require.NoError(t, second.Cmd.Wait())
	assert.Regexp(t, `^Warning: .*\nRun .*\n.*Proposal.*\n.*Commitment.*\ncompleted: go\n$`, second.Printed.String())
	assert.NoDirExists(t, filepath.Join(p.Dir, "reports", "boss"), "the other run's worker is left for a host that stays")
	assert.Contains(t, p.OK("runs", "list", "--status", "running"), abandoned)
}

func TestRunsCommandsWithNoHost(t *testing.T) {
	t.Parallel()
	p := withCrew(t, reporter, reporter)
	assert.Contains(t, p.Exec("runs", "list").Stderr, "There is no bus")
	assert.Contains(t, p.Fails(2, startCrew("--input", "note")...), "KEY=VALUE")
	assert.Contains(t, p.Fails(1, startCrew("--input", "nose=1")...), `the nearest is "note"`)
	assert.Contains(t, p.Fails(1, "runs", "start", crewRef), "give --packs")
	assert.Contains(t, p.Fails(2, "runs", "list", "--status", "odd"), "--status must be one of")
	p.Write("policy.json", `{"policy_id":"only-a-label","mode":"macp.mode.task.v1","schema_version":1}`)
	p.OK("runs", "policy", "policy.json")
	assert.Contains(t, p.Fails(1, startCrew()...), "is for macp.mode.task.v1")

	s := p.Serve()
	host := planeOf(s)
	long, brief := host.create(decision())[len("/runs/"):], host.create(decision(inSession("ttlMs", 300)))[len("/runs/"):]
	s.Stop(syscall.SIGKILL)
	testenv.Until(t, "it has expired", func() bool {
		return strings.Contains(p.OK("runs", "show", brief), "failed: runtime session expired")
	})
	objection := object{"runId": long, "messageType": "Objection", "payload": object{"proposalId": "p", "reason": "too soon"}}
	p.OK("call", "run_send", jsonOf(objection), "--as", "a")
	p.OK("runs", "cancel", long, "--reason", "enough")
	assert.Regexp(t, `(?s)boss  Proposal    o\n.*a     Objection   too soon\ncancelled: enough\n$`, p.OK("runs", "show", long))
	assert.Contains(t, p.Fails(1, "runs", "cancel", brief), "has failed")
}

func TestReleaseExampleAsPlugins(t *testing.T) {
	testenv.Need(t, "true")
	t.Parallel()
	p, example := testcli.New(t), testenv.Path(t, "examples/release")
	require.NoError(t, os.CopyFS(filepath.Join(p.Dir, "manifests"), os.DirFS(filepath.Join(example, "manifests", "plugins"))))
	for _, name := range []string{"quality", "security", "operations", "manager"} {
		manifest, err := os.ReadFile(filepath.Join(example, "plugins", name, "macp.plugin.json"))
		require.NoError(t, err)
		p.Write("plugins/"+name+"/macp.plugin.json", string(manifest))
		p.OK("plugins", "build", filepath.Join(example, "plugins", name), "-o", "plugins/"+name+"/plugin.wasm")
	}
	start := func(more ...string) []string {
		args := []string{"runs", "start", "release/go-no-go@1.0.0", "--packs", filepath.Join(example, "packs"), "--manifests", "manifests"}
		return append(args, more...)
	}
	assert.Regexp(t, "(?s)take part in the runs that name it.*add --yes", p.Fails(1, start()...))
	assert.Contains(t, p.OK(start("--yes")...), "completed: ship")

	s := p.Serve()
	for flags, want := range map[string]string{
		"--template after-outage":                           `"canary","reason":"only 8% of the error budget is left"`,
		"--template after-outage --input canRollBack=false": `"hold","reason":"8% of the error budget is left, and there is no way back"`,
		"--input failingTests=1 --input version=3":          `"hold","reason":"failing tests: 1"`,

		"--input criticalVulnerabilities=2 --input coveragePercent=50": `"hold","reason":"critical vulnerabilities: 2"`,
	} {
		holdsJSON(t, `{"session":{"resolution":{"action":`+want+`}}}`, p.OK(start(append(strings.Fields(flags), "--yes", "--json")...)...))
	}

	// A plugin that the host has loaded takes the seat with its id in any run.
	// A plugin that was loaded by its path is loaded again after a restart.
	host := planeOf(s)
	bare := host.create(decision(inSession("participants", []object{{"id": "boss"}, {"id": "quality"}})))
	host.await(bare, "proposal.updated")
	p.Write("manifests/quality.json",
		`{"id":"quality","name":"Q","framework":"custom","entrypoint":{"type":"python_module","value":"none"},"host":{"python":"true"}}`)
	command := p.Start(testcli.Binary, start()...)
	command.Printed.Await(t, "security    Evaluation")
	s.Stop(syscall.SIGKILL)
	command.Printed.Await(t, "the host has gone")
	host = planeOf(p.Serve())
	run := "/runs/" + runIDPattern.FindStringSubmatch(command.Printed.String())[1]
	host.ok(run+"/messages", say("quality", "Evaluation", object{"proposalId": "release-2.4.0", "recommendation": "APPROVE"}))
	holdsJSON(t, `{"decodedPayload":{"action":"ship"}}`, string(host.await(run, "decision.finalized").Data))
	host.await(bare, "worker.failed")
	assert.Contains(t, host.ok(bare+"/workers"), `no plugin \"quality\" is loaded`)
}
