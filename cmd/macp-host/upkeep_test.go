package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestBackupUnderLoadRestoresToAHostThatCarriesOn(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve(counter(t), "--yes")
	host.As("ann").Call("register", abi.RegisterInput{MaxPendingMessages: 100_000})
	var confirmed atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	for range 4 {
		load.Go(func() {
			for !stop.Load() {
				status, _ := host.Op("ann", "send_direct", `{"destinationAgentId":"counter","content":"x","ifFull":"reject"}`)
				if status == http.StatusOK {
					confirmed.Add(1)
				}
			}
		})
	}
	defer load.Wait()
	defer stop.Store(true)
	testenv.Until(t, "the load runs", func() bool { return confirmed.Load() > 300 })
	before := confirmed.Load()
	restored := testcli.New(t)
	assert.Contains(t, p.OK("db", "backup", restored.DB()), "Wrote")
	assert.Contains(t, p.OK("db", "check"), "is sound")
	stop.Store(true)
	load.Wait()

	assert.Contains(t, restored.OK("db", "check"), "is sound")
	db := testenv.OpenSQL(t, restored.DB())
	sent := testcli.Decode[int64](t, db.Value(`SELECT count(*) FROM messages WHERE destination_agent_id = 'counter'`))
	assert.GreaterOrEqual(t, sent, before)
	bobsAnswer := restored.Serve(counter(t), "--yes").As("bob").Ask("counter", "x")
	assert.Equal(t, fmt.Sprint(sent+1, " x"), bobsAnswer, "each message is counted once")
}

func TestDBCommandsRefuse(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	for _, args := range [][]string{{"backup", "copy.db"}, {"check"}, {"prune", "--older-than=1h"}} {
		assert.Contains(t, p.Fails(1, append([]string{"db"}, args...)...), "there is no bus")
	}
	p.Write("notes.txt", strings.Repeat("mine ", 100))
	p.Write("old.db-wal", "")
	assert.Contains(t, p.Fails(1, "db", "check", "--db=notes.txt"), "not an SQLite database")
	assert.Contains(t, p.Fails(1, "db", "backup", "copy.db", "--db=notes.txt"), "not an SQLite database")
	p.OK("call", "register")
	for _, target := range []string{"notes.txt", "old.db", p.DB()} {
		assert.Contains(t, p.Fails(1, "db", "backup", target), "exists")
	}
	for _, target := range []string{"", "-", "folder/"} {
		assert.Contains(t, p.Fails(1, "db", "backup", target), "not the name of a file")
	}
	assert.Contains(t, p.Fails(2, "db", "prune"), "--older-than")
	assert.Contains(t, p.Fails(2, "db", "prune", "--older-than=-1h"), "at least")
	left, _ := filepath.Glob(filepath.Join(p.Dir, "*"))
	assert.Len(t, left, 3, "no draft stays")

	p.OK("db", "backup", "copy.db")
	info, err := os.Stat(filepath.Join(p.Dir, "copy.db"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	testenv.OpenSQL(t, p.DB()).Run(`DELETE FROM agents`)
	assert.Contains(t, p.Fails(1, "db", "check"), "rows of sessions refer to missing rows of agents")
}

func TestRetentionAndMetrics(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve(counter(t), "--yes", "--retention=1ms")
	const odd = "a \"b\"\\"
	ann := host.As("ann")
	host.As(odd).Call("register", abi.Empty{})
	ann.Ask("counter", "x")
	expiring := abi.Draft{Content: "runs out, and nobody polls", TTLSeconds: 1}
	ann.Call("send_direct", abi.SendDirectInput{DestinationAgentID: odd, Draft: expiring})
	ann.Send(odd, abi.Draft{Content: "waits"})
	db := testenv.OpenSQL(t, p.DB())
	testenv.Until(t, "only the pending message is left", func() bool { return db.Value(`SELECT content FROM messages`) == "waits" })
	assert.Equal(t, "2 x", ann.Ask("counter", "x"))

	scrape := func(grant ...string) (int, string) {
		token := strings.TrimSpace(p.OK(append([]string{"tokens", "create", "prometheus"}, grant...)...))
		return testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, host.URL()+"/metrics", token, "", "")
	}
	status, _ := scrape()
	assert.Equal(t, http.StatusForbidden, status)
	_, text := scrape("--workspace=awareness=read")
	assert.Subset(t, strings.Split(text, "\n"), []string{
		`macp_deliveries_total{event="send"} 6`, `macp_deliveries_total{event="expire"} 1`,
		`macp_deliveries_total{event="ack"} 4`, `macp_pending_deliveries 1`, `macp_queue_deliveries{agent="a \"b\"\\"} 1`,
		`macp_agents 3`, `macp_plugin_agents{plugin="counter",state="running"} 1`, `macp_dead_letters 0`, `macp_open_runs 0`,
	})
	assert.Regexp(t, `(?s)go_goroutines \d.*macp_plugin_memory_bytes\{plugin="counter"\} [1-9].*`+
		`macp_pruned_total\{kind="deliveries"\} [1-5]`, text)

	require.Zero(t, host.Stop(syscall.SIGTERM))
	p.OK("send", odd, "last")
	p.OK("db", "prune", "--older-than=1ms")
	assert.Equal(t, "waits last", db.Value(`SELECT content FROM messages ORDER BY rowid`))
}

func TestLogAsJSONKeepsTextAsText(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	const odd = "x\n\x1b[2J\u009b\u202e"
	host := p.Start(testcli.Binary, "serve", "--log-format=json", "--db", odd)
	host.Printed.Await(t, `"msg":"ready"`)
	require.Zero(t, host.Stop(syscall.SIGTERM))
	assert.NotRegexp(t, "[\x1b\u009b\u202e]", host.Printed.String())
	var paths []string
	for line := range strings.Lines(host.Printed.String()) {
		if !strings.HasPrefix(line, "Console: ") {
			paths = append(paths, filepath.Base(testcli.Decode[struct{ DB string }](t, line).DB))
		}
	}
	assert.Contains(t, paths, odd)
}

func TestServerRefusesForeignNames(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", "allowedHosts: [bus.example]")
	host := p.Serve()
	for _, path := range []string{"/console/", "/v1/agents", "/runs", "/metrics", "/mcp"} {
		for name, refused := range map[string]bool{"bus.example": false, "other.example": true} {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, host.URL()+path, nil)
			r.Host = name
			response, err := http.DefaultClient.Do(r)
			require.NoError(t, err)
			body, _ := io.ReadAll(response.Body)
			require.NoError(t, response.Body.Close())
			forbidden := response.StatusCode == http.StatusForbidden && strings.Contains(string(body), "allowedHosts")
			assert.Equal(t, refused, forbidden, name+path)
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	offered := func(words ...string) []string {
		lines := strings.Split(p.OK(slices.Concat([]string{"__complete"}, words, []string{""})...), "\n")
		return lines[:len(lines)-2]
	}
	assert.Empty(t, offered("ask"))
	assert.NoDirExists(t, filepath.Join(p.Dir, ".macp"))
	p.OK("call", "register", "--as", "ann")
	p.OK("call", "register", "--as", "$(touch x)")
	assert.Equal(t, []string{"ann"}, offered("ask"))
	assert.Equal(t, []string{"ann"}, offered("send"))
	assert.Contains(t, offered("plugins", "enable"), "redact")
	assert.Contains(t, offered("call"), "list_tasks")
	assert.Contains(t, offered("send", "--priority"), "interrupt")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, p.OK("completion", shell), "__complete")
	}
}
