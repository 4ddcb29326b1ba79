package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/internal/mockmodel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type turn = mockmodel.Turn

var findCall = []mockmodel.Call{{Name: "find", Arguments: `{"b": 1, "a": 2}`}}

// dialect writes the requests of one API. Each format string takes the arguments that its method has.
type dialect struct {
	path, streamPath, request string
	userEntry, saysEntry      string
	callEntry, resultEntry    string
}

var (
	chat = dialect{
		path: "/v1/chat/completions",
		request: `{"model":"m", "stream":%t,"stream_options":{"include_usage":true},` +
			`"tools":[{"function":{"name":"find"}}],"messages":[%s]}`,
		userEntry: `{"role":"user","content":%q}`,
		saysEntry: `{"role":"assistant","content":%q}`,
		callEntry: `{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":"find","arguments":"{\"a\":2,\"b\":1}"}}]}`,

		resultEntry: `{"role":"tool","tool_call_id":%q,"content":%q}`,
	}
	responses = dialect{
		path:        "/v1/responses",
		request:     `{"model":"m", "stream":%t,"input":[%s]}`,
		userEntry:   chat.userEntry,
		saysEntry:   chat.saysEntry,
		callEntry:   `{"type":"function_call","call_id":%q,"name":"find","arguments":"{}"}`,
		resultEntry: `{"type":"function_call_output","call_id":%q,"output":%q}`,
	}
	anthropic = dialect{
		path:        "/v1/messages",
		request:     `{"model":"m", "max_tokens":9,"stream":%t,"messages":[%s]}`,
		userEntry:   chat.userEntry,
		saysEntry:   chat.saysEntry,
		callEntry:   `{"role":"assistant","content":[{"type":"tool_use","id":%q,"name":"find","input":{}}]}`,
		resultEntry: `{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%q}]}`,
	}
	gemini = dialect{
		path:        "/v1beta/models/gemini-3:generateContent",
		streamPath:  "/v1beta/models/gemini-3:streamGenerateContent?alt=sse",
		request:     `{"unused":%t, "contents":[%s]}`,
		userEntry:   `{"role":"user","parts":[{"text":%q}]}`,
		saysEntry:   `{"role":"model","parts":[{"text":%q}]}`,
		callEntry:   `{"role":"model","parts":[{"functionCall":{"id":%q,"name":"find","args":{"a":2,"b":1}}}]}`,
		resultEntry: `{"role":"user","parts":[{"functionResponse":{"id":%q,"name":"find","response":{"output":%q}}}]}`,
	}
)

func (d dialect) user(text string) string       { return fmt.Sprintf(d.userEntry, text) }
func (d dialect) says(text string) string       { return fmt.Sprintf(d.saysEntry, text) }
func (d dialect) call(id string) string         { return fmt.Sprintf(d.callEntry, id) }
func (d dialect) result(id, text string) string { return fmt.Sprintf(d.resultEntry, id, text) }

func (d dialect) withModel(name string) dialect {
	d.request = strings.Replace(d.request, `"model":"m"`, fmt.Sprintf(`"model":%q`, name), 1)
	return d
}

func forEachAPI(t *testing.T, test func(*testing.T, dialect)) {
	for name, d := range map[string]dialect{"Chat": chat, "Responses": responses, "Anthropic": anthropic, "Gemini": gemini} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

// fixture is a guest's turn with a mock model. It is the turn's steering and memory, and the step after the session.
type fixture struct {
	*mockmodel.Server
	dialect
	t       *testing.T
	client  *egress.Client
	session *Session
	stream  bool
	// quota is how many requests the step admits. reply, if set, answers in place of the mock.
	quota int
	reply egress.Sender

	mu       sync.Mutex
	notes    []Note
	changed  chan struct{}
	stored   map[string]json.RawMessage
	reads    int
	audit    []string
	pauses   []time.Duration
	progress []bool
}

func setup(t *testing.T, d dialect, script ...turn) *fixture {
	server := mockmodel.New(t, script...)
	f := newFixture(t, d, server.Origin)
	f.Server = server
	return f
}

func newFixture(t *testing.T, d dialect, granted ...string) *fixture {
	origins, err := egress.ParseOrigins(granted, true)
	require.NoError(t, err)
	f := &fixture{dialect: d, t: t, quota: 100, changed: make(chan struct{}), stored: map[string]json.RawMessage{}}
	f.client = egress.NewClient(origins, nil)
	t.Cleanup(f.client.Close)
	f.nextTurn()
	return f
}

// nextTurn starts a new session in the same conversation.
func (f *fixture) nextTurn() {
	f.session = NewSession(Options{Steering: f, Memory: f, Begin: func() func(bool) {
		return func(succeeded bool) { f.progress = append(f.progress, succeeded) }
	}})
	f.session.after = func(pause time.Duration) <-chan time.Time {
		f.pauses = append(f.pauses, pause)
		return time.After(0)
	}
}

func (f *fixture) body(entries ...string) string {
	return fmt.Sprintf(f.request, f.stream, strings.Join(entries, ", "))
}

func (f *fixture) send(entries ...string) (abi.HTTPReadResult, error) {
	path := f.path
	if f.stream && f.streamPath != "" {
		path = f.streamPath
	}
	return f.post(f.Origin+path, f.body(entries...))
}

// ask sends a prompt that must be answered, and returns it as the model got it.
func (f *fixture) ask(entries ...string) mockmodel.Request {
	f.t.Helper()
	result, err := f.send(entries...)
	require.NoError(f.t, err)
	require.Equal(f.t, http.StatusOK, result.Status, string(result.Body))
	requests := f.Requests()
	return requests[len(requests)-1]
}

func (f *fixture) post(url, body string) (result abi.HTTPReadResult, err error) {
	requests := f.client.Begin(f.session, f)
	defer requests.End()
	in := abi.HTTPStartInput{Method: "POST", URL: url, Body: []byte(body), Headers: map[string]string{"Anthropic-Version": "2023-06-01"}}
	started, err := requests.Start(f.t.Context(), bus.Caller{}, &in)
	var received []byte
	for err == nil && !result.Done {
		<-requests.Updated()
		result, err = requests.Read(started.RequestID)
		received = append(received, result.Body...)
	}
	result.Body = received
	return result, err
}

func (f *fixture) steer(note Note) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notes = append(f.notes, note)
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fixture) Notes(context.Context) ([]Note, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.notes), nil
}

func (*fixture) Restore([]Note) {}

func (f *fixture) Changed() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}

func (f *fixture) Get(context.Context, []string) (map[string]json.RawMessage, error) {
	f.reads++
	return f.stored, nil
}

func (f *fixture) Put(key string, value json.RawMessage) { f.stored[key] = value }

func (f *fixture) Admit(r *egress.Request) error {
	if f.quota == 0 {
		return abi.Errorf(abi.ErrRateLimited, "no more today")
	}
	f.quota--
	r.OnFinish(func(outcome string) {
		status, _, _ := strings.Cut(outcome, ",")
		f.audit = append(f.audit, status)
	})
	return nil
}

func (f *fixture) Send(r *egress.Request, next egress.Sender) (*http.Response, error) {
	if f.reply != nil {
		return f.reply(r)
	}
	return next(r)
}

// texts returns the content of each message in a prompt.
func texts(r mockmodel.Request) (all []string) {
	for _, m := range r.Messages {
		all = append(all, strings.TrimSuffix(strings.TrimPrefix(string(m.Content), `{"output":"`), `"}`))
	}
	return all
}
