package adapters_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
)

// serveCase serves a case from testdata/cases.js. More of the case's config may follow the name.
func serveCase(t *testing.T, name string, entry []string, script ...turn) *team {
	dir := casesPlugin(t)
	if !strings.Contains(name, "url:") {
		name += ", url: API_URL"
	}
	return serve(t, dir, append([]string{"config: {case: " + name + "}"}, entry...), script...)
}

var withModel = []string{grants, secret}

func (s *team) question(content string) abi.Delivery {
	s.Helper()
	question := s.Next(s.tell(abi.Advisory, content))
	require.Equal(s, "question", question.Type, question.Content)
	return question
}

func (s *team) reply(to abi.Delivery, content string) abi.Delivery {
	return s.Next(s.Send("helper", abi.Draft{Content: content, ReplyTo: to.MessageID}))
}

func TestLangGraphWithAnthropic(t *testing.T) {
	t.Parallel()
	for _, stream := range []bool{false, true} {
		steered := make(chan struct{})
		said, heard := echoOfKey(stream)
		s := serveCase(t, fmt.Sprint("anthropic, url: ORIGIN, stream: ", stream),
			[]string{grants, "secrets: [{env: ANTHROPIC_API_KEY, origin: ORIGIN, header: x-api-key}]"},
			turn{Text: "One moment.", Calls: []mockmodel.Call{remember}, After: steered}, turn{Text: said}, turn{Status: 401})
		job := s.tell(abi.Advisory, "I like teal")
		assert.Equal(t, modelKey, s.model.Await(0).Authorization)
		assert.Equal(t, stream, s.model.Await(0).Stream)
		s.tell(abi.Steering, "Make it red")
		close(steered)
		assert.Equal(t, heard, s.Next(job).Content)
		assert.Contains(t, s.Call("get_memory", fields{"key": "colour", "scope": "workspace"}), "teal — ✓")
		assert.Equal(t, []string{"user", "assistant", "tool", "user"}, s.model.Await(1).Roles())
		assert.Contains(t, s.deadLetter("again"), "header: x-api-key")
	}
}

func TestAThreadResumesAfterAKill(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"approval", "delta"} {
		s := serveCase(t, name, nil)
		assert.Equal(t, "one", s.answer("one"))
		asked := s.Exec("ask", "helper", "pay 5", "--as", "ann")
		assert.Equal(t, "Pay?\n", asked.Stdout)
		command := strings.Fields(strings.TrimPrefix(asked.Stderr, "To answer: macp-host "))
		require.Len(t, command, 5, asked.Stderr)

		s.Stop(syscall.SIGKILL)
		s.restart()
		s.As("bob").Send("helper", abi.Draft{Content: "from someone else", ReplyTo: command[3]})
		assert.Equal(t, "one|one|pay 5|A note from |two", s.answer("two"), "other mail is no answer")
		assert.Equal(t, "paid: \"yes\"\n", s.OK(append(command[:4], "yes", "--as", "ann")...))

		assert.Equal(t, abi.TypeFailed, s.reply(abi.Delivery{MessageID: command[3]}, "yes, again").Type)
		assert.Equal(t, `one|one|two|one|one|pay |pay 5|paid: "yes"|three`, s.answer("three"), "nothing is lost, and it pays once")
	}
}

func TestAnotherAgentCanBeAsked(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approvalByBob", []string{"permissions: {direct: [bob]}"})
	bob := s.As("bob")
	bob.Call("register", fields{})
	job := s.tell(abi.Advisory, "pay 5")
	bob.Send("helper", abi.Draft{Content: `{"limit": 3}`, ContentType: "application/json", ReplyTo: bob.Next("").MessageID})
	assert.Equal(t, `paid: {"limit":3}`, s.Next(job).Content)
}

func TestASubgraphResumesWhereItPaused(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approvalInSubgraph", nil)
	first, second := s.question("go"), s.question("go")
	assert.Equal(t, "run 1: b", s.reply(second, "b").Content)
	assert.Equal(t, "run 2: a", s.reply(first, "a").Content, "state changes commit with the reply, and none is lost")
}

