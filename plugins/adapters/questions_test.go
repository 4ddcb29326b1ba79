package adapters_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// outsideAPI is where the test plugins' tools act: pay needs no approval, and wipe and mail do.
type outsideAPI struct {
	url   string
	mu    sync.Mutex
	paths []string
}

func newOutsideAPI(t *testing.T) *outsideAPI {
	api := new(outsideAPI)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		defer api.mu.Unlock()
		api.paths = append(api.paths, r.URL.Path)
		fmt.Fprint(w, "done ", r.URL.Path)
	}))
	t.Cleanup(server.Close)
	api.url = server.URL
	return api
}

func (api *outsideAPI) requests() []string {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.Clone(api.paths)
}

// entry returns a plugin's entry with the mock model and the API, and with more of its config.
func (api *outsideAPI) entry(config string) []string {
	return []string{
		fmt.Sprintf("config: {url: API_URL, api: %q, %s}", api.url, config),
		fmt.Sprintf("permissions: {http: [ORIGIN, %q], direct: [bob]}", api.url),
		secret,
	}
}

func callsOf(tools ...string) (step turn) {
	for _, name := range tools {
		step.Calls = append(step.Calls, mockmodel.Call{Name: name, Arguments: `{"order":"A-1"}`})
	}
	return step
}

// awaitWaiting returns once that many turns have given up their instances.
func (s *team) awaitWaiting(turns int) {
	db := testenv.OpenSQL(s.T, s.DB())
	testenv.Until(s, "the turns wait", func() bool {
		return len(db.Rows(`SELECT agent_id FROM macp_host_journals WHERE status = 'waiting'`)) == turns
	})
}

func (s *team) killAndRestart() {
	s.Stop(syscall.SIGKILL)
	s.restart()
}

// testApprovals is for the frameworks whose tools declare that they need approval.
func testApprovals(t *testing.T, plugin string) {
	for _, stream := range []bool{false, true} {
		api := newOutsideAPI(t)
		s := serve(t, plugin, api.entry(fmt.Sprint("stream: ", stream)),
			callsOf("pay", "wipe", "mail"), turn{Text: "It waits."}, turn{Text: "Done."}, turn{Text: "Yes."})
		job := s.tell(abi.Advisory, "Close A-1")
		wipe := s.Next(job)
		assert.JSONEq(t, `{"tool": "wipe", "arguments": {"order": "A-1"}}`, wipe.Content)
		assert.Equal(t, "It waits.", s.answer("Any news?"))
		assert.Regexp(t, `Close A-1.*waiting for ann.*wipe.*Any news`, s.model.Await(1).Body)

		s.killAndRestart()
		mail := s.reply(wipe, "yes, but not today")
		assert.JSONEq(t, `{"tool": "mail", "arguments": {"order": "A-1"}}`, mail.Content)
		assert.Equal(t, "Done.", s.reply(mail, " Yes. ").Content)
		assert.Equal(t, []string{"/pay", "/mail"}, api.requests())
		assert.Contains(t, s.model.Await(2).Body, "not approved: yes, but not today")
		assert.Equal(t, "Yes.", s.answer("All done?"))
		assert.Regexp(t, `Any news.*It waits.*Close A-1.*done /mail.*Done.*All done`, s.model.Await(3).Body)
		assert.NotContains(t, s.model.Await(3).Body, "waiting for")
		assert.Empty(t, s.model.Refusals())
	}
	t.Run("OnlyAClearYesApproves", func(t *testing.T) { testWhatApproves(t, plugin) })
}

func testWhatApproves(t *testing.T, plugin string) {
	api := newOutsideAPI(t)
	s := serve(t, plugin, api.entry("approver: bob"))
	bob := s.As("bob")
	bob.Call("register", fields{})
	yes := []string{"Y", "approve", "Approved.", "true", "OK\n", `{"approved": true}`}
	no := []string{"no", "yes?", "not ok", `{"approved": "false"}`, `["yes"]`}
	for range len(yes) + len(no) {
		s.script(callsOf("wipe"))
	}
	s.script(turn{Text: "Done."})
	job := s.tell(abi.Advisory, "Wipe")
	awaited, approved := "", 0
	for _, answer := range append(yes, no...) {
		question := bob.Next(awaited)
		require.Len(t, api.requests(), approved, "before %q", answer)
		awaited = bob.Send("helper", abi.Draft{Content: answer, ReplyTo: question.MessageID})
		approved = min(approved+1, len(yes))
	}
	assert.Equal(t, "Done.", s.Next(job).Content)
	assert.Len(t, api.requests(), len(yes))
}

func TestAToolBesideOneThatPausesRunsOnce(t *testing.T) {
	t.Parallel()
	api := newOutsideAPI(t)
	s := serve(t, casesPlugin(t), api.entry("case: tools"), callsOf("pay", "wipe"), turn{Text: "It waits."}, turn{Text: "Done."})
	question := s.question("Close A-1")
	assert.Equal(t, "It waits.", s.answer("Close it, I said"))
	assert.Regexp(t, `Close A-1.*do not start it again.*waiting for ann.*wipe A-1\?.*I said`, s.model.Await(1).Body)
	assert.Equal(t, []string{"/pay"}, api.requests())

	s.killAndRestart()
	assert.Equal(t, "Done.", s.reply(question, "yes").Content)
	assert.Equal(t, []string{"/pay", "/wipe"}, api.requests())
	assert.Len(t, s.model.Requests(), 3)

	second := s.reply(question, "no")
	assert.Equal(t, abi.TypeFailed, second.Type)
	assert.Contains(t, second.Content, "answered already")
}

