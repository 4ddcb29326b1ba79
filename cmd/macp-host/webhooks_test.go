package main

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const (
	// webhookKey is in base64 too, as Standard Webhooks has it.
	webhookKey = "a2V5"
	formType   = "application/x-www-form-urlencoded"
)

// webhookHost sends each of its webhooks to ann.
type webhookHost struct{ testcli.Agent }

func serveWebhooks(t *testing.T, webhooks string) webhookHost {
	p := testcli.New(t)
	p.Env = append(p.Env, "HOOK_KEY="+webhookKey)
	p.Write("macp.yaml", "webhooks: "+strings.ReplaceAll(webhooks, "REST", "secretEnv: HOOK_KEY, to: ann"))
	p.OK("call", "register", "--as", "ann")
	return webhookHost{p.Serve().As("ann")}
}

// post returns the status and the answer. Headers come as names and values in turn.
func (h webhookHost) post(name, body string, headers ...string) string {
	r, err := http.NewRequestWithContext(h.Context(), http.MethodPost, h.URL()+"/v1/webhooks/"+name, strings.NewReader(body))
	require.NoError(h, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(h, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(h, err)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(answer)))
}

func (h webhookHost) postAsGitHub(name, body string, headers ...string) string {
	return h.post(name, body, append(headers, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", sign(webhookKey, body)))...)
}

// next sums up ann's next message.
func (h webhookHost) next() string {
	message := h.Next("")
	return fmt.Sprint(message.ContentType, " ", message.Context.RelevanceTags, " ", message.Content)
}

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprint(mac, text)
	return mac.Sum(nil)
}

func TestGitHubsFormAndEventNameReachTheModel(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Env = append(p.Env, "HOOK_KEY="+webhookKey)
	a := serveLLMAgent(p, llmAgentConfig+"webhooks: {github: {secretEnv: HOOK_KEY, to: helper}}\n", mockmodel.Turn{Text: "Seen."})
	body := "payload=" + url.QueryEscape(`{"ref":"é & 1+1"}`)
	require.Regexp(t, "^200", webhookHost{a.Agent}.postAsGitHub("github", body, "Content-Type", formType, "X-GitHub-Event", "delete"))
	prompt := testcli.Decode[struct{ Content string }](t, a.model.Await(0).Last())
	assert.JSONEq(t, `{"githubEvent":"delete","ref":"é & 1+1"}`, prompt.Content)
}

func TestWebhookSchemes(t *testing.T) {
	t.Parallel()
	h := serveWebhooks(t, "{standard: {scheme: standard, REST}, stripe: {scheme: stripe, REST}, "+
		"slack: {scheme: slack, REST}, once: {deduplicateBy: body, REST}}")
	// A sender signs each try anew, so these take the request's age.
	stamp := func(age time.Duration) string { return fmt.Sprint(time.Now().Add(-age).Unix()) }
	standard := func(id, body string, age time.Duration) string {
		at := stamp(age)
		signature := "v1," + base64.StdEncoding.EncodeToString(sign("key", id+"."+at+"."+body))
		return h.post("standard", body,
			"Webhook-Id", id, "Webhook-Timestamp", at, "Webhook-Signature", signature, "Content-Type", "application/json")
	}
	stripe := func(name, body string, age time.Duration) string {
		at := stamp(age)
		signature := fmt.Sprintf("t=%s,v1=%x", at, sign(webhookKey, at+"."+body))
		return h.post(name, body, "Stripe-Signature", signature, "Content-Type", "application/json; charset=utf-8")
	}
	slack := func(contentType, body, at string) string {
		signature := fmt.Sprintf("v0=%x", sign(webhookKey, "v0:"+at+":"+body))
		return h.post("slack", body, "X-Slack-Request-Timestamp", at, "X-Slack-Signature", signature, "Content-Type", contentType)
	}
	const sent, duplicate, paid = `"duplicate":false`, `200 {"duplicate":true}`, `{"id":"evt_1","type":"invoice.paid"}`

	assert.Regexp(t, "^401 .*timestamp", standard("msg_1", paid, time.Hour))
	assert.Contains(t, standard("msg_1", paid, time.Minute), sent)
	assert.Equal(t, duplicate, standard("msg_1", paid, 0))
	assert.Contains(t, standard("msg_2", paid, 0), sent)
	assert.Contains(t, stripe("stripe", paid, time.Minute), sent)
	assert.Equal(t, duplicate, stripe("stripe", paid, 0))
	assert.Regexp(t, "^401 .*scheme: stripe", stripe("once", paid, 0))
	for range 3 {
		assert.Equal(t, "application/json [invoice.paid] "+paid, h.next())
	}

	const mention = `{"type":"event_callback","event_id":"Ev1","event":{"type":"app_mention"}}`
	now := stamp(0)
	assert.Equal(t, `200 {"challenge":"abc"}`, slack("application/json", `{"type":"url_verification","challenge":"abc"}`, now))
	for _, at := range []string{stamp(time.Minute), now} {
		assert.Equal(t, "200 ", slack("application/json", mention, at))
	}
	for range 2 {
		assert.Equal(t, "200 ", slack(formType, "command=%2Fask&text=why+not", now))
	}
	assert.Equal(t, "application/json [app_mention] "+mention, h.next())
	assert.Equal(t, `application/json [/ask] {"command":"/ask","text":"why not"}`, h.next())

	assert.Contains(t, h.postAsGitHub("once", "deploy", "X-GitHub-Delivery", "1"), sent)
	assert.Equal(t, duplicate, h.postAsGitHub("once", "deploy", "X-GitHub-Delivery", "2"))
	assert.Equal(t, "text/plain [] deploy", h.next())
	assert.Equal(t, "6", testenv.OpenSQL(t, h.DB()).Value(`SELECT count(*) FROM messages`))
}

func TestRefusedWebhooksAreLoggedWithinBounds(t *testing.T) {
	t.Parallel()
	h := serveWebhooks(t, "{github: {REST}}")
	for i := range 50 {
		assert.Regexp(t, "^401", h.post("github", "{}"))
		assert.Regexp(t, "^404", h.post(fmt.Sprint("unknown-", i), "{}"))
	}
	assert.Regexp(t, "^413", h.postAsGitHub("github", strings.Repeat("x", 1<<20+1), "X-GitHub-Delivery", "the-large-one"))
	h.Printed.Await(t, "the-large-one")
	assert.Regexp(t, `a request was refused.*/v1/webhooks/github.*over 1048576 bytes`, h.Printed.String())
	assert.Contains(t, h.Printed.String(), "X-Hub-Signature-256 is missing")
	assert.Less(t, h.Printed.Count("a request was refused"), 20)

	// The limit is on the content, and a form takes three bytes for many a byte of that.
	large := `{"text":"` + strings.Repeat("{", 1<<20-100) + `"}`
	assert.Regexp(t, "^200", h.postAsGitHub("github", "payload="+url.QueryEscape(large), "Content-Type", formType))
}

// stall sends all of a request but the last byte of its body. Answers gets the status of any answer.
func (h webhookHost) stall(path, token string, bodyBytes int, answers chan<- string) net.Conn {
	conn, err := new(net.Dialer).DialContext(h.Context(), "tcp", strings.TrimPrefix(h.URL(), "http://"))
	require.NoError(h, err)
	h.Cleanup(func() { _ = conn.Close() })
	go func() {
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
			answers <- fmt.Sprint(response.StatusCode, " ", response.Header.Get("Retry-After"))
			_ = response.Body.Close()
		}
	}()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nMacp-Agent: ann\r\nContent-Length: %d\r\n\r\n",
		path, token, bodyBytes)
	_, _ = conn.Write(make([]byte, bodyBytes-1)) // a refusal may cut it short
	return conn
}

