package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func withToken(s *testcli.Process, token, method, path, body string) (int, string) {
	return testcli.Request(s.Context(), http.DefaultClient, method, s.URL()+path, strings.TrimSpace(token), "", body)
}

// untilRefused repeats an operation, and returns how often it passed and then the refusal.
func untilRefused(s *testcli.Process, token, op string, most int, input func(i int) string) (passed int, refusal string) {
	for i := range most {
		if status, body := withToken(s, token, http.MethodPost, "/v1/ops/"+op, input(i)); status != http.StatusOK {
			return i, body
		}
	}
	return most, ""
}

func TestTokenHasAPluginsLimits(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve("--durability", "normal")
	large := strings.Repeat("x", 1_000_000)
	store := func(i int) string { return fmt.Sprintf(`{"key":"k%d","value":%q}`, i, large) }

	passed, refusal := untilRefused(s, p.OK("tokens", "create", "looker", "--workspace", "awareness=read"), "state_set", 80, store)
	assert.Equal(t, 64<<20/len(large), passed)
	assert.Contains(t, refusal, "limits.stateMB")
	assert.Contains(t, p.OK("audit", "looker"), "limits.stateMB")

	passed, _ = untilRefused(s, p.OK("tokens", "create", "small", "--state-mb", "2"), "state_set", 80, store)
	assert.Equal(t, 2, passed)

	passed, refusal = untilRefused(s, p.OK("tokens", "create", "sender", "--direct", "small", "--send-mb-per-hour", "3"), "send_direct", 80,
		func(int) string { return direct("small", large) })
	assert.Equal(t, 3, passed)
	assert.Contains(t, refusal, "limits.sendMBPerHour")

	writerToken := p.OK("tokens", "create", "writer", "--writes-per-second", "1")
	_, refusal = untilRefused(s, writerToken, "state_set", 80, func(int) string { return `{"key":"k","value":1}` })
	assert.Contains(t, refusal, "limits.writesPerSecond")
	assert.Contains(t, p.OK("tokens", "list", "--json"), `"limits":{"writesPerSecond":1,"sendMBPerHour":256,"stateMB":64}`)
	p.Fails(2, "tokens", "create", "bad", "--state-mb", "-1")
}

func TestTokenForMetricsIsGoodForNothingElse(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve()
	p.OK("call", "register", "--as", "prometheus")
	token := p.OK("tokens", "create", "prometheus", "--metrics")
	status, body := withToken(s, token, http.MethodGet, "/metrics", "")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, "macp_agents 1")
	for _, path := range []string{"/v1/ops/state_set", "/v1/ops/poll", "/mcp", "/v1/tokens", "/runs"} {
		status, body := withToken(s, token, http.MethodPost, path, `{"key":"k","value":1}`)
		assert.Contains(t, []int{http.StatusForbidden, http.StatusUnauthorized}, status, path+body)
	}
	assert.Contains(t, p.Fails(1, "tokens", "create", "x", "--metrics", "--evict"), "takes no permissions")

	p.OK("tokens", "revoke", strings.TrimSpace(token))
	p.OK("send", "prometheus", "an agent of the same name keeps its session")
}

func TestAuditOfAKindWithNoEntriesIsEmpty(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", "plugins: {entries: {counter: {config: {}, limts: {}}}}")
	p.Serve(counter(t))
	p.OK("tokens", "create", "unused")
	for _, agent := range []string{"counter", "unused"} {
		assert.JSONEq(t, `{"entries":[]}`, p.OK("audit", agent, "--kind", "http", "--json"))
	}
	assert.Contains(t, p.Fails(1, "audit", "nobody", "--kind", "http"), "there is no agent")
}

func TestSendEvictsOnlyIfToldTo(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "register", `{"maxPendingMessages":1}`, "--as", "full")
	p.OK("call", "register", "--as", "roomy")
	p.OK("send", "full", "first")
	assert.Contains(t, p.Fails(1, "send", "full", "second"), "the queue of full is full")
	assert.Contains(t, p.OK("send", "--channel", "team", "news"), "to roomy. Not sent, for a full queue: full.")
	assert.NotContains(t, p.OK("dead-letters", "list"), "evicted")
	p.OK("send", "full", "second", "--evict")
	assert.Regexp(t, `(?s)"reason":"evicted".*"content":"first"`, p.OK("dead-letters", "list", "--json"))
}

func TestGitIgnoresTheTokensOfABusInAnyFolder(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	p := testcli.New(t)
	require.NoError(t, p.Command("git", "init", "--quiet").Run())
	p.Serve("--db", "[my] bus.db")
	untracked, err := p.Command("git", "status", "--short").Output()
	require.NoError(t, err)
	assert.Contains(t, string(untracked), "bus.db")
	assert.NotRegexp(t, "-token|-host.json", string(untracked))
}
