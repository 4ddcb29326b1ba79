package scheduler_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest/script"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

const secret = "sk-4q9z/Secret+77"

// mock is a server on loopback that notes each request.
type mock struct {
	*httptest.Server
	heard *testenv.Log
	// proceed lets a handler go on.
	proceed chan struct{}
}

func newMock(t *testing.T) *mock {
	m := &mock{heard: testenv.NewLog(t), proceed: make(chan struct{})}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(m.heard, "%s %s%s [%s] %s\n", r.Method, r.Host, r.URL, key, body)
		pause := func() {
			w.(http.Flusher).Flush()
			select {
			case <-m.proceed:
			case <-r.Context().Done():
				fmt.Fprintln(m.heard, "cancelled", r.URL)
			}
		}
		switch r.URL.Path {
		case "/redirect":
			target := strings.ReplaceAll(cmp.Or(r.URL.Query().Get("to"), "/redirect"), "KEY", url.QueryEscape(key))
			http.Redirect(w, r, target, http.StatusTemporaryRedirect)
		case "/echo":
			w.Header().Set("Echo", key)
			fmt.Fprint(w, "it is ", key)
		case "/split":
			fmt.Fprint(w, "first\n", key[:13])
			pause()
			fmt.Fprint(w, key[13:], " last sk-")
		case "/gzip", "/br":
			w.Header().Set("Content-Encoding", r.URL.Path[1:])
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, key)
			assert.NoError(t, zipped.Close())
		case "/garbage":
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, strings.TrimPrefix(key, "Bearer "), "\r\n\r\n")
			assert.NoError(t, conn.Close())
		case "/hold":
			pause()
			fmt.Fprint(w, "released")
		default:
			fmt.Fprint(w, "hello")
		}
	}))
	t.Cleanup(m.Close)
	return m
}

func (r *rig) fetcher(entry config.Entry, origins ...string) {
	entry.Permissions = &abi.Permissions{HTTP: origins}
	r.load("p", testguest.Wasm(r, "fetcher"), entry)
}

func (r *rig) order(fetch script.Fetch) {
	content, _ := json.Marshal(fetch)
	r.say("p", string(content))
}

func (r *rig) get(url string) string {
	r.order(script.Fetch{URL: url})
	return r.next("ann").Content
}

func TestS10_OnlyGrantedOriginsAreReachedAlsoByRedirect(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	own, other := newMock(t), newMock(t)
	r := withNeighbour(t)
	r.fetcher(config.Entry{}, own.URL)
	r.order(script.Fetch{
		Method:  "POST",
		URL:     own.URL + "/redirect?to=/there",
		Body:    "a body",
		Headers: map[string]string{"Host": "elsewhere"},
	})
	r.hears("ann", "200 [] hello")
	assert.Contains(t, own.heard.String(), "POST "+own.Listener.Addr().String()+"/there [Bearer] a body")
	r.recorded("p", audit.HTTP, "POST "+own.URL+"/redirect?to=/there: 307")
	r.recorded("p", audit.HTTP, "POST "+own.URL+"/there: 200 OK, 5 bytes")

	r.get(strings.Replace(own.URL, "//", "//harmless.example"+strings.Repeat(".", 2000)+"@", 1) + "/padded")
	r.recorded("p", audit.HTTP, "GET "+own.URL+"/padded: ")
	assert.Contains(t, r.get(other.URL), "is not granted; it needs permissions.http")
	assert.Contains(t, r.get(own.URL+"/redirect?to="+other.URL), "is not granted")

	// Go's client follows redirects itself. For Extism's own import, the host does.
	for id, c := range map[string]struct{ url, want string }{
		"granted":  {own.URL, "on_messages: hello"},
		"port":     {other.URL, "is not granted"},
		"redirect": {own.URL + "/redirect?to=" + other.URL, "a redirect was not followed"},
		"followed": {own.URL + "/redirect?to=/", "on_messages: hello"},
		"endless":  {own.URL + "/redirect", "too many redirects"},
	} {
		var data texts
		m := data.guest(data.block(fmt.Sprintf(`{"url":%q,"method":null}`, c.url)) + "i64.const 0 call $http_request" +
			" call $http_status_code i32.const 200 i32.eq call $http_headers i64.eqz i32.xor i32.eqz if unreachable end call $error_set")
		assert.Contains(t, r.provoke(id, m, config.Entry{Permissions: &abi.Permissions{HTTP: []string{own.URL}}}), c.want)
	}
	r.recorded("redirect", audit.Refusal, "a redirect was not followed")
	r.recorded("followed", audit.HTTP, "/redirect?to=/: 307")
	assert.Empty(t, other.heard.String())
	r.neighbourAnswers()
}