func TestQuestionsComeOneAtATime(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "twoQuestions", nil)
	first := s.question("go")
	second := s.reply(first, "for "+first.Content)
	assert.Equal(t, "a=for a,b=for b", s.reply(second, "for "+second.Content).Content)
}

func TestAToolWaitsForApproval(t *testing.T) {
	t.Parallel()
	steered := make(chan struct{})
	s := serveCase(t, "approvalOfTool", withModel,
		turn{Calls: []mockmodel.Call{remember}}, turn{Stall: true, After: steered}, turn{Text: "Hi."}, turn{Text: "Noted."})
	question := s.question("I like teal")
	assert.Contains(t, question.Content, "set_memory")
	assert.NotContains(t, s.Call("list_memories", fields{}), "teal")
	s.awaitWaiting(1)
	s.killAndRestart()

	// An urgent answer must not be mistaken for a message that steers other work.
	other := s.tell(abi.Advisory, "Hello")
	s.model.Await(1)
	approval := s.Send("helper", abi.Draft{
		Content:  `{"decisions":[{"type":"approve"}]}`,
		ReplyTo:  question.MessageID,
		Priority: new(abi.Steering),
	})
	s.tell(abi.Interrupt, "Be quick")
	assert.Equal(t, "Hi.", s.Next(other).Content)
	assert.Equal(t, "Noted.", s.Next(approval).Content)
	assert.Contains(t, s.Call("list_memories", fields{}), "teal")
}

func TestAGraphWithoutMessages(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "stateless", nil)
	for range 2 {
		reply := s.Next(s.tell(abi.Advisory, `{"n": 4}`))
		assert.JSONEq(t, `{"n": 4, "seen": [4]}`, reply.Content)
		assert.Equal(t, "application/json", reply.ContentType)
	}
	assert.Contains(t, s.deadLetter("four"), `"input" option`)

	s = serveCase(t, "stateful", nil)
	assert.Equal(t, []string{"1", "2"}, []string{s.answer(`{"n": 4}`), s.answer(`{"n": 5}`)})
	assert.Equal(t, "3", s.answer(`{"n": "`+strings.Repeat("x", 600<<10)+`"}`))
	assert.Equal(t, "4", s.answer(`{"n": 6}`))
	assert.Equal(t, "1", s.answerIn("another", `{"n": 6}`))
}

func TestTheReplyIsTheLastAnswerOrNothing(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "plainMessages", nil)
	s.tell(abi.Advisory, "hush")
	s.tell(abi.Advisory, "speak")
	assert.Equal(t, "turn 2", s.Next("").Content)
	assert.Equal(t, "turn 4", s.answer("again"))
}

func TestAThreadIsBounded(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approval, options: {historyBytes: 3000}", nil)
	for i := range 12 {
		s.answer(fmt.Sprint("message ", i))
	}
	transcript := s.answer("last")
	assert.Contains(t, transcript, "message 11|")
	assert.Regexp(t, `^message [4-9]\|`, transcript, "it begins with a whole exchange")
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("testdata/cases.js")
	require.NoError(t, err)
	before, _, _ := strings.Cut(string(source), "the line that throws")
	assert.Contains(t, serveCase(t, "throws", []string{"limits: {maxAttempts: 1}"}).deadLetter("go"),
		fmt.Sprintf("(index.js:%d)", strings.Count(before, "\n")+1))

	assert.Regexp(t, `status 400.*my own fault \(index.js:\d+\)`,
		serveCase(t, "throwsAfterAFailure", withModel, turn{Status: 400}).deadLetter("go"))
	assert.Contains(t, serveCase(t, "idle", nil).OK("status"), "has no handler")
	assert.Contains(t, serveCase(t, "uncompiled", nil).OK("status"), "call compile() first")
	assert.Contains(t, serveCase(t, "ungranted", nil).OK("status"), "needs permissions.workspace.tasks")

	s := serveCase(t, "model", []string{"permissions: {http: [ORIGIN], runs: true}"})
	assert.Equal(t, abi.EventWorkerFailed, s.propose("tea").Next("helper")["messageType"])
	s.Printed.Await(t, "it has no handler for runs")
	assert.Contains(t, s.deadLetter("go"), "needs secrets: [{env: OPENAI_API_KEY")
	s = serveCase(t, "model", []string{"env: {OPENAI_API_KEY: none}"})
	assert.Contains(t, s.deadLetter("go"), `permissions: {http: ["`+s.model.Origin+`"]}`)
}

