package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

var builtExtender sync.Once

// extender answers with its count, the content and config.tag. Its hook adds the tag to messages from and to "watched".
func extender(t *testing.T) string {
	path := filepath.Join(testcli.Scratch, "extender.wasm")
	builtExtender.Do(func() {
		testcli.New(t).OK("plugins", "build", testenv.Path(t, "host/internal/plugin/testguest/testdata/extender"), "-o", path)
	})
	return path
}

func TestReloadedTwentyTimesDuringAThousandMessages(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	// The folder is not named after the id, so a broken build leaves nothing to tell the id by.
	install := func(version int) {
		writeFolder(p, "src", extender(t), fmt.Sprintf(`{
			"id": "worker",
			"configSchema": {"properties": {"tag": {"default": "v%d"}}},
			"limits": {"batch": 8},
			"permissions": {"intercept": {"agents": ["watched"]}},
			"hooks": [{"name": "message_sending"}]
		}`, version))
	}
	install(0)
	s := p.Serve("src", "--yes")
	p.OK("call", "register", `{"maxPendingMessages":2000}`, "--as", "watched")
	db := testenv.OpenSQL(t, p.DB())
	replies := func() []string {
		return db.Rows(`SELECT content FROM messages WHERE destination_agent_id = 'watched' ORDER BY sequence_number`)
	}
	const broken = 11
	for round := 1; round <= 20; round++ {
		// The first of 50 holds its call until the reload is under way, so the rest are pending at the swap.
		for n := range 50 {
			content := fmt.Sprint([]string{"gate", "m"}[min(n, 1)], 50*(round-1)+n, "-")
			status, answer := s.Op("watched", "send_direct", direct("worker", content))
			require.Equal(t, http.StatusOK, status, answer)
		}
		testenv.Until(t, "it is at the gate", func() bool { return s.Printed.Count("at the gate") == round })
		if round == broken {
			p.Write("src/macp.plugin.json", "{,")
			assert.Contains(t, p.Fails(1, "plugins", "reload"), "runs as it was")
			p.OK("send", "worker", "go", "--priority", "interrupt")
		} else {
			install(round)
			reloading := p.Start(testcli.Binary, "plugins", "reload", "worker")
			testenv.Until(t, "the reload waits for the call", func() bool { return strings.Contains(p.OK("status"), "stopping") })
			p.OK("send", "worker", "go", "--priority", "interrupt")
			reloading.Printed.Await(t, "Reloaded worker.")
		}
		testenv.Until(t, "all are answered", func() bool { return len(replies()) >= 50*round })
	}
	assert.Equal(t, "1001 last v20\n", p.OK("ask", "worker", "last"))
	assert.LessOrEqual(t, s.Printed.Count("compiling a plugin"), 1, "only the manifest has changed")

	// Each reply has the count, its message's number, a tag from the hook, one from the handler, and the hook's again.
	require.Len(t, replies(), 1000)
	for n, reply := range replies() {
		require.Regexp(t, fmt.Sprintf(`^%d (gate|m)%d-v\d+ v\d+v\d+$`, n+1, n), reply)
		if round := n/50 + 1; n%50 == 49 && round != broken {
			assert.Contains(t, reply, fmt.Sprintf(" v%dv", round), "the new version took what was pending")
		}
	}
}

