package app_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testwasm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, options app.Options) (*app.Host, *testenv.Log) {
	log := testenv.NewLog(t)
	options.DB, options.Log = filepath.Join(t.TempDir(), "bus.db"), log.Logger()
	c, err := app.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c, log
}

func candidate(path string, entry config.Entry) lifecycle.Candidate {
	plugin, err := catalog.Read(path)
	return lifecycle.Candidate{ID: plugin.Manifest.ID, Plugin: plugin, Err: err, Entry: entry, Approved: true}
}

func send(t *testing.T, c *app.Host, to string) error {
	_, err := ops.Typed[abi.SendResult](t.Context(), c.Ops, c.Ops.Operator("ann"), "send_direct",
		abi.SendDirectInput{DestinationAgentID: to, Draft: abi.Draft{Content: "hi"}})
	return err
}

func importing(imports ...string) []byte { return testwasm.Module{Imports: imports}.Bytes() }

var spinning = testwasm.Module{Start: "spin", Funcs: []testwasm.Func{{Name: "spin", Code: "loop br 0 end"}}}.Bytes()

func TestBrokenPluginsAreDisabledWithTheReasonAndOthersRun(t *testing.T) {
	counter := testguest.Wasm(t, "counter")
	good, err := os.ReadFile(counter)
	require.NoError(t, err)
	tiny := string(importing())
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"truncated.wasm":            string(good[:len(good)/2]),
		"foreign.wasm":              "#!/bin/sh\n",
		"invalid.wasm":              string(testwasm.Module{Funcs: []testwasm.Func{{Name: "f", Code: "drop"}}}.Bytes()),
		"unknown.wasm":              string(importing("extism:host/user macp_launch")),
		"sibling.wasm":              string(importing("main_1 on_messages")),
		"meter.wasm":                string(importing("macp:sandbox tick i32 -> i32")),
		"wasi.wasm":                 string(importing("wasi_snapshot_preview1 fork")),
		"signature.wasm":            string(importing("extism:host/user macp_poll")),
		"spins.wasm":                string(spinning),
		"Bad Name.wasm":             tiny,
		"bare.wasm":                 tiny,
		"syntax/macp.plugin.json":   "{\n\"id\": \"syntax\",,}",
		"typo/macp.plugin.json":     `{"id": "typo", "permissions": {"chanels": []}}`,
		"future/macp.plugin.json":   `{"id": "future", "abi": 2, "new": true}`,
		"escape/macp.plugin.json":   `{"id": "escape", "entry": "../bare.wasm"}`,
		"link/macp.plugin.json":     `{"id": "link"}`,
		"unbuilt/macp.plugin.json":  `{"id": "unbuilt"}`,
		"empty/readme":              "",
		"a folder/macp.plugin.json": "\uFEFF{\r\n\t\"id\": \"folder\", \"entry\": \"out/x.wasm\"\r\n}",
		"a folder/out/x.wasm":       tiny,
	})
	require.NoError(t, os.Symlink("../bare.wasm", filepath.Join(dir, "link", "plugin.wasm")))
	want := map[string]string{
		"truncated": "cut short", "foreign": "not a WebAssembly module", "invalid": "does not compile",
		"unknown": `imports "extism:host/user.macp_launch"`, "sibling": `imports "main_1.on_messages"`, "wasi": `"fork"`,
		"meter":     `imports "macp:sandbox.tick"`,
		"signature": "signature mismatch", "spins": "time limit", "Bad Name": "file's name is its id", "syntax": "at line 2",
		"typo":   `permissions.chanels is not a known key; the nearest is "channels"`,
		"future": "ABI 2", "escape": "inside the plugin's folder",
		"link": "escapes", "unbuilt": "plugins build", "empty": "has no macp.plugin.json", "missing": "no such file",
		"trap": "on_start: panic: told to", "small": "limits.memoryMB", "nosy": `channel "ops", which permissions.channels does not grant`,
		"unapproved": `not approved to read and write the channels "ops", and lift limits.writesPerSecond`,
		"counter":    "", "bare": "", "folder": "",
	}
	candidates := []lifecycle.Candidate{candidate(filepath.Join(dir, "missing.wasm"), config.Entry{})}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		candidates = append(candidates, candidate(filepath.Join(dir, entry.Name()), config.Entry{Limits: abi.Limits{TimeoutMs: 500}}))
	}
	for id, c := range map[string]lifecycle.Candidate{
		"trap":       candidate(testguest.Wasm(t, "puppet"), config.Entry{Config: []byte(`{"Do":"trap"}`)}),
		"small":      candidate(counter, config.Entry{Limits: abi.Limits{MemoryMB: 2}}),
		"nosy":       candidate(counter, config.Entry{Permissions: &abi.Permissions{}}),
		"unapproved": candidate(counter, config.Entry{}),
		"counter":    candidate(counter, config.Entry{}),
	} {
		c.ID, c.Approved = id, id != "unapproved"
		candidates = append(candidates, c)
	}

	c, log := open(t, app.Options{})
	c.Start()
	require.Error(t, c.Plugins.Load(t.Context(), candidates...))
	plugins := c.Plugins.Agents()
	assert.Len(t, plugins, len(want))
	for _, p := range plugins {
		if want[p.AgentID] == "" {
			assert.Equal(t, lifecycle.Running, p.State, "%s: %s", p.AgentID, p.Reason)
			continue
		}
		assert.Equal(t, lifecycle.Failed, p.State, p.AgentID)
		assert.Contains(t, p.Reason+"; "+p.Fix, want[p.AgentID])
		assert.ErrorIs(t, send(t, c, p.AgentID), abi.ErrDestinationUnknown)
	}
	assert.Equal(t, len(want)-3, log.Count("plugin disabled"))

	require.ErrorContains(t, c.Plugins.Load(t.Context(), candidate(counter, config.Entry{})), "already loaded")
	require.NoError(t, send(t, c, "counter"))
	polled, err := ops.Typed[abi.PollResult](t.Context(), c.Ops, c.Ops.Operator("ann"), "poll", abi.PollInput{WaitMs: 60_000})
	require.NoError(t, err)
	assert.Equal(t, "1 hi", polled.Deliveries[0].Content)
}