func TestEveryOpenQuestionCanBeAnswered(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approval", nil)
	oldest := s.question("pay 0")
	for range 205 {
		s.question("pay more")
	}
	assert.Equal(t, `paid: "yes"`, s.reply(oldest, "yes").Content)
}

func TestAnApprovalIsAskedAgainIfAnUpgradeChangesItsNode(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approval", nil)
	question := s.question("pay 5")
	s.Stop(syscall.SIGTERM)
	s.Write("macp.yaml", strings.Replace(s.Read("macp.yaml"), "approval", "renamed", 1))
	s.restart()

	again := s.reply(question, "yes")
	assert.Equal(t, "Pay?", again.Content)
	assert.Equal(t, `paid: "no"`, s.reply(again, "no").Content)
}

func TestAGraphMayRewriteItsMessages(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "summarizes", nil)
	s.answer("one")
	assert.Equal(t, "summary", s.answer("sum up"))
	assert.Equal(t, "summary|summary|two", s.answer("two"))
	shown := s.OK("conversations", "show", "helper", "--from", "ann")
	assert.Regexp(t, `(?s)one.*summary.*two`, shown, "the operator sees it all")
	assert.Equal(t, 4, strings.Count(shown, "summary"), "nothing is stored twice")
}

func TestValuesThatJSONLacksSurviveTheHistory(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "keepsValues", nil)
	for range 2 {
		assert.JSONEq(t, `["00ff", 5, {"$macp": "bytes", "value": "AA=="}]`, s.answer("go"))
	}
}

func TestEachConversationHasAThreadID(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "threadId", nil)
	assert.Equal(t, "agent/ann", s.answer("go"))
	assert.Equal(t, "conversation/agent/ann/a%2Fb%40c%2Ed", s.answerIn("a/b@c.d", "go"))
}

func TestTheStoreIsKeptInState(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "store", nil)
	keys := func(search string) (found []string) {
		for _, item := range testcli.Decode[[]struct{ Key string }](t, s.answer(search)) {
			found = append(found, item.Key)
		}
		return found
	}
	s.answer(`["put", ["notes", "ann"], "a", {"text": "rum", "stars": 2}]`)
	s.answer(`["put", ["notes", "anna"], "b", {"text": "tea", "stars": 5}]`)
	s.Stop(syscall.SIGKILL)
	s.restart()

	assert.Regexp(t, `"value":{"text":"rum","stars":2},"createdAt":"20`, s.answerIn("another", `["get", ["notes", "ann"], "a"]`))
	assert.Equal(t, []string{"a"}, keys(`["search", ["notes", "ann"]]`))
	assert.Equal(t, []string{"b"}, keys(`["search", ["notes"], {"filter": {"stars": {"$gt": 3}}}]`))
	assert.Equal(t, []string{"b", "seed", "a"}, keys(`["search", ["notes"], {"query": "tea"}]`))
	assert.Equal(t, []string{"seed"}, keys(`["search", ["notes"], {"query": "rum", "offset": 1, "limit": 1}]`))
	s.answer(`["delete", ["notes"], "seed"]`)
	s.answer(`["delete", ["notes", "ann"], "a"]`)
	assert.Equal(t, []string{"b"}, keys(`["search", []]`))
	assert.Equal(t, "null", s.answer(`["get", ["notes"], "seed"]`))

	var jobs, counts []string
	for i := range 6 {
		jobs = append(jobs, s.write(fmt.Sprint(i), `["count"]`))
	}
	for _, job := range jobs {
		counts = append(counts, s.Next(job).Content)
	}
	assert.ElementsMatch(t, []string{"1", "2", "3", "4", "5", "6"}, counts, "no update is lost")
}
