package bus_test

import (
	"encoding/json"
	"errors"
	"flag"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	goleak.VerifyTestMain(m)
}

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	teststore.Again(t)
}

type object = map[string]any

// world is a bus on a real database, with a clock that the test moves.
type world struct {
	*testing.T
	path       string
	dispatcher ops.Dispatcher
	sql        testenv.SQL
	log        *testenv.Log
	clock      atomic.Int64
	close      func()
}

const epoch = "2026-06-01T09:00:07.013Z"

func newWorld(t *testing.T) *world { return openWorld(t, teststore.Name(t)) }

func openWorld(t *testing.T, path string) *world {
	w := &world{T: t, path: path, log: testenv.NewLog(t)}
	start, _ := time.Parse(time.RFC3339, epoch)
	w.clock.Store(start.UnixNano())
	s := teststore.Open(t, path)
	w.dispatcher = ops.New(ops.Options{Bus: bus.New(s, w.log.Logger(), func() time.Time { return time.Unix(0, w.clock.Load()) })})
	w.sql = testenv.OpenSQL(t, path)
	w.close = func() { require.NoError(t, errors.Join(s.Close(), w.sql.Close())) }
	t.Cleanup(w.close)
	return w
}

func (w *world) advance(d time.Duration) { w.clock.Add(int64(d)) }

// agent is one session.
type agent struct {
	*world
	bus.Caller
}

func (w *world) register(id string, settings ...object) agent {
	w.Helper()
	a := agent{w, bus.Caller{Kind: bus.OperatorCaller, AgentID: id, NewSession: true}}
	session := do[abi.RegisterResult](a, "register", append(settings, nil)[0])
	a.SessionID = session.SessionID
	a.NewSession = false
	return a
}

// withToken returns the agent as a caller that has presented a token.
func (a agent) withToken(grant abi.Permissions) agent {
	a.Helper()
	id := bus.NewID()
	a.Kind = bus.TokenCaller
	a.Token = &store.Token{ID: id, Hash: store.HashToken(id), AgentID: a.AgentID, Grant: grant}
	a.Grant = &a.Token.Grant
	require.NoError(a, a.dispatcher.Bus.Write(a.Context(), func(t *bus.Tx) error {
		t.Tokens().Put(*a.Token)
		return nil
	}))
	return a
}

// try takes the input as JSON text or as a value.
func (a agent) try(op string, input any) (any, error) {
	text, isText := input.(string)
	if !isText {
		data, _ := json.Marshal(input)
		text = string(data)
	}
	if text == "null" {
		text = ""
	}
	request, err := ops.Parse(op, []byte(text))
	if err != nil {
		return nil, err
	}
	return a.dispatcher.Do(a.Context(), a.Caller, request)
}

func do[Result any](a agent, op string, input any) Result {
	a.Helper()
	result, err := a.try(op, input)
	require.NoError(a, err)
	return result.(Result)
}

func (a agent) refused(code abi.Code, op string, input any) abi.Error {
	a.Helper()
	_, err := a.try(op, input)
	require.ErrorIs(a, err, code)
	var refusal *abi.Error
	require.ErrorAs(a, err, &refusal)
	return *refusal
}

func (a agent) json(op string, input any) string {
	a.Helper()
	return string(shape.Encode(do[any](a, op, input)))
}

func with(input object, extras []object) object {
	for _, extra := range extras {
		for key, value := range extra {
			input[key] = value
		}
	}
	return input
}

func direct(to, content string, extras ...object) object {
	return with(object{"destinationAgentId": to, "content": content}, extras)
}

func broadcast(channel, content string, extras ...object) object {
	return with(object{"channelId": channel, "content": content}, extras)
}

func (a agent) send(to, content string, extras ...object) abi.SendResult {
	a.Helper()
	return do[abi.SendResult](a, "send_direct", direct(to, content, extras...))
}

func (a agent) join(channel string) agent {
	a.Helper()
	do[any](a, "join_channel", object{"channelId": channel})
	return a
}

func (a agent) poll(extras ...object) abi.PollResult {
	a.Helper()
	return do[abi.PollResult](a, "poll", with(object{}, extras))
}

func (a agent) ack(deliveryID string) {
	a.Helper()
	do[any](a, "ack", object{"deliveryId": deliveryID})
}

func (a agent) messages(extras ...object) []string {
	a.Helper()
	return contents(a.poll(extras...))
}

func contents(result abi.PollResult) []string {
	list := []string{}
	for _, d := range result.Deliveries {
		list = append(list, d.Content)
	}
	return list
}

func (w *world) audit(event string) []string {
	w.Helper()
	return w.sql.Rows(`SELECT agent_id, channel_id, reason_code FROM audit_log WHERE event_type = ? ORDER BY id`, event)
}

// insert writes a delivery as another program would, with some columns set by SQL.
func (w *world) insert(id, to, content, changes string) {
	w.Helper()
	teststore.OnlyFile(w, "other programs that write to it")
	w.sql.Run(`
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", priority, content, sequence_number,
			context_json, ack_json, timestamp, destination_agent_id)
		VALUES (?1, ?1, '{"agent_id":"other","session_id":"s","name":"Other"}', 'agent', ?2, 1, ?3,
			(SELECT count(*) + 1 FROM messages), '{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":1}',
			'{"request_level":"received"}', ?4, ?2)`, id, to, content, epoch)
	if changes != "" {
		w.sql.Run(`UPDATE messages SET `+changes+` WHERE delivery_id = ?`, id)
	}
}
