package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

type object = map[string]any

// plane is a client of the control plane, with one key.
type plane struct {
	*testing.T
	url, key string
}

func planeOf(s *testcli.Process) plane { return plane{s.T, s.URL(), s.Token()} }

func (p plane) with(key string) plane { return plane{p.T, p.url, key} }

// do takes a body as text, or as a value for JSON. No body makes it a GET.
func (p plane) do(path string, body ...any) (int, string) {
	method, text := http.MethodGet, ""
	if len(body) > 0 {
		method, text = http.MethodPost, jsonOf(body[0])
	}
	return testcli.Request(p.Context(), http.DefaultClient, method, p.url+path, p.key, "", text)
}

func jsonOf(v any) string {
	if text, already := v.(string); already {
		return text
	}
	data, _ := json.Marshal(v)
	return string(data)
}

func (p plane) ok(path string, body ...any) string {
	p.Helper()
	status, text := p.do(path, body...)
	require.Equal(p, http.StatusOK+len(body), status, text)
	return text
}

// refuses wants a status and a code, such as "404 RUN_NOT_FOUND", and returns the answer.
func (p plane) refuses(want, path string, body ...any) string {
	p.Helper()
	status, text := p.do(path, body...)
	problem := testcli.Decode[object](p, text)
	assert.Equal(p, want, fmt.Sprint(status, " ", problem["errorCode"]), "%s: %s", path, text)
	assert.EqualValues(p, status, problem["statusCode"])
	return text
}

// create returns the run's path.
func (p plane) create(request any) string {
	p.Helper()
	return "/runs/" + testcli.Decode[struct{ RunID string }](p, p.ok("/runs", request)).RunID
}

func (p plane) events(run string) []abi.RunEvent {
	p.Helper()
	return testcli.Decode[[]abi.RunEvent](p, p.ok(run+"/events?limit=100000"))
}

func (p plane) await(run, eventType string) abi.RunEvent {
	p.Helper()
	for after := int64(0); ; {
		events := testcli.Decode[[]abi.RunEvent](p, p.ok(fmt.Sprintf("%s/events?afterSeq=%d&limit=1&waitMs=60000", run, after)))
		require.NotEmpty(p, events, "there is no %s", eventType)
		after = events[0].Seq
		if events[0].Type == eventType {
			return events[0]
		}
	}
}

func (p plane) keyOf(run, participant string) string {
	return testcli.Decode[abi.Bootstrap](p, p.ok(run+"/bootstrap", object{"participantId": participant})).Runtime.APIKey
}

// decision is a request for a run of boss, a and b, with a proposal p.
func decision(edits ...func(request, session object)) object {
	session := object{
		"modeName": "macp.mode.decision.v1", "modeVersion": "1", "configurationVersion": "c", "ttlMs": 600_000,
		"participants": []object{{"id": "boss", "role": "chair"}, {"id": "a"}, {"id": "b"}},
	}
	request := object{"mode": "live", "runtime": object{"kind": "any"}, "session": session, "kickoff": []object{
		{
			"from": "boss", "to": []string{"a", "b"}, "kind": "proposal", "messageType": "Proposal",
			"payload": object{"proposal_id": "p", "option": "o"},
		},
	}}
	for _, edit := range edits {
		edit(request, session)
	}
	return request
}

func inSession(key string, value any) func(_, _ object) {
	return func(_, session object) { session[key] = value }
}

func inRequest(key string, value any) func(_, _ object) {
	return func(request, _ object) { request[key] = value }
}

func say(from, messageType string, payload object) object {
	return object{"from": from, "messageType": messageType, "payload": payload}
}

func commitment(from string) object {
	return say(from, "Commitment", object{
		"commitmentId": "c", "action": "go", "authorityScope": "s", "reason": "why", "modeVersion": "1", "configurationVersion": "c",
	})
}

// holds asserts that want is a recursive subset of got. A list must match item by item.
func holds(t *testing.T, want, got any, path string) {
	t.Helper()
	switch want := want.(type) {
	case object:
		members, _ := got.(object)
		require.NotNil(t, members, path)
		for key, value := range want {
			holds(t, value, members[key], path+"."+key)
		}
	case []any:
		items, _ := got.([]any)
		require.Len(t, items, len(want), path)
		for i, value := range want {
			holds(t, value, items[i], fmt.Sprint(path, "[", i, "]"))
		}
	default:
		assert.Equal(t, want, got, path)
	}
}

func holdsJSON(t *testing.T, want, got string) {
	t.Helper()
	holds(t, testcli.Decode[any](t, want), testcli.Decode[any](t, got), "")
}

// reporter is a shell script that leaves its bootstrap, its environment and its children's ids in a folder, and then waits.
const reporter = `#!/bin/sh
out="$REPORTS/$MACP_PARTICIPANT_ID"; mkdir -p "$out.new"
sleep 600 &
echo $$ $! > "$out.new/pids"; env > "$out.new/env"; cp -p "$MACP_BOOTSTRAP_FILE" "$out.new/bootstrap"; mv "$out.new" "$out"
wait
`

// withShell is a project whose workers can be shell scripts, and report to it.
func withShell(t *testing.T) *testcli.Project {
	testenv.Need(t, "sh")
	p := testcli.New(t)
	p.Write("macp.yaml", "runs: {passEnv: [REPORT*]}\n")
	p.Write("tmp/.keep", "")
	p.Env = append(p.Env, "REPORTS="+filepath.Join(p.Dir, "reports"), "TMPDIR="+filepath.Join(p.Dir, "tmp"))
	return p
}

type report struct {
	bootstrap abi.Bootstrap
	text      string
	env       map[string]string
	pids      []string
}

// takeReport waits for a participant's report, and makes way for the next.
func takeReport(p *testcli.Project, participant string) (r report) {
	p.Helper()
	dir := filepath.Join("reports", participant)
	testenv.Until(p, participant+" has reported", func() bool {
		_, err := os.Stat(filepath.Join(p.Dir, dir))
		return err == nil
	})
	r.text, r.pids, r.env = p.Read(dir+"/bootstrap"), strings.Fields(p.Read(dir+"/pids")), map[string]string{}
	r.bootstrap = testcli.Decode[abi.Bootstrap](p, r.text)
	for line := range strings.Lines(p.Read(dir + "/env")) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		r.env[name] = value
	}
	require.NoError(p, os.RemoveAll(filepath.Join(p.Dir, dir)))
	return r
}

// awaitGone waits until the worker, its child and its bootstrap file are gone.
func (r report) awaitGone(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		testenv.Missing(t, "/proc")
	}
	testenv.Until(t, "a worker has left nothing behind", func() bool {
		for _, pid := range r.pids {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				return false
			}
		}
		_, err := os.Stat(r.env["MACP_BOOTSTRAP_FILE"])
		return err != nil
	})
}
