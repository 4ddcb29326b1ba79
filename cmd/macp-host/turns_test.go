//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

var builtCashier sync.Once

// shop is a project that runs testdata/cashier as the agents "desk" and "helper", with a model and a bank.
type shop struct {
	*testcli.Project
	host  *testcli.Process
	model *mockmodel.Server
	bank  *httptest.Server
	// receipt is the bank's response. If it is empty, the bank takes the payment and hangs up.
	receipt  atomic.Value
	payments atomic.Int64
}

func openShop(t *testing.T, answers ...mockmodel.Turn) *shop {
	s := &shop{Project: testcli.New(t), model: mockmodel.New(t, answers...)}
	s.receipt.Store("receipt 1")
	s.bank = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.payments.Add(1)
		if s.receipt.Load() == "" {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, s.receipt.Load())
	}))
	t.Cleanup(s.bank.Close)
	builtCashier.Do(func() {
		s.OK("plugins", "build", testenv.Path(t, "cmd/macp-host/testdata/cashier"), "-o", cashierPath())
	})
	s.configure("currency: EUR")
	s.serve()
	return s
}

func cashierPath() string { return filepath.Join(testcli.Scratch, "cashier.wasm") }

// serve gives the secret to the host alone.
func (s *shop) serve() {
	env := s.Env
	s.Env = append(slices.Clone(env), "BANK_KEY=a-key-for-the-mock-bank")
	s.host = s.Serve("--yes", cashierPath())
	s.Env = env
}

func (s *shop) configure(settings string) {
	s.Write("macp.yaml", fmt.Sprintf(`
plugins:
  entries:
    helper: {plugin: cashier, agent: {channels: [ops]}, config: {readsAtStart: true}}
    desk:
      plugin: cashier
      agent: {channels: [ops]}
      limits: {maxAttempts: 1}
      config: {model: %[1]q, bank: %[2]q, %[3]s}
      permissions: {http: [%[1]q, %[2]q], tools: [helper.rate], channels: [ops]}
      secrets: [{env: BANK_KEY, origin: %[2]q, header: X-Key}]
`, s.model.Origin, s.bank.URL, settings))
}

// handle sends desk a message, and returns its id with the first reply.
func (s *shop) handle(content string) (messageID string, reply abi.Delivery) {
	ann := s.host.As("ann")
	messageID = ann.Send("desk", abi.Draft{Content: content})
	return messageID, ann.Next(messageID)
}

type shownTurn struct {
	ID, AgentID, Status string
	ToolTurns           []struct{ ID string }
	Steps               []struct {
		Request, Response struct {
			Text    string
			Base64  []byte
			AddedTo int
		}
		Tokens struct{ Input int }
	}
}

func (s *shop) show(args ...string) shownTurn {
	s.Helper()
	return testcli.Decode[shownTurn](s, s.OK(append([]string{"turns", "show", "--json"}, args...)...))
}

