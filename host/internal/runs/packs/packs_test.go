package packs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

const (
	head         = "apiVersion: scenarios.macp.dev/v1\n"
	scenarioFile = "my folder/scenarios/s/1.10/scenario.yaml"
	templateFile = "my folder/scenarios/s/1.10/templates/any.yml"
)

var good = map[string]string{
	"my folder/pack.yaml": head + "kind: ScenarioPack\nmetadata: {slug: p, name: P}\n",
	"no-pack/notes.txt":   "",
	scenarioFile: head + `kind: ScenarioVersion
metadata: {name: Größe, tags: [one, p]}
spec:
  inputs:
    schema:
      properties:
        n: {type: number, default: 1}
        who: {type: string, default: no}
        day: {type: string, format: date, default: 2026-03-29}
        deep: {default: {list: [7]}}
  launch:
    modeName: macp.mode.decision.v1
    modeVersion: 1.10
    configurationVersion: c
    ttlMs: 1000
    participants: [{id: a, role: r, agentRef: agent-a}, {id: b, agentRef: agent-b}]
    contextTemplate:
      n: "{{inputs.n}}"
      text: "{{ inputs.who }} has {{ inputs.n }} of {{ inputs.deep }} on {{ inputs.day }}"
      nested: [{item: "{{ inputs.deep.list.0 }}"}, null, "{{ other }}"]
    metadataTemplate: {kept: 1, list: [1, 2]}
    kickoffTemplate:
      - {from: b, to: [a], kind: proposal, payload: {proposal_id: "{{ inputs.who }}", option: 0123}}
      - {from: a, to: [b], kind: context}
  execution: {tags: [two, one], requester: {actorId: someone}}
`,
	templateFile: head + `kind: ScenarioTemplate
metadata: {slug: default}
spec:
  defaults: {n: 2, who: ann}
  overrides:
    launch: {ttlMs: 5, metadataTemplate: {list: [3], source: mine}}
`,
}

// compile takes the good pack, with one text in one file replaced.
func compile(t *testing.T, choice Choice, edit ...string) (*Compiled, error) {
	files := maps.Clone(good)
	if edit != nil {
		require.Contains(t, files[edit[0]], edit[1])
		files[edit[0]] = strings.Replace(files[edit[0]], edit[1], edit[2], 1)
	}
	choice.ScenarioRef = cmp.Or(choice.ScenarioRef, "p/s@1.10")
	return Compile([]string{testenv.WriteFiles(t, t.TempDir(), files)}, choice)
}

