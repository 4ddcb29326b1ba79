//go:build unix

package mcpserver_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
)

// bearer adds a token to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func token(p *testcli.Project, args ...string) string {
	return strings.TrimSpace(p.OK(append([]string{"tokens", "create"}, args...)...))
}

// remote is the Go SDK's client, which speaks the revision with no sessions.
type remote struct {
	*testing.T
	*mcp.ClientSession
	changed chan struct{}
}

func dial(t *testing.T, url, token string) remote {
	r := remote{T: t, changed: make(chan struct{}, 10)}
	options := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { r.changed <- struct{}{} }}
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1}
	var err error
	r.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r remote) call(tool string, arguments object) result {
	r.Helper()
	answer, err := r.CallTool(r.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	require.NoError(r, err)
	raw, _ := json.Marshal(answer)
	return read(r, raw)
}

func (r remote) names() (names []string) {
	r.Helper()
	for tool, err := range r.Tools(r.Context(), nil) {
		require.NoError(r, err)
		names = append(names, tool.Name)
	}
	return names
}

func TestTokenBoundsWhatHTTPOffers(t *testing.T) {
	t.Parallel()
	p := withAdder(t)
	host := p.Serve()
	url := host.URL() + "/mcp"
	ann := dial(t, url, token(p, "ann", "--direct", "adder", "--tools", "adder.*", "--workspace", "files=read"))
	bob := dial(t, url+"?tools=core,plugins", token(p, "bob"))

	assert.Subset(t, ann.names(), []string{"adder__sum", "macp_ext_list_locks", "macp_state_get"})
	assert.NotContains(t, ann.names(), "macp_ext_claim_files")
	assert.NotContains(t, bob.names(), "adder__sum")
	assert.NotContains(t, bob.names(), "macp_state_get")
	for tool, arguments := range map[string]object{
		"adder__sum": {"numbers": []int{1}}, "macp_ext_list_tasks": {}, "macp_send_direct": {"destinationAgentId": "ann", "content": "x"},
	} {
		assert.Contains(t, bob.call(tool, arguments).text, abi.ErrForbidden, tool)
	}
	assert.Contains(t, p.OK("audit", "bob"), "send_direct")

	assert.Contains(t, ann.call("adder__sum", object{"numbers": []int{1, 2}}).text, `"caller":"ann"`)
	for len(ann.changed) > 0 {
		<-ann.changed
	}
	p.OK("plugins", "disable", "adder")
	<-ann.changed
	assert.NotContains(t, ann.names(), "adder__sum")
}

// post sends one request in the revision that has sessions.
func post(t *testing.T, url, token, session, body string) *http.Response {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	r.Header = http.Header{
		"Content-Type":   {"application/json"},
		"Accept":         {"application/json, text/event-stream"},
		"Mcp-Session-Id": {session},
	}
	response, err := bearer(token).RoundTrip(r)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

//nolint:bodyclose // post does
func TestHTTPRefuses(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	url := p.Serve().URL() + "/mcp"
	ann, bob := token(p, "ann"), token(p, "bob")
	opening, _ := json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello("test")})
	const list = `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`

	assert.Equal(t, http.StatusUnauthorized, post(t, url, "wrong", "", string(opening)).StatusCode)
	assert.Equal(t, http.StatusBadRequest, post(t, url+"?tools=nope", ann, "", string(opening)).StatusCode)
	assert.Equal(t, http.StatusBadRequest, post(t, url, ann, "", "not JSON").StatusCode)
	session := post(t, url, ann, "", string(opening)).Header.Get("Mcp-Session-Id")
	assert.Equal(t, http.StatusOK, post(t, url, ann, session, list).StatusCode)
	assert.Equal(t, http.StatusNotFound, post(t, url, bob, session, list).StatusCode, "a session is its token's")

	for _, made := range testcli.Decode[struct{ Tokens []struct{ TokenID string } }](t, p.OK("tokens", "list", "--json")).Tokens {
		p.OK("tokens", "revoke", made.TokenID)
	}
	assert.Equal(t, http.StatusUnauthorized, post(t, url, ann, session, list).StatusCode)
	assert.Empty(t, active(p))
}

func TestHTTPAssistantLapsesOnceItsStreamIsGone(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	url := p.Serve(shortLease).URL() + "/mcp"
	key := token(p, "ann", "--workspace", "files=write")
	ann := dial(t, url, key)
	require.False(t, ann.call("macp_ext_claim_files", object{"files": []string{"a.go"}}).IsError)
	require.NoError(t, ann.Close())
	awaitActive(p, "")
	assert.Equal(t, []string{"a.go"}, dial(t, url, key).call("macp_poll", nil).notice.LostClaims)
}
