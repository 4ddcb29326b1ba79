package scheduler_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
)

// The statuses of a shop that stand for no response.
const (
	// dropped closes the connection once the request has arrived.
	dropped = -1
	// held answers when the shop's gate opens.
	held = -2
)

// shop is an outside API. It answers each request with a count of the requests to its path.
type shop struct {
	*httptest.Server
	t    *testing.T
	gate chan struct{}

	mu sync.Mutex
	// seen has a line for each request, and statuses has those of the next responses, by path.
	seen     []string
	statuses map[string][]int
	counts   map[string]int
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, gate: make(chan struct{}), statuses: map[string][]int{}, counts: map[string]int{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	path := r.URL.Path
	s.mu.Lock()
	s.seen = append(s.seen, strings.Join(strings.Fields(fmt.Sprintln(r.Method, path, string(body), r.Header.Get("Idempotency-Key"))), " "))
	s.counts[path]++
	count := s.counts[path]
	status := http.StatusOK
	if next := s.statuses[path]; len(next) > 0 {
		status = next[0]
		s.statuses[path] = next[1:]
	}
	s.mu.Unlock()
	w.Header().Set("Connection", "close") // on a reused connection, Go itself repeats a dropped request that is idempotent
	switch status {
	case dropped:
		panic(http.ErrAbortHandler)
	case held:
		select {
		case <-s.gate:
		case <-r.Context().Done():
			return
		}
	default:
		w.Header().Set("Location", "/moved")
		w.WriteHeader(status)
	}
	if path == "/token" {
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":%s}`, count, r.URL.RawQuery)
		return
	}
	fmt.Fprint(w, path, " ", count)
}

func (s *shop) answers(path string, statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[path] = statuses
}

func (s *shop) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *shop) hasSeen(want ...string) {
	s.t.Helper()
	require.Equal(s.t, want, s.requests())
}

func (s *shop) await(request string) {
	s.t.Helper()
	testenv.Until(s.t, "the shop gets "+request, func() bool { return slices.Contains(s.requests(), request) })
}

func (s *shop) entry() config.Entry {
	return config.Entry{Permissions: &abi.Permissions{HTTP: []string{s.URL}, Direct: []string{"*"}, Tools: []string{"*"}}}
}

// tryStart starts a request that is written as "METHOD PATH BODY KEY", of which the last two may be left out.
func (s *shop) tryStart(turn *Turn, request string) (id string, err error) {
	parts := append(strings.Fields(request), "", "")
	input := object{"method": parts[0], "url": s.URL + parts[1], "bodyBase64": []byte(parts[2])}
	if parts[3] != "" {
		input["headers"] = object{"idempotency-key": parts[3]}
	}
	started, err := turn.Do("http_start", input)
	if err != nil {
		return "", err
	}
	return started.(abi.HTTPStartResult).RequestID, nil
}

func (s *shop) start(turn *Turn, request string) (id string) {
	s.t.Helper()
	id, err := s.tryStart(turn, request)
	require.NoError(s.t, err)
	return id
}

// finish returns the response to a request as "STATUS BODY", or its error.
func finish(turn *Turn, id string) string {
	var body []byte
	for {
		_, err := turn.Do("wait", object{"requestIds": []string{id}, "timeoutMs": 60_000})
		if err != nil {
			return "error: " + err.Error()
		}
		read, err := turn.Do("http_read", object{"requestId": id})
		if err != nil {
			return "error: " + err.Error()
		}
		part := read.(abi.HTTPReadResult)
		body = append(body, part.Body...)
		if part.Done {
			return fmt.Sprint(part.Status, " ", string(body))
		}
	}
}

func (s *shop) fetch(turn *Turn, request string) string {
	id, err := s.tryStart(turn, request)
	if err != nil {
		return "error: " + err.Error()
	}
	return finish(turn, id)
}

// stamp returns the turn's time and a random number.
func stamp(turn *Turn) string {
	random := make([]byte, 8)
	turn.Sources().Random(random)
	return fmt.Sprintf("%d-%x", turn.Sources().Wall(0).UnixNano(), random)
}

// durable is a concurrent plugin that may use a shop.
type durable struct {
	controlled
	*shop
	pool  poolRig
	given config.Entry
}

func newDurable(t *testing.T, changes ...func(*config.Entry)) *durable {
	d := &durable{shop: newShop(t), pool: newPoolRig(t)}
	d.given = d.entry()
	for _, change := range changes {
		change(&d.given)
	}
	d.controlled = d.pool.concurrent("p", d.given)
	return d
}

// crash abandons the turns that are running, and starts another host.
func (d *durable) crash() {
	d.pool.restart()
	d.pool.Start()
	d.controlled = d.pool.concurrent("p", d.given)
}

// stops wants ann to hear that her message has become a dead letter for a reason, and returns the dead letter.
func (r *rig) stops(reason string) abi.Failure {
	r.Helper()
	failure := r.failure()
	require.Equal(r, reason, failure.Reason, failure.Error)
	require.NotContains(r, failure.Error+r.log.String(), "/pay ", "only the operator is shown a request")
	letters := r.deadLetters()
	return letters[slices.IndexFunc(letters, func(d admin.DeadLetter) bool { return d.DeliveryID == failure.DeliveryID })].Failure
}

func (r *rig) decide(failure abi.Failure, decision journal.Decision) {
	r.Helper()
	_, err := r.Turns.RetryDeadLetter(r.Context(), failure.DeliveryID, decision)
	require.NoError(r, err)
}

// journals returns the stored journals, the oldest first.
func (r *rig) journals() (all []store.Journal) {
	r.Helper()
	require.NoError(r, r.Ops.Bus.Read(r.Context(), func(t *bus.Tx) (err error) {
		all, err = t.Journals().List(store.JournalQuery{Limit: 1000})
		return err
	}))
	slices.Reverse(all)
	return all
}

func (r *rig) awaitStatus(messageID, status string) {
	r.Helper()
	testenv.Until(r, "a turn is "+status, func() bool {
		return slices.ContainsFunc(r.journals(), func(j store.Journal) bool { return j.MessageID == messageID && j.Status == status })
	})
}

// ask asks a question, and returns the id of its request.
func ask(t testing.TB, turn *Turn, agentID, content string, timeout ...time.Duration) string {
	t.Helper()
	input := object{"agentId": agentID, "content": content, "timeoutMs": cmp.Or(append(timeout, time.Hour)...).Milliseconds()}
	return call[abi.AskResult](t, turn, "ask", input).RequestID
}

// answerTo returns the content of an answer, or its error.
func answerTo(turn *Turn, requestID string) string {
	result, err := turn.Do("answer", object{"requestId": requestID})
	if err != nil {
		return "error: " + err.Error()
	}
	return result.(abi.AnswerResult).Answer.Content
}

// waits has a turn wait for an answer that has not come, and returns once the host has stored that.
func (r *rig) waits(turn *Turn, requestID string) {
	r.Helper()
	require.Equal(r, "error: it waits for an answer", answerTo(turn, requestID))
	turn.Commit(turn.Reply("a guest that goes on after the end of its call is ignored"))
	r.awaitStatus(turn.MessageID, store.TurnWaiting)
}

// reply answers a message, and returns the id of the reply.
func (r *rig) reply(as string, to abi.Delivery, content string) string {
	r.Helper()
	return r.do(as, "send_direct", message(to.From.AgentID, content, object{"replyTo": to.MessageID})).(abi.SendResult).MessageID
}
