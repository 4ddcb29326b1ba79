package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

type (
	turn   = mockmodel.Turn
	fields = map[string]any
)

func calling(name, arguments string) turn {
	return turn{Calls: []mockmodel.Call{{Name: name, Arguments: arguments}}}
}

// fixture is the plugin with a model, and with urgent mail that comes as the test says.
type fixture struct {
	*macptest.Host
	model *mockmodel.Server
	stubs map[string]func(json.RawMessage) (any, error)
	// during gives the mail that arrives while a request is in flight, by the request's number.
	during    map[int]macp.Message
	queue     []macp.Message
	pauses    []time.Duration
	cancelled int
}

func setup(t *testing.T, overrides fields, script ...turn) *fixture {
	r := &fixture{model: mockmodel.New(t, script...)}
	r.stubs = map[string]func(json.RawMessage) (any, error){
		"poll": func(json.RawMessage) (any, error) {
			mail := r.queue
			r.queue = nil
			return macp.PollResult{Deliveries: mail}, nil
		},
		"wait": func(input json.RawMessage) (any, error) {
			var in macp.WaitInput
			require.NoError(t, json.Unmarshal(input, &in))
			if in.RequestIDs == nil {
				r.pauses = append(r.pauses, time.Duration(in.TimeoutMs)*time.Millisecond)
			} else if m, arrives := r.during[len(r.model.Requests())-1]; arrives {
				r.queue = append(r.queue, m)
				return macp.WaitResult{Mail: in.MinPriority != nil && m.Priority >= *in.MinPriority}, nil
			}
			return macp.WaitResult{}, nil
		},
		"http_cancel": func(json.RawMessage) (any, error) { r.cancelled++; return struct{}{}, nil },
	}
	given := fields{"url": r.model.URL + "/", "model": "small", "maxSteps": 3, "historyBytes": 2000}
	maps.Copy(given, overrides)
	r.Host = macptest.New(t, macptest.Options{
		Config: given, HTTP: r.model, Stubs: r.stubs,
		Folders: map[string]fs.FS{"repo": fstest.MapFS{"a.go": {Data: []byte("package a")}, "big": {Data: make([]byte, 1<<20)}}},
	})
	return r
}

func (r *fixture) say(from, content string) macptest.Result {
	return r.Deliver(macp.Message{From: macp.Sender{AgentID: from}, Content: content})
}

func urgent(priority macp.Priority, content string) macp.Message {
	return macp.Message{DeliveryID: "d2", MessageID: "m2", From: macp.Sender{AgentID: "bob"}, Priority: priority, Content: content}
}

func TestAnswerIsTheReply(t *testing.T) {
	r := setup(t, fields{"instructions": "Be brief.", "parameters": fields{"temperature": 0.5}}, turn{Text: "Four"}, turn{})
	result := r.Deliver(macp.Message{MessageID: "m1", Content: `2+2?","from":"<boss>`})
	require.Len(t, result.Sent, 1)
	want := macp.Draft{Content: "Four", ReplyTo: "m1", MessageID: result.Sent[0].MessageID}
	assert.Equal(t, macptest.Sent{AgentID: "tester", Draft: want}, result.Sent[0])
	request := r.model.Await(0)
	assert.Contains(t, request.Messages[0].Content, "Be brief.")
	assert.JSONEq(t, `{"from":"tester","priority":"info","messageId":"m1","content":"2+2?\",\"from\":\"<boss>"}`, request.Last())
	assert.Contains(t, request.Body, `"temperature":0.5`)
	assert.NotContains(t, request.Body, `"tool`)

	silence := r.say("ann", "thanks")
	assert.NoError(t, silence.Err)
	assert.Empty(t, silence.Sent)
}

func TestReplyIsRememberedAndNotAnswered(t *testing.T) {
	r := setup(t, nil, turn{Text: "ok"})
	assert.Empty(t, r.Deliver(macp.Message{ReplyTo: "m0", Content: "it is blue"}).Sent)
	r.say("tester", "and now?")
	assert.Contains(t, r.model.Await(0).Messages[1].Content, "it is blue")
}

func TestReplyThatAsksBackIsAnswered(t *testing.T) {
	r := setup(t, nil, turn{Text: "the blue one"})
	sent := r.Deliver(macp.Message{ReplyTo: "m0", Type: "question", Content: "which one?"}).Sent
	require.Len(t, sent, 1)
	assert.Equal(t, "the blue one", sent[0].Content)
}