func TestAnAnswerReachesOnlyItsOwnQuestion(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "twoApprovals", nil)
	answers := map[string]string{"wipe?": "no", "mail?": "yes"}
	for _, want := range []string{"mail?", "wipe?"} {
		first := s.Next(s.write("about "+want, "go"))
		assert.Equal(t, want, first.Content)
		second := s.reply(first, answers[first.Content])
		assert.Equal(t, "wipe got no, mail got yes", s.reply(second, answers[second.Content]).Content)
	}
}

func TestATurnThatPaysAndFailsLeavesATrace(t *testing.T) {
	t.Parallel()
	api := newOutsideAPI(t)
	s := serve(t, casesPlugin(t), api.entry("case: tools"), callsOf("pay"), turn{Status: 400, Text: "no such model"}, turn{Text: "Paid."})
	assert.Contains(t, s.deadLetter("Refund A-1"), "no such model")
	assert.Equal(t, "Paid.", s.answer("Well?"))
	assert.Regexp(t, `Refund A-1.*failed.*POST \S+/pay.*Well\?`, s.model.Await(2).Body)
	assert.Equal(t, []string{"/pay"}, api.requests())
}

func TestAWaitingRunCanBeCancelled(t *testing.T) {
	t.Parallel()
	api := newOutsideAPI(t)
	s := serve(t, casesPlugin(t), api.entry("case: tools"), callsOf("pay", "wipe"), turn{Text: "Stopped."})
	job := s.tell(abi.Advisory, "Close A-1")
	question := s.Next(job)
	s.awaitWaiting(1)
	s.Call("cancel", fields{"messageId": job})
	assert.Equal(t, abi.TypeCancelled, s.Next(job).Type)

	late := s.reply(question, "yes")
	assert.Equal(t, abi.TypeFailed, late.Type)
	assert.Contains(t, late.Content, "no longer open")
	assert.Equal(t, "Stopped.", s.answer("Well?"))
	assert.Regexp(t, `Close A-1.*was cancelled.*POST \S+/pay`, s.model.Await(1).Body)
	assert.NotContains(t, s.model.Await(1).Body, "waiting for")
	assert.Equal(t, []string{"/pay"}, api.requests())
}

func TestTheSenderHearsOfADelegateThatFails(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", `plugins: {entries: {
  helper: {config: {case: approvalByBob}, permissions: {direct: [bob]}},
  bob: {plugin: helper, config: {case: throws}, limits: {maxAttempts: 1}}}}`)
	ann := p.Serve(filepath.Join(casesPlugin(t), "plugin.wasm")).As("ann")
	failure := ann.Next(ann.Send("helper", abi.Draft{Content: "pay 5"}))
	assert.Equal(t, abi.TypeFailed, failure.Type)
	assert.Contains(t, failure.Content, "bob gave no answer")
	assert.Equal(t, "pay 5|A note from |next", ann.Ask("helper", "next"))
}

func TestASummaryHidesNothingAndStoresNoNote(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "asksAndShortens", nil)
	s.answer("one")
	question := s.question("ask")
	s.answer("two")
	assert.Equal(t, "done", s.reply(question, "yes").Content)
	assert.Equal(t, "two|done|ask|done|list", s.answer("list"), "the turn that waited has not started the history over")

	s.question("ask")
	s.answer("three")
	assert.Equal(t, 1, strings.Count(s.answer("list"), "A note from"), "the host's own, and no stored copy")
}

func TestATurnThatWaitedKeepsWhatLaterTurnsStored(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "twoFields", nil)
	question := s.question(`{"a": "ask"}`)
	s.answer(`{"b": "later"}`)
	assert.JSONEq(t, `{"a": "yes"}`, s.reply(question, "yes").Content, "it has not run again on the later state")
	assert.JSONEq(t, `{"a": "yes", "b": "later", "c": 1}`, s.answer(`{"c": 1}`))
}

func TestAnAnswerMustFitItsSchema(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "typedAnswer", nil)
	assert.Equal(t, "4 €", s.reply(s.question("go"), `{"amount": 4}`).Content)
	assert.Contains(t, s.reply(s.question("go"), "much").Content, "does not fit the responseSchema")
}

func TestAGraphAsksUnderNodeToo(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Dir = casesPlugin(t)
	out, err := p.Command("node", "--input-type=module", "-e", `
		import { testHost } from "macp-host/testing";
		const answer = ({ content }) => content + "!";
		const host = await testHost(() => import("./index.js"), { config: { case: "twoQuestions" }, answer });
		const { sent, error } = await host.deliver({ content: "go" });
		console.log(error ?? sent.at(-1).content);`).CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, "a=a!,b=b!\n", string(out))
}