func TestShutdownDuringALoadKeepsTheSession(t *testing.T) {
	c, _ := open(t, app.Options{})
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"spins.wasm": string(spinning)})
	loaded := make(chan error)
	go func() {
		loaded <- c.Plugins.Load(t.Context(), candidate(filepath.Join(dir, "spins.wasm"), config.Entry{}))
	}()
	testenv.Until(t, "a message queues for the starting plugin", func() bool { return send(t, c, "spins") == nil })
	c.Drain()
	require.ErrorIs(t, <-loaded, context.Canceled)
	assert.NoError(t, send(t, c, "spins"))
}

func TestCompiledCodeIsCachedAndDamageIsHarmless(t *testing.T) {
	cache := t.TempDir()
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"p.wasm": string(importing())})
	compiles := func(cache string) bool {
		c, log := open(t, app.Options{CacheDir: cache})
		require.NoError(t, c.Plugins.Load(t.Context(), candidate(filepath.Join(dir, "p.wasm"), config.Entry{})))
		return log.Count("compiling") > 0
	}
	assert.Equal(t, []bool{true, false}, []bool{compiles(cache), compiles(cache)})

	damaged := 0
	require.NoError(t, filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			damaged++
			err = os.Truncate(path, 40)
		}
		return err
	}))
	require.Positive(t, damaged)
	assert.True(t, compiles(cache), "the damaged code was thrown out")
	assert.True(t, compiles(filepath.Join(dir, "p.wasm")), "a cache that cannot be written is no error")
}