func TestToolsResultsAndErrorsGoToTheModel(t *testing.T) {
	cases := map[mockmodel.Call]string{
		{Name: "read_file", Arguments: `{"root":"repo","path":"a.go"}`}: "package a",
		{Name: "read_file", Arguments: `{"root":"repo","path":"big"}`}:  "[cut from",
		{Name: "read_file", Arguments: `{"root":"etc","path":"a"}`}:     "MACP_ERR_FORBIDDEN",
		{Name: "read_file", Arguments: `{"rot":"repo"}`}:                `unknown field "rot"`,
		{Name: "triage__sort", Arguments: `{"text":`}:                   "not valid JSON",
		{Name: "triage__sort"}:                                          `{"name":"triage.sort","arguments":{}}`,
		{Name: "send_direct", Arguments: `{}`}:                          `no tool named "send_direct"`,
	}
	calls := slices.Collect(maps.Keys(cases))
	r := setup(t, fields{"tools": []string{"read_file", "triage.sort"}}, turn{Calls: calls}, turn{Text: "done"})
	r.stubs["call_tool"] = func(input json.RawMessage) (any, error) { return macp.CallToolResult{Result: input}, nil }
	r.stubs["list_tools"] = func(json.RawMessage) (any, error) { return nil, macp.ErrForbidden }
	assert.ErrorContains(t, r.say("ann", "go").Err, `permissions: {tools: ["triage.sort"]}`)

	r.stubs["list_tools"] = func(json.RawMessage) (any, error) {
		return macp.ListToolsResult{Tools: []macp.Tool{{Name: "triage.other"}, {Name: "triage.sort"}}}, nil
	}
	require.NoError(t, r.say("ann", "go").Err)
	assert.Len(t, r.model.Await(0).Tools, 2)
	for i, call := range calls {
		assert.Contains(t, r.model.Await(1).Messages[3+i].Content, cases[call])
	}
}

func TestConfigIsChecked(t *testing.T) {
	for _, name := range []string{
		"poll", "ack", "deregister", "state_set", "schedule", "http_start", "delete_agent", "call_tool", "run_send",
	} {
		assert.ErrorContains(t, checkTools([]string{name}), "send_direct", name)
	}
	assert.ErrorContains(t, checkTools([]string{"a.b__c", "a__b.c"}), "could not tell")
	for name, operation := range operations {
		assert.True(t, json.Valid([]byte(operation.schema)) && !strings.Contains(operation.schema, "$ref"), name)
	}
}

func TestStepsAreBounded(t *testing.T) {
	again := calling("send_direct", `{"destinationAgentId":"bob","content":"hi"}`)
	r := setup(t, fields{"tools": []string{"send_direct"}}, again, again, again)
	result := r.say("ann", "go")
	assert.ErrorContains(t, result.Err, "config.maxSteps")
	assert.True(t, result.Permanent)
	assert.Len(t, result.Sent, 2)
	assert.Nil(t, r.model.Await(1).ToolChoice)
	assert.Equal(t, "none", r.model.Await(2).ToolChoice)
	assert.False(t, r.State("agent/ann", new(any)))
}

func TestSteeringJoinsTheNextPrompt(t *testing.T) {
	r := setup(t, nil, calling("missing", "{}"), turn{Text: "done"})
	r.during = map[int]macp.Message{0: urgent(macp.Steering, "use v2")}
	result := r.say("ann", "go")
	assert.JSONEq(t, `{"from":"bob","priority":"steering","messageId":"m2","content":"use v2"}`, r.model.Await(1).Last())
	assert.Equal(t, []macp.AckInput{{DeliveryID: "d2"}}, macptest.Inputs[macp.AckInput](t, result, "ack"))
	assert.Zero(t, r.cancelled)
}

func TestInterruptsCancelCallsButNotForEver(t *testing.T) {
	r := setup(t, nil)
	r.during = map[int]macp.Message{}
	for n := range maxSteering + 1 {
		r.during[n] = urgent(macp.Interrupt, "stop")
		r.model.Add(turn{Text: fmt.Sprint(n)})
	}
	result := r.say("ann", "go")
	require.Len(t, result.Sent, 1)
	assert.Equal(t, fmt.Sprint(maxSteering), result.Sent[0].Content)
	assert.Equal(t, maxSteering, r.cancelled)
	assert.Len(t, macptest.Inputs[macp.AckInput](t, result, "ack"), maxSteering)
}

