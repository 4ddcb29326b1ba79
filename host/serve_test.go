package host_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const operatorToken = "the-operator-token-of-this-test"

// client keeps no idle connection, whose goroutines would outlive the test.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// serve serves until the test ends, and returns the URL.
func serve(t *testing.T, h *host.Host, options host.ServeOptions) string {
	ctx, stop := context.WithCancel(context.Background())
	listening, stopped := make(chan string, 1), make(chan error, 1)
	options.Listen, options.Token = "127.0.0.1:0", operatorToken
	options.OnListening = func(url string) { listening <- url }
	go func() { stopped <- h.Serve(ctx, options) }()
	select {
	case err := <-stopped:
		stop()
		require.FailNow(t, "Serve returned", "%v", err)
		return ""
	case url := <-listening:
		t.Cleanup(func() {
			stop()
			require.NoError(t, <-stopped)
		})
		return url
	}
}

func TestServeHasHTTPWebhooksAndRetention(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), filepath.Join(t.TempDir(), "bus.db")
	h, err := host.Open(ctx, host.Options{
		DB:        db,
		Retention: time.Second,
		Getenv:    func(name string) string { return map[string]string{"HOOK_KEY": "a key"}[name] },
		Logger:    testenv.NewLog(t).Logger(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	ann, err := h.Register(ctx, "ann", abi.RegisterInput{})
	require.NoError(t, err)
	url := serve(t, h, host.ServeOptions{Webhooks: map[string]host.Webhook{"push": {SecretEnv: "HOOK_KEY",
		Target: host.Target{To: "ann"}}}})
	receives := func(want string) {
		got, err := ann.Poll(ctx, abi.PollInput{})
		require.NoError(t, err)
		require.Len(t, got.Deliveries, 1)
		assert.Equal(t, want, got.Deliveries[0].Content)
		_, err = ann.Ack(ctx, abi.AckInput{DeliveryID: got.Deliveries[0].DeliveryID})
		require.NoError(t, err)
	}

	for token, want := range map[string]int{"another": http.StatusUnauthorized, operatorToken: http.StatusOK} {
		const body = `{"destinationAgentId": "ann", "content": "over HTTP"}`
		status, text := testcli.Request(ctx, client, http.MethodPost, url+"/v1/ops/send_direct", token, "bob", body)
		assert.Equal(t, want, status, text)
	}
	receives("over HTTP")

	signature := hmac.New(sha256.New, []byte("a key"))
	signature.Write([]byte("pushed"))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/webhooks/push", strings.NewReader("pushed"))
	require.NoError(t, err)
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := client.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	receives("pushed")

	sql := testenv.OpenSQL(t, db)
	testenv.Until(t, "only the newest delivery is left", func() bool { return sql.Value(`SELECT count(*) FROM messages`) == "1" })
}

func TestServeRunsAScenarioWithTheLoadedPlugins(t *testing.T) {
	t.Parallel()
	h, manifests := open(t, filepath.Join(t.TempDir(), "bus.db")), map[string]string{}
	for _, name := range []string{"quality", "security", "operations", "manager"} {
		plugin := testguest.Build(t, "examples/release/plugins/"+name)
		require.NoError(t, h.Load(t.Context(), plugin, host.PluginOptions{ID: name, Approve: true}))
		const manifest = `{"id": %[1]q, "name": %[1]q, "framework": "custom", "entrypoint": {"type": "wasm", "value": %[1]q}}`
		manifests[name+".json"] = fmt.Sprintf(manifest, name)
	}
	url := serve(t, h, host.ServeOptions{Runs: host.RunsOptions{
		Packs:     []string{testenv.Path(t, "examples/release/packs")},
		Manifests: []string{testenv.WriteFiles(t, t.TempDir(), manifests)},
	}})

	const start = `{"scenarioRef": "release/go-no-go@1.0.0"}`
	status, text := testcli.Request(t.Context(), client, http.MethodPost, url+"/examples/run", operatorToken, "", start)
	require.Equal(t, http.StatusCreated, status, text)
	run := testcli.Decode[struct{ ControlPlane struct{ RunID string } }](t, text).ControlPlane.RunID
	testenv.Until(t, "the run has decided to ship", func() bool {
		_, text := testcli.Request(t.Context(), client, http.MethodGet, url+"/runs/"+run+"/state", operatorToken, "", "")
		return strings.Contains(text, `"completed"`) && strings.Contains(text, `"ship"`)
	})
}

func TestServeNamesABadOption(t *testing.T) {
	t.Parallel()
	h := open(t, filepath.Join(t.TempDir(), "bus.db"))
	schedules := map[string]host.Schedule{"daily": {Cron: "often", Target: host.Target{To: "ann"}}}
	assert.ErrorContains(t, h.Serve(t.Context(), host.ServeOptions{Schedules: schedules}), "schedules.daily")
}

func TestPluginCannotReadTheTLSKey(t *testing.T) {
	t.Parallel()
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"key.md": "# The key", "notes.md": "# Notes"})
	h, err := host.Open(t.Context(), host.Options{
		DB:      filepath.Join(t.TempDir(), "bus.db"),
		TLSCert: filepath.Join(dir, "cert.pem"),
		TLSKey:  filepath.Join(dir, "key.md"),
		Logger:  testenv.NewLog(t).Logger(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	grant := &abi.Permissions{Direct: []string{"*"}, Read: map[string]abi.Folder{"docs": {Path: dir}}}
	require.NoError(t, h.Load(t.Context(), testguest.Wasm(t, "reader"), host.PluginOptions{Permissions: grant}))
	go func() { _ = h.Run(t.Context()) }()
	ann, err := h.Register(t.Context(), "ann", abi.RegisterInput{})
	require.NoError(t, err)

	reply, err := ann.Ask(t.Context(), "reader", abi.Draft{Content: "notes.md"})
	require.NoError(t, err)
	assert.Equal(t, "# Notes", reply.Content)
	_, err = ann.Ask(t.Context(), "reader", abi.Draft{Content: "key.md"})
	assert.ErrorContains(t, err, `path "key.md" is not granted`)
}
