package adapters_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// oldState returns the plugin state that the adapters of release d1d414e have written for a case or a template.
func oldState(t *testing.T, name string) map[string]json.RawMessage {
	text, err := os.ReadFile("testdata/d1d414e/" + name + ".json")
	require.NoError(t, err)
	return testcli.Decode[map[string]json.RawMessage](t, string(text))
}

// projectWith returns a project in which the agent "helper" has that state.
func projectWith(t *testing.T, state map[string]json.RawMessage) *testcli.Project {
	p := testcli.New(t)
	p.OK("call", "list_agents", "{}", "--as", "ann") // creates the database
	db := testenv.OpenSQL(t, p.DB())
	for key, value := range state {
		db.Run(`INSERT INTO macp_host_state VALUES ('helper', ?, ?)`, key, string(value))
	}
	return p
}

func (s *team) stateKeys() []string {
	return testenv.OpenSQL(s.T, s.DB()).Rows(`SELECT key FROM macp_host_state`)
}

func TestOldPausedRunsResume(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"approval": `one|one|pay 5|paid: "yes"|next T-1`,
		"byTicket": `one T-1|one T-1|pay T-1|paid: "yes"|next T-1`,
	} {
		state := oldState(t, name)
		question := testcli.Decode[[]string](t, string(state["macp/questions"]))[0]
		s := serveIn(projectWith(t, state), casesPlugin(t), []string{"config: {case: " + name + "}", "permissions: {direct: [ann]}"})
		assert.Equal(t, `paid: "yes"`, s.reply(abi.Delivery{MessageID: question}, "yes").Content)
		assert.Equal(t, want, s.answer("next T-1"))
		assert.Empty(t, s.stateKeys())
	}
}

// serveOldRun serves a case over a run for ann, which has asked an agent "Pay?". It returns that question, and ann's message.
func serveOldRun(t *testing.T, name, asked string) (s *team, question abi.Delivery, request string) {
	state := oldState(t, "approval")
	question.MessageID = testcli.Decode[[]string](t, string(state["macp/questions"]))[0]
	key := "macp/questions/" + question.MessageID
	state[key] = json.RawMessage(strings.Replace(string(state[key]), `"asked":"ann"`, `"asked":"`+asked+`"`, 1))
	s = serveIn(projectWith(t, state), casesPlugin(t), []string{"config: {case: " + name + "}", "permissions: {direct: [ann]}"})
	s.Call("register", fields{})
	return s, question, testcli.Decode[struct{ Awaited string }](t, string(state[key])).Awaited
}

func TestAnOldRunAsksInReplyToTheAwaitedMessage(t *testing.T) {
	t.Parallel()
	for _, asked := range []string{"ann", "bob"} {
		s, question, awaited := serveOldRun(t, "asksAgain", asked)
		answer := s.As(asked).Send("helper", abi.Draft{Content: "yes", ReplyTo: question.MessageID})
		if asked == "ann" {
			awaited = answer
		}
		more := s.Next(awaited)
		s.As(asked).Send("helper", abi.Draft{Content: "yes, again", ReplyTo: question.MessageID})
		s.killAndRestart()
		assert.Equal(t, `paid: "yes", a, b`, s.reply(s.reply(more, "a"), "b").Content)
		assert.Equal(t, 1, strings.Count(s.OK("conversations", "show", "helper", "--from", "ann"), "pay 5"))
		s.awaitWaiting(0)
	}
}

func TestAnOldAnswerDoesNotReachAnotherQuestion(t *testing.T) {
	t.Parallel()
	s, question, _ := serveOldRun(t, "reworded", "ann")
	again := s.reply(question, "yes")
	assert.Equal(t, "Pay double?", again.Content)
	assert.Equal(t, "paid: no", s.reply(again, "no").Content)
}

func TestTheSenderHearsThatAnOldRunCannotResume(t *testing.T) {
	t.Parallel()
	s, question, request := serveOldRun(t, "renamed", "bob")
	s.As("bob").Send("helper", abi.Draft{ReplyTo: question.MessageID, Content: "yes"})
	failure := s.Next(request)
	assert.Equal(t, abi.TypeFailed, failure.Type)
	assert.Contains(t, failure.Content, "no longer has the node")
	assert.Regexp(t, `^one\|one\|.*two$`, s.answer("two"))
}

func TestOldStatesAreCarriedOverAtTheStart(t *testing.T) {
	t.Parallel()
	state := oldState(t, "stateful")
	keys := []string{"agent/unreadable", "agent/ann"}
	state["macp/conversations/agent/unreadable"] = json.RawMessage(`"from another adapter"`)
	for n := range 30 {
		keys = append(keys, fmt.Sprint("channel/c", n))
		state["macp/conversations/"+keys[len(keys)-1]] = state["macp/conversations/agent/ann"]
	}
	state["macp/conversations"] = json.RawMessage(`["` + strings.Join(keys, `","`) + `"]`)
	s := serveIn(projectWith(t, state), casesPlugin(t), []string{"config: {case: stateful}", "limits: {writesPerSecond: 20}"})
	assert.Contains(t, s.OK("conversations", "list", "helper"), "c0")
	testenv.Until(t, "the rest is moved with no message", func() bool { return len(s.stateKeys()) == 1 })
	assert.Equal(t, "2", s.answer(`{"n": 5}`))
	assert.Equal(t, []string{"macp/conversations/agent/unreadable"}, s.stateKeys())
}

func TestOldHistoryUnderALongKeyIsMovedBeforeItsTurn(t *testing.T) {
	t.Parallel()
	history := oldState(t, "byTicket")["macp/conversations/T-1"]
	require.NotEmpty(t, history)
	state := map[string]json.RawMessage{}
	var keys []string
	for n := range 100 {
		keys = append(keys, fmt.Sprint(strings.Repeat("T", 300), n))
		state["macp/conversations/"+keys[n]] = history
	}
	state["macp/conversations"] = json.RawMessage(`["` + strings.Join(keys, `","`) + `"]`)
	s := serveIn(projectWith(t, state), casesPlugin(t), []string{"config: {case: byTicket}", "limits: {writesPerSecond: 30}"})
	assert.Contains(t, s.answer("next "+keys[99]), "one T-1")
}

func (f framework) carriesOverItsHistories(t *testing.T) {
	s := serveIn(projectWith(t, oldState(t, f.name)), f.dir, connected(false), append(f.says("Teal."), f.says("Hello.")...)...)
	assert.Contains(t, s.OK("conversations", "show", "helper", "--from", "ann"), "I like teal")
	assert.Equal(t, "Teal.", s.answer("What do I like?"))
	assert.Regexp(t, "I like teal.*(You said|Noted)", s.model.Await(0).Body)
	assert.Equal(t, "Hello.", s.As("bob").Ask("helper", "Hello"))
	if f.name == "ai-sdk" {
		assert.Contains(t, s.model.Await(0).Body, picture)
		assert.Contains(t, s.model.Await(1).Body, "Look[file]", "these bytes were lost for good")
	}
	assert.Empty(t, s.stateKeys())
}
