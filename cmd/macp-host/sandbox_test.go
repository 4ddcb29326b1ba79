package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestReviewerExampleReadsSourceAndAsksAModel(t *testing.T) {
	t.Parallel()
	const key = "sk-test-0123456789"
	var together sync.WaitGroup
	together.Add(2)
	heard := testenv.NewLog(t)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		question, _ := io.ReadAll(r.Body)
		fmt.Fprintf(heard, "%s\n", question)
		if strings.Contains(string(question), "package slow") {
			<-r.Context().Done()
			return
		}
		// Neither is answered until both have come.
		together.Done()
		together.Wait()
		fmt.Fprintf(w, `{"choices": [{"message": {"content": "fine, says %s"}}]}`, r.Header.Get("Authorization"))
	}))
	defer model.Close()

	p := testcli.New(t)
	testenv.WriteFiles(t, p.Dir, map[string]string{
		"a.go": "package a", "b/b.go": "package b", "slow/slow.go": "package slow", ".env.go": "private",
	})
	p.OK("plugins", "build", testenv.Path(t, "examples/reviewer"), "-o", "reviewer.wasm")
	s := p.Serve("reviewer.wasm", "--yes")
	project, err := filepath.EvalSymlinks(p.Dir)
	require.NoError(t, err)
	assert.Contains(t, s.Printed.String(), fmt.Sprintf(`asks to:
  - send requests to "https://api.openai.com"
  - read the files "**/*.go" under %q
  - have the secret in your variable "OPENAI_API_KEY" sent to "https://api.openai.com"
`, project))
	assert.Contains(t, p.OK("status"), "its secret OPENAI_API_KEY is not set")
	s.Stop(syscall.SIGTERM)

	p.Write("macp.yaml", fmt.Sprintf(`plugins:
  entries:
    reviewer:
      env: {BASE_URL: %q}
      permissions: {read: {repo: {path: ., include: ["**/*.go"]}}, http: [%[1]q]}
      secrets: [{env: MODEL_KEY, origin: %[1]q, prefix: "Bearer "}]
`, model.URL))
	p.Env = append(p.Env, "MODEL_KEY="+key, "EXTISM_ENABLE_WASI_OUTPUT=1")
	s = p.Serve("reviewer.wasm")
	verdict := "fine, says Bearer " + strings.Repeat("*", len(key))
	assert.Equal(t, "a.go: "+verdict+"\n\nb/b.go: "+verdict+"\n", p.OK("ask", "reviewer", "**/?.go"))

	asking := p.Start(testcli.Binary, "ask", "reviewer", "slow/")
	heard.Await(t, "package slow")
	p.OK("send", "reviewer", "stop", "--priority", "interrupt", "--as", "boss")
	asking.Printed.Await(t, "The review was interrupted.")
	assert.Zero(t, s.Stop(syscall.SIGTERM))

	audit := p.OK("audit", "reviewer")
	assert.Regexp(t, `file +1 +read_file repo b/b.go: ok, of 9 bytes`, audit)
	assert.Equal(t, 2, strings.Count(audit, "POST "+model.URL+"/chat/completions: 200 OK"))
	assert.Contains(t, audit, "the request was cancelled")
	entries := testcli.Decode[struct {
		Entries []struct{ Kind, Digest, DeliveryID string }
	}](t, p.OK("audit", "reviewer", "--kind", "file", "--json")).Entries
	require.Len(t, entries, 3)
	assert.Regexp(t, `^sha256:\w{64} [\w-]{36}$`, entries[0].Digest+" "+entries[0].DeliveryID)
	assert.NotContains(t, audit+s.Printed.String(), key)
	assert.Contains(t, p.Fails(1, "audit", "nobody"), `there is no agent "nobody"`)
	assert.Contains(t, p.Fails(2, "audit", "reviewer", "--kind", "x"), "--kind must be one of")
}