func TestCompileFillsInTheDefaults(t *testing.T) {
	c, err := compile(t, Choice{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"mode":"sandbox","runtime":{"kind":"rust","version":"v1"},
		"session":{"modeName":"macp.mode.decision.v1","modeVersion":"1.10","configurationVersion":"c",
			"ttlMs":1000,"initiatorParticipantId":"b",
			"participants":[{"id":"a","role":"r","transportIdentity":"agent://agent-a"},{"id":"b","transportIdentity":"agent://agent-b"}],
			"context":{"n":1,"text":"no has 1 of {\"list\":[7]} on 2026-03-29","nested":[{"item":7},null,"{{ other }}"]},
			"metadata":{"source":"example-service","sourceRef":"p/s@1.10","template":"default","kept":1,"list":[1,2]}},
		"kickoff":[
			{"from":"b","to":["a"],"kind":"proposal","messageType":"Proposal","payload":{"proposal_id":"no","option":"0123"}},
			{"from":"a","to":["b"],"kind":"context","messageType":"Signal"}],
		"execution":{"tags":["example","p","s","two","one"],"requester":{"actorId":"someone"}}}`, string(shape.Encode(c.ExecutionRequest)))

	c, err = compile(t, Choice{}, scenarioFile, "kickoffTemplate", "unused")
	require.NoError(t, err)
	assert.Equal(t, "a", c.ExecutionRequest.Session.Initiator)
}

func TestLikelyMistakesAreWarnedOf(t *testing.T) {
	for want, edit := range map[string][2]string{
		"{{ input.n }} stays as it is":                                      {"{{ other }}", "{{ input.n }}"},
		`the initiator, "bos", is not a participant`:                        {"from: b,", "from: bos,"},
		`kickoffTemplates is ignored; the nearest key is "kickoffTemplate"`: {"kickoffTemplate", "kickoffTemplates"},
	} {
		c, err := compile(t, Choice{}, scenarioFile, edit[0], edit[1])
		require.NoError(t, err)
		assert.Regexp(t, "scenario.yaml: .*"+regexp.QuoteMeta(want), strings.Join(c.Warnings, "\n"))
	}
	c, _ := compile(t, Choice{}, scenarioFile, "{{ other }}", "plain")
	assert.Empty(t, c.Warnings)
}

func TestCallerBeatsTemplateAndIsSubstitutedOnce(t *testing.T) {
	c, err := compile(t, Choice{TemplateID: "default", Mode: "live", Inputs: []byte(`{"n":12345678901234567890,"who":"\"{{ inputs.n }}"}`)})
	require.NoError(t, err)
	s := c.ExecutionRequest.Session
	assert.Contains(t, string(s.Context), `"n":12345678901234567890,`)
	assert.Contains(t, string(s.Context), `"text":"\"{{ inputs.n }} has 12345678901234567890 of`)
	assert.JSONEq(t, `{"source":"mine","sourceRef":"p/s@1.10","template":"default","kept":1,"list":[3]}`, string(s.Metadata))
	assert.EqualValues(t, 5, s.TTLMs)

	c, err = compile(t, Choice{TemplateID: "default", Arguments: map[string]string{"who": "007", "n": "7"}})
	require.NoError(t, err)
	assert.Contains(t, string(c.ExecutionRequest.Session.Context), `"text":"007 has 7 of`)
}

func TestErrorsNameTheFileAndTheField(t *testing.T) {
	for _, c := range []struct {
		choice     Choice
		edit       []string
		code, want string
	}{
		{Choice{ScenarioRef: "p/s"}, nil, runs.InvalidScenarioRef, "PACK/SCENARIO@VERSION"},
		{Choice{ScenarioRef: "/s@1"}, nil, runs.InvalidScenarioRef, "PACK/SCENARIO@VERSION"},
		{Choice{ScenarioRef: "my folder/s@1.10"}, nil, runs.PackNotFound, `the nearest is "p"`},
		{Choice{ScenarioRef: "p/../scenarios/s@1.10"}, nil, runs.ScenarioNotFound, `the nearest is "s"`},
		{Choice{ScenarioRef: "p/s@1.1"}, nil, runs.VersionNotFound, `the nearest is "1.10"`},
		{Choice{TemplateID: "any"}, nil, runs.TemplateNotFound, `the nearest is "default"`},
		{Choice{Inputs: []byte(`{"n":"1"}`)}, nil, runs.ValidationError, "inputs.n: got string"},
		{Choice{Inputs: []byte(`{"day":"soon"}`)}, nil, runs.ValidationError, "inputs.day"},
		{Choice{Inputs: []byte(`[]`)}, nil, runs.ValidationError, "inputs must be an object"},
		{Choice{Arguments: map[string]string{"whom": "x"}}, nil, runs.ValidationError, `the nearest is "who"`},
		{
			Choice{}, []string{"my folder/pack.yaml", "slug", "slag"},
			runs.InvalidPackData, "pack.yaml: metadata.slug is required",
		},
		{Choice{}, []string{scenarioFile, "dev/v1", "dev/v2"}, runs.InvalidPackData, "scenario.yaml: apiVersion must be"},
		{
			Choice{}, []string{scenarioFile, "ttlMs: 1000", "ttlMs: soon"},
			runs.InvalidPackData, "scenario.yaml: spec.launch.ttlMs must be a whole number",
		},
		{
			Choice{}, []string{scenarioFile, ", agentRef: agent-b", ""},
			runs.InvalidPackData, "spec.launch.participants[1].agentRef is required",
		},
		{
			Choice{}, []string{scenarioFile, "type: number", "type: numeral"},
			runs.InvalidPackData, "scenario.yaml: spec.inputs.schema",
		},
		{
			Choice{}, []string{scenarioFile, `"{{inputs.n}}"`, "{{inputs.n}}"},
			runs.InvalidPackData, "spec.launch.contextTemplate.n starts with {{, and so needs quotes",
		},
		{Choice{}, []string{scenarioFile, "    ttlMs", "\tttlMs"}, runs.InvalidPackData, "the file has a tab"},
		{
			Choice{}, []string{scenarioFile, "list.0", "list.1"},
			runs.CompilationError, "scenario.yaml: spec.launch.contextTemplate.nested: inputs.deep.list.1 is not defined",
		},
		{
			Choice{}, []string{scenarioFile, "kind: context", "kind: chat"},
			runs.CompilationError, "spec.launch.kickoffTemplate[1]: kind must be one of",
		},
		{
			Choice{}, []string{scenarioFile, "decision.v1", "decisoin.v1"},
			runs.CompilationError, `scenario.yaml: spec.launch: there is no mode`,
		},
		{
			Choice{}, []string{scenarioFile, "proposal_id", "proposalid"},
			runs.CompilationError, "scenario.yaml: spec.launch: kickoff[0]: in the payload, proposal_id is required",
		},
		{Choice{}, []string{scenarioFile, "id: b", "id: a"}, runs.CompilationError, `has "a" twice`},
		{
			Choice{TemplateID: "default"}, []string{templateFile, "ttlMs: 5", "ttlMs: 0"},
			runs.InvalidPackData, "any.yml: spec.overrides.launch.ttlMs must be at least 1",
		},
		{
			Choice{TemplateID: "default"}, []string{templateFile, "launch:", "lunch:"},
			runs.InvalidPackData, "any.yml: spec.overrides.lunch",
		},
	} {
		_, err := compile(t, c.choice, c.edit...)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.code, runs.ProblemOf(err).ErrorCode, c.want)
	}
}