func TestOneGoodPluginRunsAndDoctorExplainsTheBrokenOnes(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	writeFolder(p, "my plugins/good", counter(t), "\uFEFF{\r\n\t\"id\": \"good\", \"description\": \"счётчик\"\r\n}")
	writeFolder(p, "my plugins/nosy", counter(t), `{"id": "nosy", "permissions": {"direct": ["*"]}}`)
	writeFolder(p, "my plugins/crashes", extender(t), `{"id": "crashes"}`)
	writeFolder(p, "my plugins/picky", counter(t), `{"id": "picky", "configSchema": {"properties": {"size": {"type": "integer"}}}}`)
	writeFolder(p, "my plugins/typo", counter(t), `{"id": "typo"}`)
	writeFolder(p, "my plugins/locked", counter(t), `{"id": "locked"}`)
	testenv.WriteFiles(t, p.Dir, map[string]string{
		"my plugins/garbage.wasm": "#!/bin/sh", "my plugins/unbuilt/macp.plugin.json": `{"id": "unbuilt"}`, "my plugins/notes/readme": "",
		"macp.yaml": strings.ReplaceAll(`plugins:
  load: {paths: [my plugins]}
  entries:
    crashes: {config: {crash: true}}
    picky: {config: {size: groß}}
    typo: {limit: {}}
    locked: {permissions: {http: ["https://api.example"]}, secrets: [{env: UNSET_KEY, origin: "https://api.example"}]}
    ghost: {plugin: godo}
`, "\n", "\r\n"),
	})
	s := p.Serve()
	assert.Equal(t, "1 hi\n", p.OK("ask", "good", "hi"))
	explained := func() {
		doctor := p.Fails(1, "plugins", "doctor")
		for id, words := range map[string][2]string{
			"nosy":    {`not approved to write first to the agents "*"`, "macp-host plugins approve nosy"},
			"crashes": {"on_start: told to crash", "fix the plugin or its entry"},
			"picky":   {"config.size: got string, want integer", "fix plugins.entries.picky in macp.yaml"},
			"typo":    {`plugins.entries.typo.limit is not a known key; the nearest is "limits"`, "macp.yaml"},
			"locked":  {"secret UNSET_KEY is not set", "set the variable"},
			"garbage": {"not a WebAssembly module", "fix or remove"},
			"unbuilt": {"plugin.wasm is not built yet", "macp-host plugins build '"},
			"ghost":   {`no plugin "godo" was found; the nearest is "good"`, "install it"},
		} {
			why, toDo := regexp.QuoteMeta(words[0]), regexp.QuoteMeta(words[1])
			assert.Regexp(t, fmt.Sprintf(`(?m)^%s: (failed|missing)\n  why: .*%s.*\n  to do: .*%s`, id, why, toDo), doctor)
		}
		assert.Contains(t, doctor, "with nothing to report: 1.")
	}
	explained()
	assert.Contains(t, p.OK("plugins", "logs", "crashes"), "told to crash")
	s.Stop(syscall.SIGTERM)
	explained()

	p.Serve()
	p.OK("plugins", "approve", "nosy", "--yes")
	p.Write("macp.yaml", "plugins:\n  load: {paths: [my plugins/good, my plugins/nosy, my plugins/picky, my plugins/crashes]}\n")
	p.OK("plugins", "reload")
	assert.Equal(t, "crashes:running good:running nosy:running picky:running", statesOf(p))
	p.OK("plugins", "doctor")
}

func TestWhichPluginsAndEntriesRun(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	for _, place := range []string{"argument", "first", "second", "installed"} {
		writeFolder(p, place, extender(t), `{"id": "same", "configSchema": {"properties": {"tag": {"default": "`+place+`"}}}}`)
	}
	p.OK("plugins", "install", "installed", "--yes")
	p.Write("same.wasm", "junk, whose name is not an id")
	p.Write("macp.yaml", "plugins: {load: {paths: [same.wasm, first, second]}}")
	s := p.Serve("argument")
	assert.Equal(t, "1 x argument\n", p.OK("ask", "same", "x"))
	assert.Equal(t, 4, strings.Count(p.OK("plugins", "doctor"), "has the same id, and is not used"))
	s.Stop(syscall.SIGTERM)
	p.Serve()
	p.OK("plugins", "approve", "same", "--inherit")
	assert.Equal(t, "2 x first\n", p.OK("ask", "same", "x"))

	configure := func(plugins string) string {
		p.Write("macp.yaml", "plugins: {"+plugins+"}")
		p.OK("plugins", "reload")
		return statesOf(p)
	}
	const entries = "entries: {a: {plugin: same}, b: {plugin: same, replicas: 2, config: {tag: B}}, c: {plugin: same, enabled: false}}"
	assert.Equal(t, "a:running b:running c:disabled", configure(entries))
	assert.Equal(t, "1 x installed\n1 x B\n", p.OK("ask", "a", "x")+p.OK("ask", "b-2", "x"))
	assert.Contains(t, p.Fails(1, "send", "same", "x"), "no agent")
	assert.Contains(t, p.Fails(1, "plugins", "enable", "c"), "its entry has enabled: false")
	assert.Equal(t, "a:disabled b:running c:disabled", configure("allow: [b, c], "+entries))
	assert.Equal(t, "a:running b:disabled c:disabled", configure("allow: [same, b], deny: [b], "+entries))
	assert.Contains(t, p.Fails(1, "plugins", "enable", "b"), "it is in plugins.deny")
	assert.Equal(t, "a:disabled b:disabled c:disabled", configure("deny: [same], "+entries))

	configure(entries)
	p.Write("macp.yaml", "plugins: [")
	assert.Contains(t, p.Fails(1, "plugins", "reload"), "macp.yaml")
	p.Write("macp.yaml", "plugins: {"+entries+"}")
	assert.Equal(t, "2 x installed\n", p.OK("ask", "a", "x"))
	assert.Contains(t, p.Fails(1, "plugins", "disable", "bb"), `the nearest is "b"`)
}

func TestHookThatHangsRefusesAndIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve(extender(t), "--yes")
	assert.Contains(t, p.Fails(1, "send", "extender", "hang", "--as", "watched"),
		"the hook message_sending of plugin extender failed: it did not answer in 5s")
	assert.Contains(t, s.Printed.String(), `msg="a hook failed" plugin=extender hook=message_sending`)
	following := p.Start(testcli.Binary, "plugins", "logs", "extender", "-f", "-n", "1")
	following.Printed.Await(t, "a hook failed")
	p.OK("send", "extender", "clear\x1b[2J", "--as", "watched")
	following.Printed.Await(t, `saw watched send_direct clear\x1b[2J+`)
	assert.NotContains(t, following.Printed.String(), "plugin started")
	assert.Zero(t, following.Stop(syscall.SIGINT))
}

func TestWatchRebuildsAndReloads(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("plugins", "new", "shout")
	s := p.Serve("shout", "--watch", "--yes")
	assert.Equal(t, "HI\n", p.OK("ask", "shout", "Hi"))
	source := p.Read("shout/main.go")
	p.Write("shout/main.go", source+"not Go")
	s.Printed.Await(t, "did not build")
	assert.Equal(t, "HI\n", p.OK("ask", "shout", "Hi"))
	p.Write("shout/main.go", strings.Replace(source, "ToUpper", "ToLower", 1))
	testenv.Until(t, "the new build answers", func() bool { return p.OK("ask", "shout", "Hi") == "hi\n" })

	p.Write("shout/macp.plugin.json", `{"id": "shout", "agent": {"channels": ["ops"]}}`)
	s.Printed.Await(t, `read and write the channels "ops"`)
	testenv.Until(t, "it has joined", func() bool { return strings.Contains(p.OK("agents", "list"), "ops") })
	p.Write("macp.yaml", "plugins: {entries: {shout: {replicas: 2}}}")
	testenv.Until(t, "it has replicas", func() bool { return p.Exec("ask", "shout-2", "Hi").Stdout == "hi\n" })
	assert.Zero(t, s.Stop(syscall.SIGTERM))
}

func TestBundledPluginRunsOnceItIsAskedFor(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Serve()
	assert.Regexp(t, `redact +\S+ +bundled +available`, p.OK("plugins", "list"))
	assert.Contains(t, p.Fails(1, "plugins", "enable", "redact"), "see, change and block the direct messages")
	p.OK("plugins", "enable", "redact", "--yes")
	key := "AKIA" + strings.Repeat("X", 16)
	p.OK("send", "operator", "use "+key)
	assert.NotContains(t, p.OK("call", "poll"), key)
	p.OK("plugins", "disable", "redact")
	p.OK("send", "operator", "use "+key)
	assert.Contains(t, p.OK("call", "poll"), key)
	assert.Contains(t, p.Fails(1, "plugins", "enable", "forward", "--yes"), "url")
}