func TestTurnsAreListedShownAndExported(t *testing.T) {
	t.Parallel()
	s := openShop(t, mockmodel.Turn{Text: "Pay."}, mockmodel.Turn{Text: "Paid."})
	s.receipt.Store("receipt \x1b[2J\n9. forged")
	id, _ := s.handle("think pay think rate")
	s.receipt.Store("\xff\xfe")
	binaryID, _ := s.handle("pay rate")

	text := s.OK("turns", "show", id)
	assert.Regexp(t, `Conversation: --from ann\n(?s:.*)Status: +done\n(?s:.*)Message: +think pay think rate\nReply: +7\n`, text)
	assert.Regexp(t, `\n1\. POST \S+/chat/completions → 200 OK, \S+s, \d+ tokens in`, text)
	assert.Regexp(t, `\n2\. POST \S+/pay \(a write\) → 200 OK(?s:.*)receipt \\x1b\[2J\n +9\. forged\n`, text)
	assert.Regexp(t, `as in step 1 but for:\n +\{"content":"receipt .*"role":"user"\}\n`, text)
	assert.Contains(t, text, "bytes left out")
	assert.NotContains(t, text, "\x1b")
	full := s.show(id, "--full")
	require.Len(t, full.Steps, 4)
	assert.JSONEq(t, s.model.Requests()[1].Body, full.Steps[2].Request.Text)
	assert.Equal(t, []byte("\xff\xfe"), s.show(binaryID, "--full").Steps[0].Response.Base64)
	require.Len(t, full.ToolTurns, 1)
	assert.Regexp(t, `For: +tool \S*rate\nCalled by: +`+full.ID+`(?s:.*)Result: +7\n`, s.OK("turns", "show", full.ToolTurns[0].ID))

	status, body := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, s.host.URL()+"/v1/turns/"+id, s.Token(), "", "")
	require.Equal(t, http.StatusOK, status)
	assert.JSONEq(t, s.OK("turns", "show", id, "--json"), body)
	for _, flags := range [][]string{{"ann", "--direct", "desk"}, {"scraper", "--metrics"}} {
		token := strings.TrimSpace(s.OK(append([]string{"tokens", "create"}, flags...)...))
		for _, path := range []string{"", "/" + id, "/" + id + "/recording"} {
			status, _ := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, s.host.URL()+"/v1/turns"+path, token, "", "")
			assert.Equal(t, http.StatusForbidden, status, path)
		}
	}

	toBoth := testcli.Decode[abi.SendResult](t, s.OK("send", "--channel", "ops", "hello", "--json"))
	for range toBoth.RecipientAgentIDs {
		s.host.As("operator").Next(toBoth.MessageID)
	}
	require.Zero(t, s.host.Stop(syscall.SIGTERM))
	assert.Equal(t, text, s.OK("turns", "show", full.ID))
	assert.Contains(t, s.Fails(1, "turns", "show", toBoth.MessageID), "choose one with --agent: desk, helper")
	assert.Equal(t, "helper", s.show(toBoth.MessageID, "--agent", "helper").AgentID)
	assert.Equal(t, toBoth.RecipientAgentIDs[0], s.show(toBoth.DeliveryIDs[0]).AgentID)
	assert.Contains(t, s.Fails(1, "turns", "show", "nothing"), "turns.keep")
	assert.Regexp(t, `^ID .*\n.* desk +done +0 +message `+toBoth.MessageID+`.*\n.*`+binaryID+`.*\n$`,
		s.OK("turns", "list", "--agent", "desk", "--status", "done", "--limit", "2"))
	assert.JSONEq(t, `{"turns": []}`, s.OK("turns", "list", "--status", "failed", "--json"))
	s.Fails(2, "turns", "list", "--status", "finished")

	s.Write("turn.json", "an older file that anyone can read")
	s.OK("turns", "export", id, "--out", "turn.json")
	info, err := os.Stat(filepath.Join(s.Dir, "turn.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	exported := testcli.Decode[struct {
		Format, Export string
		Config         struct{ Currency string }
		Calls          []struct {
			Input, Response struct{ Body string }
			Result          json.RawMessage
		}
	}](t, s.Read("turn.json"))
	assert.Equal(t, "macp.turn/1 on_messages EUR", exported.Format+" "+exported.Export+" "+exported.Config.Currency)
	require.Len(t, exported.Calls, 4)
	assert.Equal(t, full.Steps[2].Request.Text, exported.Calls[2].Input.Body)
	assert.Equal(t, "receipt \x1b[2J\n9. forged", exported.Calls[1].Response.Body)
	assert.JSONEq(t, `{"result": 7}`, string(exported.Calls[3].Result))
	assert.Contains(t, s.OK("turns", "export", binaryID), `"bodyBase64":"//4="`)

	assert.Contains(t, s.OK("db", "prune", "--older-than", "1ms"), "and 6 journals")
	assert.Contains(t, s.Fails(1, "turns", "export", id), "there is no journal")
}

func TestReplayRepeatsATurnWithNoNetwork(t *testing.T) {
	t.Parallel()
	s := openShop(t, mockmodel.Turn{Text: "Pay."}, mockmodel.Turn{Text: "Paid."})
	done, _ := s.handle("think pay think rate")
	failed, _ := s.handle("pay fail")
	crashed, _ := s.handle("rate crash")
	waiting, _ := s.handle("pay ask")
	assert.Regexp(t, `Replayed: +4 of the journal's 4 calls\nReply: +7\n$`, s.OK("turns", "replay", done))
	require.Zero(t, s.host.Stop(syscall.SIGTERM))

	assert.Regexp(t, `Failed: +cannot use receipt 1\n$`, s.OK("turns", "replay", failed))
	assert.Regexp(t, `Crashed: .*panic: at 7`, s.OK("turns", "replay", crashed))
	assert.Regexp(t, `Stopped: +waiting(?s:.*)ann to answer(?s:.*)Sure\?`, s.OK("turns", "replay", waiting))
	assert.Regexp(t, `Result: +7\nEffect: +state_set `, s.OK("turns", "replay", s.show(done).ToolTurns[0].ID))

	s.configure("currency: USD")
	changed := s.Exec("turns", "replay", done)
	assert.Equal(t, 1, changed.Code)
	assert.Regexp(t, `The bodies differ from byte \d+ on:\nRecorded: .*"EUR".*\nNew: .*"USD"`, changed.Stdout)
	assert.Equal(t, "macp-host: the plugin's call differs from that of step 2\n", changed.Stderr)
	s.configure("currency: EUR, skip: rate, readsAtStart: true")
	assert.Regexp(t, `As it started, the plugin called state_get(?s:.*)left out the call of step 4`, s.Fails(1, "turns", "replay", done))
	other := s.Fails(1, "turns", "replay", done, "--plugin", counter(t))
	assert.Contains(t, other, "counter.wasm is not the module that ran the turn")

	assert.Len(t, s.model.Requests(), 2)
	assert.EqualValues(t, 3, s.payments.Load())
	assert.Equal(t, "waiting", s.show(waiting).Status)
}

