package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestScheduleSendsOncePerTickAcrossCrashes(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", `schedules:
  beat: {cron: "* * * * * *", timezone: Asia/Kolkata, to: counter}
  new-year: {cron: "@yearly", channel: ops, content: happy, ttlSeconds: 40000000}
`)
	var db testenv.SQL
	beats := func() []string {
		return db.Rows(`SELECT content FROM messages WHERE from_json LIKE '%macp:schedule:beat%'`)
	}
	for round := range 4 {
		s := p.Serve(counter(t), "--yes")
		db = testenv.OpenSQL(t, p.DB())
		before := len(beats())
		testenv.Until(t, "there is another tick", func() bool { return len(beats()) > before })
		s.Stop(syscall.SIGKILL)
		if round == 1 {
			assert.Empty(t, db.Rows(`SELECT 1 FROM messages WHERE content = 'happy'`), "a new schedule has missed nothing")
			db.Run(`UPDATE macp_host_ticks SET tick_ms = 1 WHERE name = 'new-year'`)
		}
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(beats()))), len(beats()))
	assert.Regexp(t, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+05:30$`, beats()[0])
	assert.Equal(t, "counter|ops|schedule", db.Value(`SELECT destination_agent_id, channel_id, type FROM messages WHERE content = 'happy'`))

	// The counter answers each, and that is not a failure.
	p.Write("macp.yaml", "")
	p.Serve(counter(t), "--yes")
	assert.Equal(t, fmt.Sprint(len(beats())+2, " last\n"), p.OK("ask", "counter", "last"))
}

func TestTickWaitsForAnAgentThatHasNotRegisteredYet(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", `schedules:
  late: {cron: "@yearly", to: ann, content: kept, ttlSeconds: 40000000}
  stale: {cron: "@yearly", to: ann, content: dropped, ttlSeconds: 1}
`)
	s := p.Serve()
	db := testenv.OpenSQL(t, p.DB())
	testenv.Until(t, "both have started", func() bool { return len(db.Rows(`SELECT 1 FROM macp_host_ticks`)) == 2 })
	s.Stop(syscall.SIGTERM)
	db.Run(`UPDATE macp_host_ticks SET tick_ms = 1`)
	s = p.Serve()
	s.Printed.Await(t, "MACP_ERR_DESTINATION_UNKNOWN")
	s.As("ann").Call("register", fields{})
	assert.Equal(t, "kept", s.As("ann").Next("").Content)
	s.Printed.Await(t, `too old to be sent" schedule=stale`)
}

func TestWebhookNeedsItsSignatureAndSendsEachDeliveryOnce(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", "webhooks:\n"+
		"  github: {secretEnv: HOOK_KEY, to: ann, priority: steering}\n"+
		"  lost: {secretEnv: HOOK_KEY, to: nobody}\n")
	assert.Contains(t, p.Fails(1, "serve"), "webhooks.github: the variable HOOK_KEY is not set")
	p.Env = append(p.Env, "HOOK_KEY=a key")
	p.OK("call", "register", `{"maxPendingMessages":2}`, "--as", "ann")
	s := p.Serve()
	post := func(name, key, id, body string) string {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL()+"/v1/webhooks/"+name, strings.NewReader(body))
		require.NoError(t, err)
		mac := hmac.New(sha256.New, []byte(key))
		fmt.Fprint(mac, body)
		r.Header = http.Header{"X-Github-Delivery": {id}, "X-Github-Event": {"push"}, "Content-Type": {"application/json"}}
		if key != "" {
			r.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
		response, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(answer))
	}
	db := testenv.OpenSQL(t, p.DB())
	for want, answer := range map[string]string{
		"^401":                post("github", "another key", "1", "{}"),
		"^401 .*missing":      post("github", "", "1", "{}"),
		"^404 .*such webhook": post("other", "a key", "1", "{}"),
		"^404 .*nobody":       post("lost", "a key", "1", "{}"),
		"^400 .*UTF-8":        post("github", "a key", "1", "\xff"),
		"^413":                post("github", "a key", "1", strings.Repeat("x", 1<<20+1)),
	} {
		assert.Regexp(t, want, answer)
	}
	assert.Empty(t, db.Rows(`SELECT 1 FROM messages`))

	assert.Regexp(t, `^200 {"messageId":"[\w-]{36}","duplicate":false}`, post("github", "a key", "1", `{"ref":"é"}`))
	s.Stop(syscall.SIGKILL)
	s = p.Serve()
	assert.Contains(t, post("github", "a key", "1", `{"ref":"é"}`), `200 {"duplicate":true}`)
	post("github", "a key", "2", `{"ref":"é"}`)
	assert.Contains(t, post("github", "a key", "3", `"one too many"`), "200 ")
	messages := testcli.Decode[abi.PollResult](t, p.OK("call", "poll", "--as", "ann")).Deliveries
	require.Len(t, messages, 2)
	push := messages[0]
	summary := fmt.Sprintf("%s %s %s %v %v %s",
		push.From.AgentID, push.Type, push.ContentType, push.Priority, push.Context.RelevanceTags, push.Content)
	assert.Equal(t, `macp:webhook:github webhook application/json steering [push] {"githubEvent":"push","ref":"é"}`, summary)
	assert.Contains(t, p.OK("dead-letters", "list"), "one too many")
}
