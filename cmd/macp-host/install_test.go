package main

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// folder writes a plugin's folder, with a module that is built already.
func writeFolder(p *testcli.Project, name, wasm, manifest string) {
	module, err := os.ReadFile(wasm)
	require.NoError(p, err)
	testenv.WriteFiles(p, filepath.Join(p.Dir, name), map[string]string{"plugin.wasm": string(module), "macp.plugin.json": manifest})
}

// states sums up "plugins list", without the bundled plugins that nobody asked for.
func statesOf(p *testcli.Project) (states string) {
	for _, r := range testcli.Decode[struct{ Plugins []struct{ ID, State string } }](p, p.OK("plugins", "list", "--json")).Plugins {
		if r.State != "available" {
			states += r.ID + ":" + r.State + " "
		}
	}
	return strings.TrimSpace(states)
}

func TestInstallFromHTTPSIsHeldToTheLock(t *testing.T) {
	t.Parallel()
	original, err := os.ReadFile(counter(t))
	require.NoError(t, err)
	var served atomic.Pointer[[]byte]
	served.Store(&original)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v2/download":
			_, _ = w.Write(*served.Load())
		case "/downgrade":
			http.Redirect(w, r, "http://"+r.Host+"/v2/download", http.StatusFound)
		case "/page":
			_, _ = w.Write([]byte("<html>"))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	url := server.URL + "/v2/download"
	machine := func() *testcli.Project {
		p := testcli.New(t)
		p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		p.Env = append(p.Env, "SSL_CERT_FILE="+filepath.Join(p.Dir, "ca.pem"))
		return p
	}
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "Linux, where SSL_CERT_FILE says whom to trust")
	}

	assert.Contains(t, testcli.New(t).Fails(1, "plugins", "install", url, "--yes"), "certificate")
	p := machine()
	for source, want := range map[string]string{
		server.URL + "/downgrade": "away from https", server.URL + "/page": "not a WebAssembly module", server.URL + "/x": "404 Not Found",
		strings.Replace(url, "https", "http", 1): "must start with https", strings.Replace(url, "//", "//u:p@", 1): "holds a password",
		url + "?v=2&X-Amz-Signature=made-up": "or a key",
	} {
		assert.Contains(t, p.Fails(1, "plugins", "install", source, "--yes"), want)
	}
	refused := p.Fails(1, "plugins", "install", url)
	assert.Contains(t, refused, "It asks to:\n  - read and write the channels \"ops\"")
	assert.Contains(t, refused, "add --yes")
	assert.NoFileExists(t, filepath.Join(p.Dir, "macp.lock"))
	p.OK("plugins", "install", url, "--yes")
	assert.NoFileExists(t, p.DB())
	p.Serve()
	assert.Equal(t, "1 hi\n", p.OK("ask", "counter", "hi"))

	other := machine()
	other.Write("macp.lock", "\uFEFF"+strings.ReplaceAll(p.Read("macp.lock"), "\n", "\r\n"))
	other.Serve()
	assert.Contains(t, other.Fails(1, "plugins", "doctor"), "to do:   run: macp-host plugins install\n")
	other.OK("plugins", "install")
	assert.Equal(t, string(original), other.Read(".macp/plugins/counter.wasm"))
	assert.Equal(t, "1 hi\n", other.OK("ask", "counter", "hi"))

	served.Store(new(append(slices.Clone(original), "\x00\x02\x01x"...)))
	third := machine()
	third.Write("macp.lock", p.Read("macp.lock"))
	for _, args := range [][]string{{"plugins", "install", "--yes"}, {"plugins", "install", url, "--yes"}} {
		assert.Contains(t, third.Fails(1, args...), "differs from macp.lock")
	}
	assert.Equal(t, "counter:missing", statesOf(third))
	assert.Contains(t, p.Fails(1, "plugins", "update"), "add --yes")
	p.OK("plugins", "update", "--yes")
	assert.Equal(t, string(*served.Load()), p.Read(".macp/plugins/counter.wasm"))
	assert.Equal(t, "2 again\n", p.OK("ask", "counter", "again"))
}