func TestSecretReachesItsOriginAndNeverTheGuest(t *testing.T) {
	t.Parallel()
	own, other := newMock(t), newMock(t)
	r := newRig(t)
	r.options.Getenv = func(name string) string { return map[string]string{"KEY": secret + "\n"}[name] }
	r.restart()
	r.Start()
	entry := config.Entry{
		Audit:       "full",
		Secrets:     []abi.Secret{{Env: "KEY", Origin: own.URL, Prefix: "Bearer "}},
		Permissions: &abi.Permissions{HTTP: []string{own.URL, other.URL}},
	}
	r.fetcher(entry, own.URL, other.URL)
	stars := strings.Repeat("*", len(secret))

	assert.Equal(t, "200 [Bearer "+stars+"] it is Bearer "+stars, r.get(own.URL+"/echo"))
	assert.Contains(t, own.heard.String(), "/echo [Bearer "+secret+"]")
	r.order(script.Fetch{URL: own.URL + "/split", Stream: true})
	r.hears("ann", "first\n")
	own.proceed <- struct{}{}
	for !strings.HasPrefix(r.next("ann").Content, "200 [] first\nBearer "+stars+" last sk-") { //nolint:revive // the pieces come first
	}
	r.order(script.Fetch{URL: own.URL + "/gzip", Headers: map[string]string{"Accept-Encoding": "gzip"}})
	r.hears("ann", "200 [] Bearer "+stars)
	assert.Contains(t, r.get(own.URL+"/br"), "could hide a secret")
	assert.Contains(t, r.get(own.URL+"/garbage"), stars)

	assert.Contains(t, r.get(other.URL+"/echo"), "it is Bearer placeholder-for-KEY")
	assert.Equal(t, "200 [] hello", r.get(own.URL+"/redirect?to="+other.URL+"/leak?KEY"))
	var data texts
	leakingRequest := fmt.Sprintf(`{"url":"%s/redirect?to=%s/leak?KEY"}`, own.URL, other.URL)
	follower := data.guest(data.block(leakingRequest) + "i64.const 0 call $http_request call $error_set")
	assert.Contains(t, r.provoke("follower", follower, entry), "hello")
	assert.Equal(t, 2, other.heard.Count("/leak?Bearer+***"))
	for where, text := range map[string]string{
		"the other origin": other.heard.String(),
		"the log":          r.log.String(),
		"the audit log":    fmt.Sprint(r.entries("p")),
		"the bus":          fmt.Sprint(r.sql.Dump()),
	} {
		assert.NotContains(t, text, "4q9z", where)
	}
}