func TestTokenFixesAnAgentsIdentityAndGrant(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	// What the agent has from before must not outlast a narrower grant.
	p.OK("call", "register_profile", `{"slug":"admin","name":"a","role":"r"}`)
	p.OK("call", "register", `{"profileSlug":"admin"}`, "--as", "worker")
	p.OK("call", "watch", `{"kind":"memory"}`, "--as", "worker")
	token := strings.TrimSpace(p.OK("tokens", "create", "worker",
		"--direct", "counter", "--channels", "ops,dev-*", "--workspace", "tasks=write"))
	s := p.Serve(counter(t), "--yes")
	as := func(token, agent, op, body string) string {
		status, answer := testcli.Request(t.Context(), http.DefaultClient, http.MethodPost, s.URL()+"/v1/ops/"+op, token, agent, body)
		return fmt.Sprint(status, " ", answer)
	}
	p.OK("call", "set_memory", `{"scope":"workspace","key":"k","value":"v"}`)
	assert.Contains(t, as(token, "", "register", ""), `"profileSlug":null`)
	p.Exec("send", "--channel", "team", "not for the worker")
	assert.Contains(t, as(token, "", "poll", ""), `"deliveries":[]`)
	assert.Contains(t, as(token, "worker", "send_direct", direct("counter", "hi")), "200 ")
	assert.Contains(t, as(token, "", "poll", `{"waitMs":60000}`), `"content":"1 hi"`)
	assert.Contains(t, as(token, "", "join_channel", `{"channelId":"dev-a"}`), "200 ")
	assert.Contains(t, as(token, "", "dispatch_task", `{"title":"t"}`), `"dispatcherAgentId":"worker"`)

	for want, answer := range map[string]string{
		"permissions.direct":           as(token, "", "send_direct", direct("operator", "hi")),
		"permissions.channels":         as(token, "", "join_channel", `{"channelId":"team"}`),
		"permissions.maxPriority":      as(token, "", "send_direct", `{"destinationAgentId":"counter","content":"x","priority":3}`),
		"permissions.workspace.memory": as(token, "", "get_memory", `{"key":"k"}`),
		"not for the profile":          as(token, "", "register", `{"profileSlug":"admin"}`),
		"cannot act as":                as(token, "operator", "poll", ""),
		"only a plugin":                as(token, "", "read_file", `{"root":"a","path":"b"}`),
	} {
		assert.Regexp(t, "^403 .*"+want, answer)
		assert.Contains(t, p.OK("audit", "worker"), want)
	}
	for _, route := range []string{
		"GET /v1/tokens", "POST /v1/tokens", "GET /v1/deliveries", "GET /v1/agents/worker/audit", "DELETE /v1/agents/counter",
	} {
		method, path, _ := strings.Cut(route, " ")
		status, _ := testcli.Request(t.Context(), http.DefaultClient, method, s.URL()+path, token, "", `{"agentId":"x"}`)
		assert.Equal(t, http.StatusForbidden, status, route)
	}

	db := testenv.OpenSQL(t, p.DB())
	assert.NotContains(t, fmt.Sprint(db.Dump())+p.OK("tokens", "list", "--json"), token)
	assert.Regexp(t, `worker .* never +read its messages and reply; read and write the channels "ops", "dev-\*"`, p.OK("tokens", "list"))
	secondJSON := p.OK("tokens", "create", "worker", "--expires", "1h", "--profile", "Admin", "--json")
	second := testcli.Decode[struct{ Token, TokenID string }](t, secondJSON)
	assert.Contains(t, as(second.Token, "", "register", `{"profileSlug":"admin"}`), `"profileSlug":"admin"`)
	db.Run(`UPDATE macp_host_tokens SET expires_ms = expires_ms - 3600000`)
	assert.Contains(t, as(second.Token, "", "poll", ""), "401 ")
	p.OK("tokens", "revoke", second.TokenID)
	assert.Contains(t, as(token, "", "poll", ""), "200 ")
	p.OK("tokens", "revoke", db.Value(`SELECT token_id FROM macp_host_tokens`))
	assert.Contains(t, as(token, "", "poll", ""), "401 ")
	assert.Contains(t, p.Fails(1, "send", "worker", "hi"), "no agent \"worker\" has an active session")

	assert.Contains(t, p.Fails(1, "tokens", "create", "counter"), "is a plugin")
	assert.Contains(t, p.Fails(1, "tokens", "create", "operator"), "belongs to the command line")
	assert.Contains(t, p.Fails(2, "tokens", "create", "x", "--workspace", "task=write"), `the nearest is "tasks"`)
	assert.Contains(t, p.Fails(1, "tokens", "revoke", "nope"), "there is no token")
}