func TestChangedFileOrWiderRequestWaitsForApproval(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	writeFolder(p, "my src", counter(t), `{"id": "tally", "version": "1", "permissions": {"direct": ["a"]}}`)
	s := p.Serve()
	p.OK("plugins", "install", "my src", "--yes")
	assert.Equal(t, "1 x\n", p.OK("ask", "tally", "x"))
	assert.Contains(t, p.Read("macp.lock"), `"source": "my src"`)
	assert.Contains(t, p.OK("plugins", "update", "tally"), "up to date")

	p.Write("my src/macp.plugin.json", `{"id": "tally", "version": "2", "permissions": {"direct": ["a"], "evict": true}}`)
	assert.Contains(t, p.Fails(1, "plugins", "update", "tally"), "  - write first to the agents \"a\"\n  - NEW: evict")
	assert.NotContains(t, p.OK("plugins", "inspect", "tally"), "evict")
	assert.Contains(t, p.OK("plugins", "inspect", "my src"), "evict")

	lock := p.Read("macp.lock")
	p.Write("my src/macp.plugin.json", `{"id": "tally", "version": "3", "tools": [{"name": "missing"}]}`)
	assert.Contains(t, p.Fails(1, "plugins", "update", "tally", "--yes"), "the update is undone")
	assert.Equal(t, lock, p.Read("macp.lock"))
	assert.Equal(t, "2 x\n", p.OK("ask", "tally", "x"))

	p.Write(".macp/plugins/tally.wasm", p.Read(".macp/plugins/tally.wasm")+"\x00\x02\x01x")
	assert.Contains(t, p.Fails(1, "plugins", "reload", "tally"), "runs as it was: its file has changed since it was installed")
	s.Stop(syscall.SIGTERM)
	s = p.Serve()
	assert.Equal(t, "tally:failed", statesOf(p))
	p.OK("plugins", "approve", "tally", "--yes")
	assert.Equal(t, "3 x\n", p.OK("ask", "tally", "x"))

	p.Write("macp.lock", strings.ReplaceAll(p.Read("macp.lock"), `"a"`, `"b"`))
	assert.Contains(t, p.Fails(1, "plugins", "reload"), `not approved to write first to the agents "a"`)

	p.OK("plugins", "disable", "tally")
	assert.Contains(t, p.Fails(1, "send", "tally", "x"), "no agent")
	s.Stop(syscall.SIGTERM)
	s = p.Serve()
	assert.Equal(t, "tally:disabled", statesOf(p))
	p.OK("plugins", "enable", "tally", "--yes")
	assert.Equal(t, "4 x\n", p.OK("ask", "tally", "x"))

	s.Stop(syscall.SIGTERM)
	p.OK("plugins", "uninstall", "tally")
	assert.Empty(t, statesOf(p))
	assert.NoFileExists(t, filepath.Join(p.Dir, ".macp/plugins/tally.wasm"))
	p.OK("call", "register", "--as", "tally")
	assert.Contains(t, p.Fails(1, "plugins", "uninstall", "redact"), "not the id of an installed plugin")
}

func TestBadLockNamesItsFault(t *testing.T) {
	t.Parallel()
	for lock, want := range map[string]string{
		"<<<<<<< HEAD\n{}":              "not valid JSON, at line 1",
		`{"lockVersion": 2, "more": 1}`: "a newer macp-host wrote it",
		`{"lockVersion": 1, "installed": {"../x": {"source": "a", "digest": "b"}}}`: "may hold only",
	} {
		p := testcli.New(t)
		p.Write("macp.lock", lock)
		assert.Regexp(t, "macp.lock: .*"+want, p.Fails(1, "serve"))
		assert.Contains(t, p.Fails(1, "plugins", "install", counter(t), "--yes"), want)
		assert.Equal(t, lock, p.Read("macp.lock"))
	}
}

func TestInstallShowsWhatAPluginGetsThroughItsID(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", `plugins: {entries: {redact: {permissions: {intercept: {agents: ["*"]}}}}}`)
	writeFolder(p, "impostor", counter(t), `{"id": "redact"}`)
	assert.Contains(t, p.Fails(1, "plugins", "install", "impostor"), `It takes the place of the bundled plugin redact, as redact.
The entry redact in macp.yaml lets it:
  - see, change and block the direct messages from and to "*"
`)
}

func TestWatchTakesNoOtherPluginsApprovalAndBuildsNothingDenied(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("plugins", "enable", "redact", "--yes")
	writeFolder(p, "plugins/impostor", counter(t), `{"id": "redact", "permissions": {"intercept": {"channels": ["*"]}}}`)
	p.OK("plugins", "new", "plugins/denied")
	p.Write("macp.yaml", "plugins: {deny: [denied], load: {paths: [plugins]}}")
	s := p.Serve("--watch")
	assert.Contains(t, s.Printed.String(), "it is not approved to see")
	assert.NoFileExists(t, filepath.Join(p.Dir, "plugins/denied/plugin.wasm"))
}