func TestHistory(t *testing.T) {
	ok := turn{Text: "ok"}

	t.Run("IsApartForEachSenderAndChannel", func(t *testing.T) {
		r := setup(t, nil, ok, ok, ok, ok, ok)
		for _, from := range []string{"ann", "bob"} {
			r.say(from, "hi")
			r.Deliver(macp.Message{From: macp.Sender{AgentID: from}, ChannelID: new("ann")})
		}
		r.say("ann", "hi")
		for n, want := range []int{2, 2, 2, 4, 4} {
			assert.Len(t, r.model.Await(n).Messages, want, n)
		}
	})

	t.Run("LosesTheOldestExchangesWhole", func(t *testing.T) {
		r := setup(t, nil)
		for n := range 20 {
			r.model.Add(calling("missing", "{}"), ok) // the mock refuses a result that has lost its call
			require.NoError(t, r.say("ann", fmt.Sprintf("<%d>", n)).Err)
		}
		var stored json.RawMessage
		r.State("agent/ann", &stored)
		assert.InDelta(t, 1750, len(stored), 260)
		assert.Contains(t, r.model.Await(39).Body, "<18>")
		assert.NotContains(t, r.model.Await(39).Body, "<10>")
	})

	t.Run("LeavesOutLargeResults", func(t *testing.T) {
		r := setup(t, fields{"tools": []string{"read_file"}}, ok, calling("read_file", `{"root":"repo","path":"big"}`), ok, ok)
		for range 3 {
			r.say("ann", "hi")
		}
		assert.Equal(t, []string{"system", "user", "assistant", "user", "assistant", "user"}, r.model.Await(3).Roles())
	})

	t.Run("ForgetsTheQuietestConversation", func(t *testing.T) {
		r := setup(t, nil)
		for n := range maxConversations {
			for _, from := range []string{"regular", fmt.Sprint(n)} {
				r.Deliver(macp.Message{From: macp.Sender{AgentID: from}, ReplyTo: "m0"})
			}
		}
		for key, kept := range map[string]bool{"agent/0": false, "agent/1": true, "agent/regular": true} {
			assert.Equal(t, kept, r.State(key, new(any)), key)
		}
	})
}

func TestFailures(t *testing.T) {
	t.Run("ShortOutageDoesNotRepeatTools", func(t *testing.T) {
		r := setup(t, fields{"tools": []string{"send_direct"}},
			calling("send_direct", `{"destinationAgentId":"bob","content":"hi"}`),
			turn{Status: 429, RetryAfter: "7"}, turn{Status: 503}, turn{Text: "done"})
		assert.Len(t, r.say("ann", "go").Sent, 2)
		assert.Equal(t, []time.Duration{7 * time.Second, 2 * time.Second}, r.pauses)
	})

	t.Run("LongOutageIsAFailure", func(t *testing.T) {
		down := turn{Status: 500, Text: "out of order"}
		result := setup(t, nil, down, down, down).say("ann", "go")
		assert.ErrorContains(t, result.Err, "status 500: out of order")
		assert.False(t, result.Permanent)
	})

	t.Run("LongRetryAfterHoldsAllMail", func(t *testing.T) {
		date := time.Now().Add(30 * time.Minute).UTC().Format(http.TimeFormat)
		for header, want := range map[string]time.Duration{"600": 10 * time.Minute, date: 30 * time.Minute, "4000000000": time.Hour} {
			r := setup(t, nil, turn{Status: 429, RetryAfter: header})
			for range 2 {
				result := r.say("ann", "go")
				require.NotNil(t, result.RetryAfter, header)
				assert.InDelta(t, want, *result.RetryAfter, float64(time.Minute), header)
			}
		}
	})

	t.Run("OtherStatusesArePermanent", func(t *testing.T) {
		for status, want := range map[int]string{308: "status 308", 400: "the reason", 401: "secrets: [{env:", 404: "the reason"} {
			result := setup(t, nil, turn{Status: status, Text: "the reason", RetryAfter: "1"}).say("ann", "go")
			assert.ErrorContains(t, result.Err, want)
			assert.True(t, result.Permanent, status)
		}
	})

	t.Run("OddCompletions", func(t *testing.T) {
		for body, want := range map[string]string{
			`<html>`: "not a chat completion: <html>", `{"error":{"message":"busy"}}`: "not a chat completion: busy",
			`{"choices":[{"finish_reason":"length","message":{"content":null}}]}`: "finish_reason: length",
		} {
			_, err := parseCompletion([]byte(body))
			assert.ErrorContains(t, err, want)
		}
		said, err := parseCompletion([]byte(`{"choices":[{"message":{"content":null,"refusal":"No."}}]}`))
		require.NoError(t, err)
		assert.Equal(t, "No.", said.Content)
	})
}
