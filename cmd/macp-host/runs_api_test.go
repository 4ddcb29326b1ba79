package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
)

func TestWorkersKeyIsForOneSeatOfOneRun(t *testing.T) {
	t.Parallel()
	s := testcli.New(t).Serve()
	host := planeOf(s)
	run, other := host.create(decision()), host.create(decision())
	a := host.with(host.keyOf(run, "a"))
	vote := func(from string) object { return say(from, "Vote", object{"proposalId": "p", "vote": "approve"}) }
	before := host.ok(other+"/state") + host.ok(run+"/state")

	for _, route := range []string{"", "/events", "/state", "/stream", "/workers"} {
		a.refuses("403 FORBIDDEN", other+route)
		host.with("example-agent").refuses("401 UNAUTHENTICATED", run+route)
	}
	a.refuses("403 FORBIDDEN", "/runs/00000000-0000-4000-8000-000000000000")
	for _, route := range []string{"/messages", "/signal"} {
		a.refuses("403 FORBIDDEN", other+route, vote("a"))
		a.refuses("403 FORBIDDEN", run+route, vote("b"))
	}
	for _, route := range []string{
		run + "/cancel", run + "/bootstrap", "/runs", "/runs/validate", "/policies", "/launch/compile", "/examples/run", "/internal/runs",
	} {
		a.refuses("403 FORBIDDEN", route, object{"participantId": "boss"})
	}
	a.refuses("403 FORBIDDEN", "/runs")
	a.refuses("403 FORBIDDEN", run+"/workers")
	status, _ := a.do("/v1/ops/run_state", object{"runId": other[len("/runs/"):]})
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Equal(t, before, host.ok(other+"/state")+host.ok(run+"/state"))

	a.ok(run+"/messages", vote("a"))
	response := open(host, run, "Authorization", a.key)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode, "a bare key")
	stream := open(a, run+"/stream?includeSnapshot=false")
	defer stream.Body.Close()
	host.keyOf(run, "a")
	host.ok(run+"/messages", say("b", "Signal", object{"note": "not for the old key"}))
	heard, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	assert.NotContains(t, string(heard), "not for the old key")
	holdsJSON(t, `{"status":"cancelled"}`, host.with(host.keyOf(run, "boss")).ok(run+"/cancel", ""))
	assert.NotContains(t, s.Printed.String()+host.ok(run)+host.ok(run+"/events"), a.key)
}

func open(p plane, path string, header ...string) *http.Response {
	r, err := http.NewRequestWithContext(p.Context(), http.MethodGet, p.url+path, nil)
	require.NoError(p, err)
	r.Header.Set("Authorization", "Bearer "+p.key)
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(p, err)
	return response
}

func typesOf(events []abi.RunEvent) (types string) {
	for _, e := range events {
		types += e.Type + " "
	}
	return strings.TrimSpace(types)
}