func TestUnfinishedBodiesShareOneBudget(t *testing.T) {
	t.Parallel()
	h := serveWebhooks(t, "{github: {REST}}")
	answers := make(chan string, 100)
	for range 40 {
		h.stall("/v1/webhooks/github", "", 1<<20, answers)
	}
	for range 40 - 32 {
		require.Equal(t, "503 1", <-answers)
	}
	h.Printed.Await(t, "request bodies")
	assert.Regexp(t, "^200", h.postAsGitHub("github", strings.Repeat("x", 1<<20)), "stalled requests make way for one that finishes")
	h.Call("state_set", fields{"key": "k", "value": "callers with a token have their room"})

	answers = make(chan string, 100)
	var stalled []net.Conn
	for range 9 {
		stalled = append(stalled, h.stall("/v1/ops/poll", h.Token(), 8<<20, answers), h.stall("/mcp", h.Token(), 8<<20, answers))
	}
	require.Equal(t, "503 1", <-answers)
	assert.Regexp(t, "^200", h.postAsGitHub("github", "one token does not take all the room"))
	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	testenv.Until(t, "the room is free again", func() bool {
		status, _ := h.Op("ann", "list_agents", "{}"+strings.Repeat(" ", 8<<20-2))
		return status == http.StatusOK
	})
}
