package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func readShared[T any](t *testing.T, path string) T {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return testcli.Decode[T](t, string(text))
}

func TestConformanceFixturesPassThroughHTTP(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "data/conformance"), "*.json"))
	require.NotEmpty(t, paths)
	host := planeOf(testcli.New(t).Serve())
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			f, host := readShared[object](t, path), plane{t, host.url, host.key}
			if f["policy"] != nil {
				host.ok("/policies", f["policy"])
			}
			var participants []object
			for _, id := range f["participants"].([]any) {
				participants = append(participants, object{"id": id})
			}
			run := host.create(object{"mode": "live", "runtime": object{"kind": "rust"}, "session": object{
				"modeName": f["mode"], "initiatorParticipantId": f["initiator"], "participants": participants, "ttlMs": f["ttl_ms"],
				"modeVersion": f["mode_version"], "configurationVersion": f["configuration_version"], "policyVersion": f["policy_version"],
			}})
			for i, item := range f["messages"].([]any) {
				m, before := item.(object), host.ok(run+"/state")
				typeName := "macp.v1." + m["payload_type"].(string)
				if mode, name, has := strings.Cut(m["payload_type"].(string), "."); has {
					typeName = "macp.modes." + mode + ".v1." + name
				}
				status, answer := host.with(host.keyOf(run, m["sender"].(string))).do(run+"/messages", object{
					"from": m["sender"], "messageType": m["message_type"], "messageId": fmt.Sprint("m", i),
					"payloadEnvelope": object{
						"encoding": "proto",
						"proto":    object{"typeName": typeName + "Payload", "value": m["payload"]},
					},
				})
				if m["expect"] == "accept" {
					require.Equal(t, http.StatusCreated, status, answer)
					continue
				}
				require.Contains(t, []int{http.StatusBadRequest, http.StatusForbidden}, status, answer)
				assert.Equal(t, before, host.ok(run+"/state"))
				if code := m["expected_error_code"]; code != nil {
					assert.Equal(t, code, testcli.Decode[object](t, answer)["errorCode"])
				}
			}
			session := testcli.Decode[struct{ Session object }](t, host.ok(run+"/state")).Session
			assert.Equal(t, strings.ToUpper(f["expected_final_state"].(string)), session["state"])
			if present := f["expect_resolution_present"]; present != nil {
				assert.Equal(t, present, session["resolution"] != nil)
			}
			for key, field := range map[string]string{"expected_resolution": "resolution", "expected_mode_state": "modeState"} {
				if f[key] != nil {
					holds(t, f[key], session[field], field)
				}
			}
		})
	}
}

type recording struct {
	ScenarioRef, TemplateID, Outcome string
	Inputs                           json.RawMessage
	Events                           []json.RawMessage
	Workers                          map[string]struct {
		Bootstrap json.RawMessage
		Env       map[string]string
		Requests  []recordedRequest
	}
}

type recordedRequest struct {
	AtMs, Status      int
	Path              string
	Body, Response    json.RawMessage
	ResponseEventSeqs []int
	worker            string
}

// incidental matches what differs from run to run, or is free: ids, times, names and keys.
var incidental = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}|20\d\d-[\d-]+T[\d:.]+Z|1\d{12}|` +
	`http://[\d.:]+|(key-|macp_run_)[\w-]+|run-(manager|executor)|rust-runtime|macp-host`)

func alike(text []byte) string { return incidental.ReplaceAllString(string(text), "0") }

// The host launches the fraud pack's own manifests, with a script in place of python3 and node.
// The test then makes each worker's recorded requests, with the key that the worker was given.
func TestRecordedWorkersGetAnswersThatTheyCanUse(t *testing.T) {
	t.Parallel()
	recordings := readShared[struct{ Runs []recording }](t, testenv.Shared(t, "data/worker-traffic.json")).Runs
	require.Len(t, recordings, 2)
	p := withShell(t)
	for _, name := range []string{
		"bin/python3",
		"bin/node",
		"agents/langgraph_worker/main.py",
		"agents/langchain_worker/main.py",
		"agents/crewai_worker/main.py",
		"dist/example-agents/runtime/risk-decider.worker.js",
	} {
		p.Write(name, reporter)
		require.NoError(t, os.Chmod(filepath.Join(p.Dir, name), 0o755))
	}
	p.Env = append(p.Env, "PATH="+filepath.Join(p.Dir, "bin")+":"+os.Getenv("PATH"))
	host := planeOf(p.Serve("--packs", testenv.Shared(t, "data/packs"), "--manifests", testenv.Shared(t, "data/packs/manifests")))
	for _, rec := range recordings {
		choice := object{"scenarioRef": rec.ScenarioRef, "templateId": rec.TemplateID}
		compiled := host.ok("/launch/compile", choice)
		holdsJSON(t, fmt.Sprintf(`{
			"executionRequest":{"session":{"context":%s}},
			"display":{"templateId":%q,"expectedDecisionKinds":["approve","step_up","decline"]},
			"participantBindings":[{"participantId":"fraud-agent","role":"fraud","agentRef":"fraud-agent"},{},{},{}]
		}`, rec.Inputs, rec.TemplateID), compiled)
		started := host.ok("/examples/run", choice)
		holdsJSON(t, `{"compiled":`+compiled+`,
			"hostedAgents":[{"kind":"process"},{},{},{}],"controlPlane":{"submitted":true,"status":"queued"}}`, started)
		run := "/runs/" + testcli.Decode[struct{ ControlPlane struct{ RunID string } }](t, started).ControlPlane.RunID

		reports := map[string]report{}
		var requests []recordedRequest
		for id, worker := range rec.Workers {
			reports[id] = takeReport(p, id)
			holdsJSON(t, alike(worker.Bootstrap), alike([]byte(reports[id].text)))
			assert.NotContains(t, reports[id].text, "null")
			for name, want := range worker.Env {
				if got := reports[id].env[name]; strings.HasSuffix(name, "_JSON") {
					assert.JSONEq(t, want, got)
				} else if name != "MACP_BOOTSTRAP_FILE" {
					assert.Equal(t, alike([]byte(want)), alike([]byte(got)), name)
				}
			}
			for _, r := range worker.Requests {
				r.worker = id
				requests = append(requests, r)
			}
		}
		slices.SortFunc(requests, func(a, b recordedRequest) int { return cmp.Compare(a.AtMs, b.AtMs) })
		for _, r := range requests {
			var body []any
			if r.Body != nil {
				body = append(body, r.Body)
			}
			status, answer := host.with(reports[r.worker].bootstrap.Runtime.APIKey).do(run+r.Path[len(run):], body...)
			require.Equal(t, r.Status, status, answer)
			want := r.Response
			if r.ResponseEventSeqs != nil {
				events := []json.RawMessage{}
				for _, seq := range r.ResponseEventSeqs {
					events = append(events, rec.Events[seq-1])
				}
				want = []byte(jsonOf(events))
			}
			holdsJSON(t, alike(want), alike([]byte(answer)))
		}
		holdsJSON(t, alike([]byte(jsonOf(rec.Events))), alike([]byte(host.ok(run+"/events"))))
		holdsJSON(t, fmt.Sprintf(`{
			"run":{"status":"completed"},
			"decision":{"current":{"action":%q,"finalized":true}},
			"session":{"resolution":{"outcome_positive":%t}}
		}`, rec.Outcome, rec.Outcome != "decline"), host.ok(run+"/state"))
		for _, r := range reports {
			r.awaitGone(t)
		}
	}
}