func TestRunRoutes(t *testing.T) {
	t.Parallel()
	served := planeOf(testcli.New(t).Serve())
	test := func(name string, fn func(t *testing.T, host plane)) {
		t.Run(name, func(t *testing.T) { fn(t, plane{t, served.url, served.key}) })
	}

	test("a refused message leaves the run as it was, and its id unused", func(t *testing.T, host plane) {
		run := host.create(decision())
		before := host.ok(run + "/state")
		vote := object{"from": "a", "messageType": "Vote", "messageId": "m", "payload": object{"proposal_id": "p", "vote": "perhaps"}}
		host.refuses("400 INVALID_ENVELOPE", run+"/messages", vote)
		host.refuses("400 INVALID_ENVELOPE", run+"/messages",
			object{"from": "a", "messageType": "Vote", "payloadEnvelope": object{"encoding": "text", "text": "yes"}})
		host.refuses("403 FORBIDDEN", run+"/messages", commitment("a"))
		for _, body := range []any{
			`{"from":"a"`,
			`[]`,
			object{"from": "a"},
			object{"messageType": "Signal"},
			object{"from": "a", "messageType": "Signal", "metadata": 1},
			`{"from":"a","messageType":"Signal","metadata":{"n":[` + strings.Repeat("9", 5000) + `]}}`,
		} {
			host.refuses("400 VALIDATION_ERROR", run+"/messages", body)
		}
		host.refuses("413 PAYLOAD_TOO_LARGE", run+"/messages", say("a", "Signal", object{"data": strings.Repeat("x", 1<<20)}))
		assert.Equal(t, before, host.ok(run+"/state"))

		vote["payload"], vote["unknown"] = object{"proposalId": "p", "vote": "approve"}, 1
		holdsJSON(t, `{"messageId":"m","ack":{"ok":true,"duplicate":false,"sessionState":"SESSION_STATE_OPEN"}}`,
			host.ok(run+"/messages", vote))
		host.refuses("400 INVALID_ENVELOPE", run+"/messages",
			object{"from": "b", "messageType": "Vote", "messageId": "m", "payload": vote["payload"]})
		holdsJSON(t, `{"metadata":{"late":"true"}}`,
			host.refuses("400 INVALID_ENVELOPE", run+"/messages", say("b", "Objection", object{"proposalId": "p"})))
		holdsJSON(t, `{"ack":{"sessionState":"SESSION_STATE_RESOLVED"}}`, host.ok(run+"/messages", commitment("boss")))
		holdsJSON(t, `{"messageId":"m","ack":{"duplicate":true,"sessionState":"SESSION_STATE_RESOLVED"}}`, host.ok(run+"/messages", vote))
		host.refuses("409 SESSION_NOT_OPEN", run+"/messages", say("b", "Signal", nil))
		host.refuses("400 VALIDATION_ERROR", run+"/signal", say("b", "Signal", nil))
		host.refuses("409 INVALID_STATE_TRANSITION", run+"/cancel", "")
		holdsJSON(t, `{"participants":[{"participantId":"boss","role":"chair","status":"active"},{"status":"active"},{"status":"waiting"}],
			"graph":{"nodes":[{"id":"boss","kind":"participant"},{},{}],"edges":[{"from":"boss","to":"a","kind":"Proposal"},{"to":"b"}]},
			"decision":{"current":{"action":"go","reasons":["why"],"finalized":true,"proposalId":"c"}},
			"outboundMessages":{"total":3,"accepted":3}}`, host.ok(run+"/state"))
	})

	test("requests", func(t *testing.T, host plane) {
		for _, bad := range []object{
			decision(inRequest("mode", "replay")),
			decision(inRequest("session", nil)),
			decision(inSession("ttlMs", 86_400_001)),
			decision(inSession("modeVersion", "")),
			decision(inSession("participants", []object{})),
			decision(inSession("context", "text")),
			decision(inRequest("kickoff", []object{{"from": "a", "to": []string{}, "kind": "request", "messageType": "Signal"}})),
		} {
			host.refuses("400 VALIDATION_ERROR", "/runs", bad)
			host.refuses("400 VALIDATION_ERROR", "/runs/validate", bad)
		}
		holdsJSON(t, `{"valid":true,"errors":[],"runtime":{"reachable":true}}`, host.ok("/runs/validate", decision()))
		for want, doomed := range map[string]object{
			"MODE_NOT_SUPPORTED": decision(inSession("modeName", "chess")),
			"INVALID_ENVELOPE":   decision(inSession("modeName", "macp.mode.quorum.v1")),
		} {
			holdsJSON(t, `{"valid":false}`, host.ok("/runs/validate", doomed))
			run := host.create(doomed)
			holdsJSON(t, `{"status":"failed","errorCode":"RUN_FAILED"}`, host.ok(run))
			assert.Contains(t, host.ok(run), "["+want+"]")
			assert.Equal(t, want == "INVALID_ENVELOPE", strings.Contains(host.ok(run+"/state"), `"rejected":1`))
		}
		once := decision(inRequest("execution", object{"idempotencyKey": "once"}))
		first := host.create(once)
		assert.Equal(t, first, host.create(once))
		host.refuses("400 VALIDATION_ERROR", "/runs/7")
		host.refuses("404 RUN_NOT_FOUND", "/runs/00000000-0000-4000-8000-000000000000/events")
		host.refuses("404 PACK_NOT_FOUND", "/launch/compile", object{"scenarioRef": "a/b@1"})
		holdsJSON(t, `{"ok":true,"service":"macp-host"}`, host.with("").ok("/healthz"))
	})

	test("policies", func(t *testing.T, host plane) {
		governed := decision(inSession("policyVersion", "strict"))
		host.refuses("404 UNKNOWN_POLICY_VERSION", "/runs", governed)
		const policy = `{"policy_id":"strict","mode":"macp.mode.decision.v1","schema_version":1,` +
			`"rules":{"evaluation":{"required_before_voting":true},"voting":{"algorithm":"%s"}}}`
		host.refuses("400 INVALID_POLICY_DEFINITION", "/policies", fmt.Sprintf(policy, "dice"))
		host.ok("/policies", fmt.Sprintf(policy, "majority"))
		host.ok("/policies", strings.ReplaceAll(fmt.Sprintf(policy, "majority"), ":", ": "))
		host.refuses("409 POLICY_ALREADY_EXISTS", "/policies", fmt.Sprintf(policy, "plurality"))
		host.refuses("400 INVALID_POLICY_DEFINITION", "/runs",
			decision(inSession("policyVersion", "strict"), inSession("modeName", "macp.mode.task.v1")))
		run, commit := host.create(governed), commitment("boss")
		commit["payload"].(object)["policyVersion"] = "strict"
		host.ok(run+"/messages", say("a", "Vote", object{"proposalId": "p", "vote": "REJECT"}))
		holdsJSON(t, `{"metadata":{"reasons":["no evaluation other than REVIEW has a confidence of 0",
			"the majority vote has not passed: 0 for, 1 against"]}}`,
			host.refuses("403 POLICY_DENIED", run+"/messages", commit))
	})

	test("the list", func(t *testing.T, host plane) {
		tagged := func(tags ...string) string {
			return host.create(decision(inRequest("execution", object{"tags": tags}), inRequest("mode", "sandbox")))[len("/runs/"):]
		}
		x, xy, y := tagged("x"), tagged("x", "it's y"), tagged("it's y")
		holdsJSON(t, `{"status":"cancelled","tags":["x","sandbox"],"errorCode":null}`,
			host.ok("/runs/"+x+"/cancel", object{"reason": "no need"}))
		holdsJSON(t, `{"status":"cancelled"}`, host.ok("/runs/"+x+"/cancel", ""))
		for query, want := range map[string][]string{
			"tags=sandbox":    {y, xy, x},
			"tags=x,it's%20y": {xy},
			"tags=sandbox&status=running&sortOrder=asc": {xy, y},
			"tags=sandbox&limit=1&offset=1":             {xy},
			"createdBefore=2020-01-01":                  nil,
			"status=queued":                             nil,

			"tags=x&createdAfter=2020-01-01&createdBefore=2999-01-01T00:00:00Z": {xy, x},
		} {
			var got []string
			for _, record := range testcli.Decode[struct{ Data []struct{ ID string } }](t, host.ok("/runs?"+query)).Data {
				got = append(got, record.ID)
			}
			assert.Equal(t, want, got, query)
		}
		holdsJSON(t, `{"total":3,"limit":1,"offset":0}`, host.ok("/runs?tags=sandbox&limit=1&sortBy=updatedAt"))
		for _, query := range []string{"limit=201", "status=odd", "sortBy=id", "createdAfter=yesterday"} {
			host.refuses("400 VALIDATION_ERROR", "/runs?"+query)
		}
	})

	test("a page of events is short only at the end", func(t *testing.T, host plane) {
		run := host.create(decision())
		for range 2 {
			host.ok(run+"/messages", say("a", "Signal", object{"note": strings.Repeat("x", 900_000)}))
		}
		require.Len(t, host.events(run), 16)
		assert.Len(t, testcli.Decode[[]any](t, host.ok(run+"/events?afterSeq=10&limit=5")), 5)
		assert.JSONEq(t, "[]", host.ok(run+"/events?afterSeq=16&waitMs=1"))
		for _, query := range []string{"afterSeq=-1", "limit=0", "limit=many", "waitMs=60001"} {
			host.refuses("400 VALIDATION_ERROR", run+"/events?"+query)
		}
	})

	test("signals and progress", func(t *testing.T, host plane) {
		run := host.create(decision(inRequest("kickoff", nil), inSession("modeName", "macp.mode.task.v1")))
		host.ok(run+"/signal", object{
			"from": "a", "to": []string{"b"}, "messageType": "Signal", "signalType": "smoke", "severity": "high",
			"payloadEnvelope": object{"encoding": "json", "json": object{"confidence": 0.5}},
		})
		host.ok(run+"/messages",
			object{"from": "a", "messageType": "Signal", "payloadEnvelope": object{"encoding": "text", "text": "hello"}})
		host.ok(run+"/messages", say("boss", "TaskRequest", object{"taskId": "t", "input": "é"}))
		for _, m := range []object{
			say("a", "TaskAccept", object{}),
			say("a", "TaskUpdate", object{"progress": 40, "status": "busy"}),
			say("a", "TaskComplete", object{}),
		} {
			m["payload"].(object)["task_id"] = "t"
			host.ok(run+"/messages", m)
		}
		holdsJSON(t, `{
			"signals":{"signals":[{"name":"smoke","severity":"high","confidence":0.5,"sourceParticipantId":"a"},{"name":"Signal"}]},
			"progress":{"entries":[{"participantId":"a","percentage":40,"message":"busy"},{"percentage":100,"message":"completed"}]}
		}`, host.ok(run+"/state"))
		holdsJSON(t, `{"decodedPayload":{"taskId":"t","input":"w6k="},"payloadTypeName":"macp.modes.task.v1.TaskRequestPayload"}`,
			string(host.await(run, "proposal.created").Data))
		assert.Contains(t, host.ok(run+"/events"), `"decodedPayload":{"encoding":"text","text":"hello"}`)

		run = host.create(decision(inRequest("kickoff", nil), inSession("modeName", "ext.multi_round.v1")))
		host.ok(run+"/messages", say("a", "Contribute", object{"value": "v"}))
		holdsJSON(t, `{"decodedPayload":{"encoding":"json","json":{"value":"v"}}}`, string(host.await(run, "proposal.updated").Data))
	})

	test("the stream", func(t *testing.T, host plane) {
		run := host.create(decision())
		live := open(host, run+"/stream?heartbeatMs=1000&afterSeq=9")
		defer live.Body.Close()
		assert.Equal(t, "text/event-stream", live.Header.Get("Content-Type"))
		lines := bufio.NewReader(live.Body)
		until := func(last string) (frames string) {
			for line, err := "", error(nil); err == nil && line != last+"\n"; {
				line, err = lines.ReadString('\n')
				if strings.HasPrefix(line, "id: ") || strings.HasPrefix(line, "event: s") {
					frames += strings.Fields(line)[1] + " "
				}
			}
			return frames
		}
		assert.Equal(t, "snapshot 10 snapshot ", until("event: heartbeat"))
		host.ok(run+"/messages", commitment("boss"))
		assert.Equal(t, "11 12 13 14 15 snapshot ", until("the end"))

		for header, want := range map[string]int{"0": 15, "13": 2, "15": 0} {
			replay := open(host, run+"/stream?includeSnapshot=false", "Last-Event-ID", header)
			text, err := io.ReadAll(replay.Body)
			require.NoError(t, err)
			require.NoError(t, replay.Body.Close())
			assert.Equal(t, want, strings.Count(string(text), "event: "))
		}
		host.refuses("400 VALIDATION_ERROR", run+"/stream?heartbeatMs=999")
	})
}

func TestDeadlinesFireAlsoAcrossARestart(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve()
	host := planeOf(s)
	long, brief := host.create(decision()), host.create(decision(inSession("ttlMs", 50)))
	host.await(brief, "run.failed")
	holdsJSON(t, `{"status":"failed","errorCode":"RUN_FAILED","errorMessage":"runtime session expired"}`, host.ok(brief))
	const lastEvents = "proposal.created session.state.changed session.state.changed run.failed"
	assert.True(t, strings.HasSuffix(typesOf(host.events(brief)), lastEvents))

	host.ok(long+"/messages", say("a", "Vote", object{"proposalId": "p", "vote": "APPROVE"}))
	brief = host.create(decision(inSession("ttlMs", 1500)))
	s.Stop(syscall.SIGKILL)
	host = planeOf(p.Serve())
	host.await(brief, "run.failed")
	holdsJSON(t, `{"session":{"state":"EXPIRED"}}`, host.ok(brief+"/state"))
	secondVote := say("a", "Vote", object{"proposalId": "p", "vote": "REJECT"})
	assert.Contains(t, host.refuses("400 INVALID_ENVELOPE", long+"/messages", secondVote), "already voted")
	host.ok(long+"/messages", commitment("boss"))
}