func TestTemplateWithNoOverrides(t *testing.T) {
	c, err := compile(t, Choice{TemplateID: "default"}, templateFile, "overrides", "unused")
	require.NoError(t, err)
	assert.Contains(t, string(c.ExecutionRequest.Session.Context), "ann has 2")
}

func TestPackAsPeopleSaveIt(t *testing.T) {
	want, err := compile(t, Choice{TemplateID: "default"})
	require.NoError(t, err)
	for name, save := range map[string]func(string) string{
		"CRLF and a mark": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		files := map[string]string{"broken/pack.yaml": "[", "my folder/scenarios/s/1.10/templates/._any.yml": "\x00"}
		for path, text := range good {
			files[path] = save(text)
		}
		dir := testenv.WriteFiles(t, t.TempDir(), files)
		for _, folder := range []string{dir, filepath.Join(dir, "my folder")} {
			got, err := Compile([]string{folder}, Choice{ScenarioRef: "p/s@1.10", TemplateID: "default"})
			require.NoError(t, err, name)
			assert.Equal(t, want.ExecutionRequest, got.ExecutionRequest, name)
		}
	}
}

func manifest(id, framework, kind, value, more string) string {
	return fmt.Sprintf(`{"id":%q,"name":"N","framework":%q,"entrypoint":{"type":%q,"value":%q}%s}`, id, framework, kind, value, more)
}

func TestManifestErrorsStayWithTheirAgent(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"good.json":      "\uFEFF" + manifest("fine", "langgraph", "wasm", "p", `,"frameworkConfig":{}`),
		"cut.json":       `{`,
		"node.json":      manifest("node", "crewai", "node_file", "x.js", ""),
		"container.json": manifest("container", "custom", "container", "x", ""),
		"config.json":    manifest("config", "langchain", "python_file", "x.py", `,"frameworkConfig":{"factory":"f","inputMapper":"i"}`),
		"one.json":       manifest("twin", "custom", "wasm", "p", ""),
		"two.json":       manifest("twin", "custom", "wasm", "p", ""),
	})
	all, err := ReadManifests([]string{dir})
	require.NoError(t, err)
	for id, want := range map[string]string{
		"cut":       "cut.json: not valid JSON",
		"node":      "node.json: entrypoint.type node_file needs the framework custom",
		"container": "container.json: entrypoint.type must be one of",
		"config":    "config.json: frameworkConfig.outputMapper must be a string",
		"twin":      `two.json: id "twin" is also that of`,
	} {
		_, err := all.Find(id)
		assert.ErrorContains(t, err, want)
	}
	assert.Regexp(t, `agent "other" has no manifest.*cut.json: not valid JSON`, all.Missing("other"))
	m, err := all.Find("fine")
	require.NoError(t, err)
	assert.True(t, m.IsPlugin())
}

func TestProcessIsFromTheWorkingFolder(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	host := func(more string) string {
		return fmt.Sprintf(`,"host":{"python":%s,"node":%[1]s,"cwd":"app","args":["-x"]%[2]s}`, shape.Encode(program), more)
	}
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"app/dist/w.js": "", "app/w.py": "",
		"m/built.json":  manifest("built", "custom", "node_file", "src/w.ts", host("")),
		"m/file.json":   manifest("file", "custom", "python_file", "w.py", host("")),
		"m/module.json": manifest("module", "crewai", "python_module", "a.b", host("")),
		"m/lost.json":   manifest("lost", "custom", "python_file", "lost.py", host("")),
		"m/python.json": manifest("python", "custom", "python_module", "a", `,"host":{"python":"no-such-python"}`),
	})
	all, err := ReadManifests([]string{filepath.Join(dir, "m")})
	require.NoError(t, err)
	for id, want := range map[string]string{
		"built":  "dist/w.js -x",
		"file":   "w.py -x",
		"module": "-m a.b -x",
		"lost":   "lost.json: entrypoint.value",
		"python": "python.json: host.python",
	} {
		m, _ := all.Find(id)
		p, err := m.Process(dir)
		if strings.Contains(want, ".json") {
			assert.ErrorContains(t, err, want)
		} else {
			require.NoError(t, err)
			assert.Equal(t, program+" "+want+" in "+filepath.Join(dir, "app"), strings.Join(p.Command, " ")+" in "+p.Dir)
		}
	}
}
