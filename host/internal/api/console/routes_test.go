//go:build unix

package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/console"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func ask(host *testcli.Process, token, method, path string) (int, string) {
	return testcli.Request(host.Context(), http.DefaultClient, method, host.URL()+"/console/api/"+path, token, "", "")
}

func TestOnlyTheOperatorSignsIn(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	agent := strings.TrimSpace(p.OK("tokens", "create", "ann", "--workspace", "awareness=read"))
	assert.Contains(t, p.Fails(1, "console"), "no host is serving")
	host := p.Serve()
	host.Printed.Await(t, "Console: "+host.URL())
	assert.NotContains(t, host.Printed.String(), p.Token())
	assert.NotContains(t, host.Printed.String(), "#ticket", "output that is not a terminal may be a log")
	ticket := link.FindStringSubmatch(p.OK("console"))[2]
	status := func(token, method, path string) int {
		code, _ := ask(host, token, method, path)
		return code
	}

	assert.Equal(t, http.StatusUnauthorized, status(ticket, "GET", "summary"), "a ticket is not a key")
	_, body := ask(host, ticket, "POST", "sessions")
	key := testcli.Decode[struct{ Key string }](t, body).Key
	for _, secret := range []string{ticket, agent, key, ""} {
		assert.Equal(t, http.StatusUnauthorized, status(secret, "POST", "sessions"))
	}
	assert.Equal(t, http.StatusOK, status(p.Token(), "POST", "sessions"))
	for _, path := range []string{"summary", "traffic", "messages", "dead-letters", "runs", "workspace/memory", "delivery", "plugin"} {
		assert.Equal(t, http.StatusForbidden, status(agent, "GET", path), path)
		assert.Contains(t, []int{http.StatusOK, http.StatusNotFound}, status(key, "GET", path), path)
	}
	assert.Equal(t, http.StatusForbidden, status(agent, "POST", "links"))
	assert.Equal(t, http.StatusOK, status(key, "DELETE", "sessions"))
	assert.Equal(t, http.StatusUnauthorized, status(key, "GET", "summary"))
}

func TestPagesOfMessagesMissNone(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve()
	host.As("bob").Call("register", abi.Empty{})
	// With a gap, as retention leaves, and a sender that another program has garbled.
	testenv.OpenSQL(t, p.DB()).Run(`
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
		INSERT INTO messages (rowid, delivery_id, message_id, from_json, destination_type, "to", priority, content,
			sequence_number, context_json, ack_json, timestamp, state, destination_agent_id)
		SELECT i + (i > 2500) * 1000000000, i, i, iif(i = 7, '{', '{"agent_id":"a' || (i % 20) || '"}'),
			'agent', 'bob', i % 4, 'Éclair 100% ' || i, i, '{}', '{}', '2026-01-01T00:00:00Z', 'acknowledged', 'bob' FROM n`)
	for filter, want := range map[string]int{
		"agent=a3":             250,
		"agent=bob&priority=3": 1250,
		"text=" + url.QueryEscape("éCLAIR 100% 499"): 11,
		"text=_":        0,
		"agent=unknown": 1,
		"state=queued":  0,
		"channel=ops":   0,
	} {
		seen := map[string]bool{}
		for page := (console.Page{}); ; {
			status, body := ask(host, p.Token(), "GET", fmt.Sprint("messages?", filter, "&through=", page.Older))
			require.Equal(t, http.StatusOK, status, body)
			page = testcli.Decode[console.Page](t, body)
			for _, row := range page.Rows {
				assert.False(t, seen[row.DeliveryID])
				seen[row.DeliveryID] = true
			}
			if page.Older == 0 {
				break
			}
		}
		assert.Len(t, seen, want, filter)
	}
}