func TestTheOperatorDecidesOnARequestInDoubt(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	ann := s.host.As("ann")
	// stopInDoubt returns a dead letter whose payment the bank has taken and not answered.
	stopInDoubt := func() (messageID, deliveryID string) {
		s.receipt.Store("")
		messageID, notice := s.handle("pay")
		s.OK("dead-letters", "retry", testcli.Decode[abi.Failure](t, notice.Content).DeliveryID)
		failure := testcli.Decode[abi.Failure](t, ann.Next(messageID).Content)
		require.Equal(t, "in_doubt", failure.Reason)
		s.receipt.Store("receipt 2")
		return messageID, failure.DeliveryID
	}
	messageID, letter := stopInDoubt()
	assert.Regexp(t, letter+`.* in_doubt +POST \S+/pay \{"id":.* may have arrived`, s.OK("dead-letters", "list"))
	assert.Regexp(t, `Stopped: +in_doubt`, s.OK("turns", "replay", letter))
	assert.Contains(t, s.Fails(1, "dead-letters", "retry", letter), "--resend or --assume-sent")
	s.Fails(2, "dead-letters", "retry", "--all", "--resend")
	s.Fails(2, "dead-letters", "retry", letter, "--resend", "--assume-sent")
	s.Fails(2, "dead-letters", "retry", letter, "--response", "receipt.txt")
	assert.Contains(t, s.Fails(1, "dead-letters", "retry", letter, "--assume-sent", "--response", "receipt.txt"), "receipt.txt")
	s.Write("receipt.txt", "from the bank's statement")
	s.OK("dead-letters", "retry", letter, "--assume-sent", "--response", "receipt.txt")
	assert.Equal(t, "from the bank's statement", ann.Next(messageID).Content)
	assert.EqualValues(t, 1, s.payments.Load())
	assert.Contains(t, s.OK("turns", "show", letter), "as the operator has assumed")

	messageID, letter = stopInDoubt()
	s.OK("dead-letters", "retry", letter, "--resend")
	assert.Equal(t, "receipt 2", ann.Next(messageID).Content)
	assert.EqualValues(t, 3, s.payments.Load())
}

func TestAWaitingTurnMovesToPostgreSQL(t *testing.T) {
	t.Parallel()
	url := testpg.New(t).URL()
	s := openShop(t)
	s.receipt.Store("\x00\xff")
	asked := s.Exec("ask", "desk", "pay ask")
	assert.Equal(t, "Sure?\n", asked.Stdout)
	answer := regexp.MustCompile(`To answer: macp-host (.*) TEXT`).FindStringSubmatch(asked.Stderr)
	require.NotNil(t, answer, asked.Stderr)
	var waiting struct{ Turns []shownTurn }
	testenv.Until(t, "the turn waits", func() bool {
		require.NoError(t, json.Unmarshal([]byte(s.OK("turns", "list", "--status", "waiting", "--json")), &waiting))
		return len(waiting.Turns) == 1
	})
	assert.Contains(t, s.OK("status"), "(1 waiting for an answer)")
	require.Zero(t, s.host.Stop(syscall.SIGTERM))
	before := s.OK("turns", "show", waiting.Turns[0].ID, "--full")
	assert.Contains(t, before, "Waiting for:  operator to answer")

	s.OK("db", "copy", "--to", url)
	onPostgreSQL(s.Project, url)
	assert.Equal(t, before, s.OK("turns", "show", waiting.Turns[0].ID, "--full"))
	s.serve()
	assert.Equal(t, "yes\n", s.OK(append(strings.Fields(answer[1]), "yes")...))
	assert.EqualValues(t, 1, s.payments.Load())
	assert.Regexp(t, `Reply: +yes\n$`, s.OK("turns", "replay", waiting.Turns[0].ID))
}
