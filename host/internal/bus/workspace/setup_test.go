package workspace_test

import (
	"encoding/json"
	"fmt"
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

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	teststore.Again(t)
}

// world is a bus on a real database, with a clock that the test moves.
type world struct {
	*testing.T
	dispatcher ops.Dispatcher
	sql        testenv.SQL
	log        *testenv.Log
	clock      atomic.Int64
	// root is the one folder that the vault may read.
	root string
}

// newWorld runs any statements on the file before the host first sees it.
func newWorld(t *testing.T, before ...string) *world {
	path := teststore.Name(t, before...)
	w := &world{T: t, log: testenv.NewLog(t), sql: testenv.OpenSQL(t, path), root: t.TempDir()}
	w.setClock("2026-06-01T09:00:07.013Z")
	now := func() time.Time { return time.Unix(0, w.clock.Load()) }
	w.dispatcher = ops.New(ops.Options{Bus: bus.New(teststore.Open(t, path), w.log.Logger(), now)})
	w.dispatcher.Vault.Roots = []string{w.root}
	return w
}

func (w *world) setClock(text string) {
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(w, err)
	w.clock.Store(at.UnixNano())
}

func (w *world) advance(d time.Duration) { w.clock.Add(int64(d)) }

// agent is one session.
type agent struct {
	*world
	bus.Caller
}

func (w *world) register(id string, input ...any) agent {
	w.Helper()
	a := agent{w, bus.Caller{Kind: bus.OperatorCaller, AgentID: id, NewSession: true}}
	a.SessionID = do[abi.RegisterResult](a, "register", input...).SessionID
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

// try takes the input as JSON text and, as for Sprintf, any arguments of it.
func (a agent) try(op string, input ...any) (any, error) {
	var text string
	if len(input) > 0 {
		text = input[0].(string)
		if len(input) > 1 {
			text = fmt.Sprintf(text, input[1:]...)
		}
	}
	request, err := ops.Parse(op, []byte(text))
	if err != nil {
		return nil, err
	}
	return a.dispatcher.Do(a.Context(), a.Caller, request)
}

func do[Result any](a agent, op string, input ...any) Result {
	a.Helper()
	result, err := a.try(op, input...)
	require.NoError(a, err, op)
	return result.(Result)
}

func (a agent) do(op string, input ...any) agent {
	a.Helper()
	do[any](a, op, input...)
	return a
}

func (a agent) json(op string, input ...any) string {
	a.Helper()
	return string(shape.Encode(do[any](a, op, input...)))
}

// refused also checks that nothing changed, and returns the metadata.
func (a agent) refused(code abi.Code, op string, input ...any) map[string]string {
	a.Helper()
	before := a.sql.Dump()
	_, err := a.try(op, input...)
	require.ErrorIs(a, err, code, "%s %v", op, input)
	require.Equal(a, before, a.sql.Dump())
	var refusal *abi.Error
	require.ErrorAs(a, err, &refusal)
	return refusal.Metadata
}

func (a agent) join(channel string) agent { return a.do("join_channel", `{"channelId":%q}`, channel) }

func (a agent) profile(slug string) agent {
	return a.do("register_profile", `{"slug":%q,"name":"n","role":"r"}`, slug)
}

func (a agent) dispatch(input ...any) (taskID string) {
	a.Helper()
	return do[abi.TaskResult](a, "dispatch_task", input...).Task.TaskID
}

func (a agent) move(op, taskID string) abi.Task {
	a.Helper()
	return do[abi.TaskResult](a, op, `{"taskId":%q}`, taskID).Task
}

func (a agent) goal(title, parentID string) (goalID string) {
	a.Helper()
	return do[abi.GoalResult](a, "create_goal", `{"type":"mission","title":%q,"parentGoalId":%q}`, title, parentID).Goal.GoalID
}

func (a agent) remember(scope, key, value string) abi.SetMemoryResult {
	a.Helper()
	return do[abi.SetMemoryResult](a, "set_memory", `{"scope":%q,"key":%s,"value":%s,"channelId":"ops"}`,
		scope, shape.Encode(key), shape.Encode(value))
}

// notices takes all of the agent's messages.
func (a agent) notices() (notices []abi.Notice) {
	a.Helper()
	for _, d := range do[abi.PollResult](a, "poll", `{"maxMessages":1000,"applyBudgetPruning":false}`).Deliveries {
		var n abi.Notice
		require.Equal(a, abi.HostAgentID, d.From.AgentID)
		require.NoError(a, json.Unmarshal([]byte(d.Content), &n))
		notices = append(notices, n)
		a.do("ack", `{"deliveryId":%q}`, d.DeliveryID)
	}
	return notices
}

// each gives a word for each item, for a short comparison.
func each[T any](items []T, word func(T) string) []string {
	words := []string{}
	for _, item := range items {
		words = append(words, word(item))
	}
	return words
}

func holders(claims []abi.Claim) []string {
	return each(claims, func(c abi.Claim) string { return c.AgentID + " " + c.FilePath })
}

func values(entries []abi.Memory) []string {
	return each(entries, func(m abi.Memory) string { return m.Value })
}

func titles(tasks []abi.Task) []string {
	return each(tasks, func(t abi.Task) string { return t.Title })
}

func paths(docs []abi.Doc) []string { return each(docs, func(d abi.Doc) string { return d.Path }) }

const unusedID = "00000000-0000-4000-8000-000000000001"
