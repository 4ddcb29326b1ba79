package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/sqlclient"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestHTTP(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve("--yes", counter(t))
	get := func(path, token string) int {
		status, _ := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, s.URL()+path, token, "", "")
		return status
	}
	assert.Equal(t, []int{200, 200, 401, 401, 401, 200, 404, 400}, []int{
		get("/healthz", ""), get("/readyz", ""), get("/v1/agents", ""), get("/v1/agents", "wrong"), get("/else", ""),
		get("/v1/agents", p.Token()), get("/v1/ops/poll", p.Token()), get("/v1/deliveries?waitMs=x", p.Token()),
	})
	for _, name := range []string{"-token", "-host.json"} {
		info, err := os.Stat(p.DB() + name)
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}

	for _, c := range []struct {
		agent, op, body string
		status          int
		says            string
	}{
		{"ann", "send_direct", direct("counter", "hi"), 200, `"recipientAgentIds":["counter"]`},
		{"ann", "poll", `{"waitMs":60000}`, 200, `"content":"1 hi"`},
		{"", "poll", "", 400, "Macp-Agent"},
		{"ann", "poll", `{"wait":1}`, 400, `"field":"wait"`},
		{"counter", "poll", "", 403, "MACP_ERR_FORBIDDEN"},
		{"ann", "launch", "", 404, "MACP_ERR_NOT_FOUND"},
		{"ann", "send_direct", direct("nobody", "x"), 404, "MACP_ERR_DESTINATION_UNKNOWN"},
		{"ann", "send_direct", direct("ann", strings.Repeat("x", 1<<20+1)), 413, "MACP_ERR_TOO_LARGE"},
		{"ann", "poll", strings.Repeat(" ", 8<<20+1), 413, "MACP_ERR_TOO_LARGE"},
	} {
		status, body := s.Op(c.agent, c.op, c.body)
		assert.Equal(t, c.status, status, body)
		assert.Contains(t, body, c.says)
	}

	token := p.Token()
	s.Stop(syscall.SIGTERM)
	s = p.Serve()
	assert.Equal(t, 200, get("/v1/agents", token), "the token is kept")
	s.Stop(syscall.SIGTERM)

	p.Env = append(p.Env, "MACP_API_KEY=from-the-environment")
	s = p.Serve()
	assert.Equal(t, []int{200, 401}, []int{get("/v1/agents", "from-the-environment"), get("/v1/agents", token)})
	files, _ := filepath.Glob(p.DB() + "*")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		assert.NotContains(t, string(content)+s.Printed.String(), "from-the-environment")
	}
}

func TestNotReadyUntilEveryPluginHasStartedOrFailed(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("spins.wasm", "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00"+
		"\x08\x01\x00\x0a\x09\x01\x07\x00\x03\x40\x0c\x00\x0b\x0b")
	s := p.Start(testcli.Binary, "serve", "--yes", "spins.wasm", counter(t))
	s.Printed.Await(t, `msg="plugin started" plugin=counter`)
	assert.Equal(t, "1 x\n", p.OK("ask", "counter", "x"), "a plugin that hangs at its start delays no other")
	status, body := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, s.URL()+"/readyz", "", "", "")
	assert.Equal(t, 503, status, body)
	assert.Zero(t, s.Stop(syscall.SIGTERM))
}

func TestSecondServeIsToldWhoHoldsTheFile(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve()
	require.NoError(t, os.Symlink(p.DB(), filepath.Join(p.Dir, "alias.db")))
	for _, db := range []string{p.DB(), "alias.db"} {
		out := p.Fails(1, "serve", "--db", db)
		assert.Contains(t, out, fmt.Sprint("process ", s.Cmd.Process.Pid))
		assert.Contains(t, out, s.URL())
	}
	assert.Contains(t, p.Fails(1, "serve", "--db", "other.db", "--listen", strings.TrimPrefix(s.URL(), "http://")), "--listen")

	s.Stop(syscall.SIGKILL)
	assert.Contains(t, p.OK("status"), "not serving")
	p.Serve()
}

func TestApproval(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve(counter(t))
	assert.Contains(t, p.OK("status"), `failed: it is not approved to read and write the channels "ops"`)
	s.Stop(syscall.SIGTERM)

	s = p.Serve("--yes", counter(t))
	assert.Contains(t, s.Printed.String(), "asks to:\n  - read and write the channels \"ops\"\n  - lift limits.writesPerSecond\n")
	s.Stop(syscall.SIGTERM)

	p.Write("macp.yaml", `
plugins:
  entries:
    counter: {replicas: 2, agent: {channels: [dev]}, permissions: {channels: [dev]}, limits: {writesPerSecond: 10}}
    forgotten:
`)
	s = p.Serve(counter(t))
	assert.Contains(t, p.OK("send", "--channel", "dev", "x"), "to counter-1, counter-2.")
	assert.Contains(t, s.Printed.String(), "plugin=forgotten")
}

func TestBeyondLoopbackNeedsTLS(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	assert.Contains(t, p.Fails(1, "serve", "--listen", ":0"), "set tls")

	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	p.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	p.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	p.Write("macp.yaml", "tls: {cert: cert.pem, key: key.pem}")
	s := p.Serve()
	require.Contains(t, s.URL(), "https://127.0.0.1:")
	status, body := testcli.Request(t.Context(), donor.Client(), http.MethodPost, s.URL()+"/v1/ops/register", p.Token(), "ann", "")
	assert.Equal(t, 200, status, body)
	assert.Contains(t, p.OK("agents", "list"), "ann")
}

func TestSQLClientAndPluginTalkOnTheServedFile(t *testing.T) {
	t.Parallel()
	schema, err := sqlclient.ReadSchema(testenv.Shared(t, "data/macp.schema.json"))
	require.NoError(t, err)
	p := testcli.New(t)
	p.Serve("--yes", counter(t))
	file, err := schema.Open(p.DB())
	require.NoError(t, err)
	defer file.Close()
	client, err := file.Register("client")
	require.NoError(t, err)
	require.NoError(t, client.Join("ops"))

	hears := func(want string) {
		var messages []sqlclient.Row
		testenv.Until(t, "the client has messages", func() bool {
			messages, err = client.Poll(10)
			return messages != nil || err != nil
		})
		require.NoError(t, err)
		assert.Equal(t, want, messages[0]["content"])
		assert.Contains(t, messages[0]["from_json"], `"agent_id":"counter"`)
		require.NoError(t, client.Ack(messages[0]["delivery_id"]))
	}
	for round := range 5 {
		_, err = client.SendDirect("counter", "direct")
		require.NoError(t, err)
		hears(fmt.Sprint(3*round+1, " direct"))
		_, err = client.SendChannel("ops", "broadcast")
		require.NoError(t, err)
		hears(fmt.Sprint(3*round+2, " broadcast"))
		p.OK("ask", "counter", "through the host, in between")
	}
	assert.Equal(t, "15|15|acknowledged", testenv.OpenSQL(t, p.DB()).Value(`
		SELECT count(DISTINCT sequence_number), max(sequence_number), group_concat(DISTINCT state)
		FROM messages WHERE destination_agent_id = 'counter'`))
}