func TestSettle(t *testing.T) {
	asks := abi.Manifest{
		Agent:       abi.AgentSettings{Role: "triage", Channels: []string{"ops"}},
		Permissions: abi.Permissions{Direct: []string{"*"}, MaxPriority: new(abi.Interrupt), Evict: true},
		Limits:      abi.Limits{MemoryMB: 512, Batch: 1, TimeoutMs: 400_000, WritesPerSecond: new(2000)},
	}
	resolved, err := catalog.Resolve(asks, config.Entry{}, "")
	require.NoError(t, err)
	assert.Equal(t, []string{
		`read and write the channels "ops"`, `write first to the agents "*"`, "send interrupts, which pass every budget",
		"evict others' mail from a full queue", "raise limits.memoryMB from 128 to 512", "raise limits.timeoutMs from 300000 to 400000",
		"raise limits.writesPerSecond from 1000 to 2000",
	}, resolved.Requests)

	resolved, err = catalog.Resolve(asks, config.Entry{
		Agent: abi.AgentSettings{Channels: []string{}}, Permissions: &abi.Permissions{Direct: []string{"ann"}},
		Limits: abi.Limits{MemoryMB: 1024, TimeoutMs: 5, WritesPerSecond: new(0)},
	}, "")
	require.NoError(t, err)
	assert.Equal(t, catalog.Resolved{
		Agent: abi.AgentSettings{Role: "triage", Channels: []string{}}, Grant: abi.Permissions{Direct: []string{"ann"}},
		Limits: abi.Limits{
			MemoryMB: 1024, TimeoutMs: 5, Batch: 1, Concurrency: 64, MaxAttempts: 5, WritesPerSecond: new(0),
			CPUMs: 10_000, StateMB: 64, SendMBPerHour: new(256), HTTPPerMinute: 600, HTTPPerDay: 10_000,
			JournalSteps: 100_000, JournalMB: 256,
		},
	}, resolved)
}

func TestRepeatableThatCanMatchNothingIsRefused(t *testing.T) {
	c, _ := open(t, app.Options{})
	for _, pattern := range []string{"https://search.example/*", "post https://search.example/*", "POST search.example/*"} {
		plugin := candidate(testguest.Wasm(t, "counter"), config.Entry{Repeatable: []string{pattern}})
		require.ErrorContains(t, c.Plugins.Load(t.Context(), plugin), `write it like "POST https://`)
	}
}

func TestPluginCannotTakeAnotherAgentsID(t *testing.T) {
	c, _ := open(t, app.Options{})
	require.NoError(t, send(t, c, "ann"))
	as := func(id string) lifecycle.Candidate {
		plugin := candidate(testguest.Wasm(t, "counter"), config.Entry{})
		plugin.ID = id
		return plugin
	}
	require.ErrorContains(t, c.Plugins.Load(t.Context(), as("operator")), "belongs to the command line")
	require.ErrorContains(t, c.Plugins.Load(t.Context(), as("ann")), "macp-host agents end ann")
	agents, err := c.Reports.Agents(t.Context())
	require.NoError(t, err)
	require.Len(t, agents, 1)
	assert.True(t, agents[0].Active && !agents[0].Plugin && agents[0].Pending == 1, agents)

	require.NoError(t, c.Plugins.EndAgent(t.Context(), "ann"))
	require.ErrorContains(t, c.Plugins.Load(t.Context(), as("ann")),
		`an earlier agent "ann" has left data under that id (pending messages: 1)`)
	chosen := as("ann")
	chosen.NamedByOperator = true
	require.NoError(t, c.Plugins.Load(t.Context(), chosen))

	require.NoError(t, c.Plugins.EndAgent(t.Context(), "ann"))
	require.NoError(t, c.Plugins.Load(t.Context(), as("ann")), "a plugin gets back what was its own")
}

func TestCallerOfNoKindIsRefused(t *testing.T) {
	h, _ := open(t, app.Options{})
	_, err := ops.Typed[abi.RegisterResult](t.Context(), h.Ops, bus.Caller{AgentID: "ann"}, "register", abi.RegisterInput{})
	assert.ErrorIs(t, err, bus.ErrNoCaller)
}