func TestRequestsRunInParallelAndEndWithCancelOrTheCall(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	server := newMock(t)
	r := withNeighbour(t)
	grant := &abi.Permissions{Direct: []string{"witness"}, HTTP: []string{server.URL}}
	r.puppet("p", config.Entry{Permissions: grant, Journal: new(false)}) // the script can then foresee the requests' ids
	start := Op{Op: "http_start", Input: object{"url": server.URL + "/hold?$n"}}
	on := func(op, id string) Op { return Op{Op: op, Input: object{"requestId": id}} }
	wait := func(input object) Op {
		input["timeoutMs"] = cmp.Or(input["timeoutMs"], any(3_600_000))
		return Op{Op: "wait", Input: input}
	}
	first := object{"requestIds": []string{"1"}}
	r.tell("p", Script{Name: "a", Calls: []Op{
		times(65, start), wait(first), on("http_read", "1"), wait(object{"requestIds": []string{"1"}, "timeoutMs": 1}),
		wait(object{"requestIds": []string{"2"}}), on("http_cancel", "2"), on("http_read", "2"),
		wait(object{"requestIds": []string{"1"}, "minPriority": "steering"}), {Op: "poll"}, wait(object{"minPriority": 0, "timeoutMs": 1}),
	}}, object{"priority": "steering"})
	r.calls("a#1")
	testenv.Until(t, "all are held at once", func() bool { return server.heard.Count("GET") == 64 })
	server.heard.Await(t, "cancelled /hold?1\n")
	r.neighbourAnswers()
	r.say("p", "not urgent")
	r.say("p", "urgent", object{"priority": "steering"})
	replies := r.calls("replies")[0].Replies
	for i, want := range []string{
		"64 requests open", `{"readyRequestIds":["1"],"mail":false}`, `"status":200`, `{"readyRequestIds":[],"mail":false}`,
		`["2"]`, `{"ok":{}}`, "MACP_ERR_NOT_FOUND", `{"readyRequestIds":[],"mail":true}`, `"content":"urgent"`, `"mail":false`,
	} {
		assert.Contains(t, string(replies[i]), want, i)
	}
	testenv.Until(t, "the rest ended with the call", func() bool { return server.heard.Count("cancelled") == 64 })
}

func TestGoRequestEndsWithItsContextOrItsCall(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	server := newMock(t)
	r := withNeighbour(t)
	r.fetcher(config.Entry{Journal: new(false)}, server.URL) // so that the instance outlives a call
	r.order(script.Fetch{URL: server.URL + "/hold", TimeoutMs: 50})
	assert.Contains(t, r.next("ann").Content, "context canceled")
	r.recorded("p", audit.HTTP, "the request was cancelled")

	r.order(script.Fetch{URL: server.URL + "/hold", Abandon: true})
	r.hears("ann", "gave up")
	for range 2 {
		assert.Equal(t, "200 [] hello", r.get(server.URL))
	}
	r.log.Await(t, "abandoned: ")
	assert.NotContains(t, r.log.String(), "abandoned: <nil>")
}

func TestRequestsPastTheMinuteWaitAndPastTheDayPause(t *testing.T) {
	t.Parallel()
	server := newMock(t)
	r := withNeighbour(t)
	r.fetcher(limits(abi.Limits{HTTPPerMinute: 1, HTTPPerDay: 3}), server.URL)
	assert.Equal(t, "200 [] hello", r.get(server.URL))
	r.order(script.Fetch{URL: server.URL, TimeoutMs: 100})
	assert.Contains(t, r.next("ann").Content, "context canceled")
	r.recorded("p", audit.Limit, "limits.httpPerMinute")

	// A restart brings no new day, and a fourth request is one too many.
	for range 2 {
		r.restart()
		r.addNeighbour()
		r.fetcher(limits(abi.Limits{HTTPPerDay: 3, MaxAttempts: 1}), server.URL)
		r.order(script.Fetch{URL: server.URL})
		r.order(script.Fetch{URL: server.URL})
		r.awaitState("p", "paused")
		assert.Contains(t, r.plugin("p").Reason, "limits.httpPerDay")
		testenv.Until(t, "its call is over", func() bool { return r.plugin("p").BusyMs == 0 })
		r.neighbourAnswers()
	}
	r.recorded("p", audit.Refusal, "limits.httpPerDay")
	assert.Equal(t, 2, server.heard.Count("GET"))
	assert.Equal(t, "3", r.pending("p"))
	assert.Empty(t, r.deadLetters())
	assert.Empty(t, r.sql.Rows(`SELECT * FROM macp_host_retries`))

	r.restart()
	r.sql.Run(`UPDATE macp_host_usage SET http_day = http_day - 1`)
	r.fetcher(limits(abi.Limits{HTTPPerDay: 3}), server.URL)
	r.Start()
	r.settled("p")
}
