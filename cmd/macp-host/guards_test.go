package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

const redactEntry = "plugins: {entries: {redact: {config: {mode: %s}}}}"

var fakeKey = "ghp_" + strings.Repeat("Fake", 9)

// refusedFor wants a command to be refused for want of a plugin's hook.
func refusedFor(p *testcli.Project, plugin string, args ...string) {
	p.Helper()
	assert.Regexp(p, "the hooks of plugin "+plugin+" must see this first.*plugins disable "+plugin, p.Fails(1, args...))
}

func TestEntryTurnsABundledGuardOnAndItFailsClosed(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "register", "--as", "ann")
	p.Write("macp.yaml", fmt.Sprintf(redactEntry, "block"))
	refusedFor(p, "redact", "send", "ann", fakeKey)

	s := p.Serve()
	assert.Contains(t, p.Fails(1, "send", "ann", fakeKey), "GitHub token")
	s.Stop(syscall.SIGKILL)
	refusedFor(p, "redact", "send", "ann", fakeKey)
	elsewhere := testcli.New(t)
	refusedFor(elsewhere, "redact", "send", "ann", fakeKey, "--db", p.DB())

	p.Write("macp.yaml", fmt.Sprintf(redactEntry, "misspelt"))
	s = p.Serve()
	assert.Equal(t, "redact:failed", statesOf(p))
	refusedFor(p, "redact", "send", "ann", fakeKey)
	assert.Empty(t, testenv.OpenSQL(t, p.DB()).Rows(`SELECT content FROM messages`))

	p.OK("plugins", "disable", "redact")
	p.OK("send", "ann", "passes")
	s.Stop(syscall.SIGTERM)
	elsewhere.OK("send", "ann", "passes", "--db", p.DB())
}

func TestAssistantCannotWritePastAGuardWithNoHost(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "register", "--as", "ann")
	p.Write("macp.yaml", fmt.Sprintf(redactEntry, "blank"))
	cmd := p.Command(testcli.Binary, "mcp", "--agent-id", "bob")
	cmd.Stdin = nil
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	printed := testenv.NewLog(t)
	cmd.Stdout = printed
	require.NoError(t, cmd.Start())
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize",`+
		`"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`)
	printed.Await(t, `"id":1`)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"macp_send_direct","arguments":%s}}`+"\n",
		direct("ann", fakeKey))
	printed.Await(t, `"id":2`)
	require.NoError(t, stdin.Close())
	require.NoError(t, cmd.Wait())
	assert.Contains(t, printed.String(), "of plugin redact must see this first")
	assert.Empty(t, testenv.OpenSQL(t, p.DB()).Rows(`SELECT content FROM messages`))
}

func TestGuardHoldsWhatItCoversUntilItRunsOrIsGone(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("plugins/counter.wasm", readFile(t, counter(t)))
	p.Write("plugins/guard.wasm", readFile(t, extender(t)))
	p.Write("macp.yaml", "plugins: {load: {paths: [plugins]}}")
	p.OK("plugins", "approve", "counter", "--yes")
	p.OK("plugins", "approve", "extender", "--yes")
	p.OK("call", "register", "--as", "watched")
	p.Serve().Stop(syscall.SIGTERM)

	// Nothing tells any more which plugin the file was.
	p.Write("plugins/guard.wasm", "damaged")
	s := p.Serve()
	refusedFor(p, "extender", "send", "watched", "x")
	assert.Equal(t, "1 not covered\n", p.OK("ask", "counter", "not covered"))

	testenv.OpenSQL(t, p.DB()).Run(`
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", content,
			sequence_number, context_json, ack_json, timestamp, destination_agent_id)
		VALUES ('d', 'm', '{"agent_id":"watched"}', 'agent', 'counter', 'held', 99, '{}', '{}', strftime('%FT%H:%M:%fZ'), 'counter')`)
	testenv.Until(t, "the status names the guard", func() bool {
		return strings.Contains(p.OK("status"), "of plugin extender must see this first")
	})
	p.Write("plugins/guard.wasm", readFile(t, extender(t)))
	p.OK("plugins", "reload")
	assert.Equal(t, "2 held+", s.As("watched").Next("").Content)

	s.Stop(syscall.SIGTERM)
	require.NoError(t, os.Remove(filepath.Join(p.Dir, "plugins/guard.wasm")))
	s = p.Serve()
	p.OK("send", "watched", "x")
	s.Printed.Await(t, "no longer in the project")
}

func TestGuardFromTheCommandLineCoversToolsAndCanBeDisabled(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "register", "--as", "watched")
	s := p.Serve(extender(t))
	p.OK("send", "watched", "a plugin that was not approved holds nothing up")
	s.Stop(syscall.SIGTERM)

	p.Write("macp.yaml",
		"plugins: {entries: {guard: {plugin: extender, config: {crash: true}}, tools: {plugin: extender, permissions: {}}}}")
	s = p.Serve(extender(t), "--yes")
	refusedFor(p, "guard", "call", "call_tool", `{"name":"tools.add","arguments":{"n":1}}`)
	p.OK("call", "call_tool", `{"name":"tools.relay"}`)
	s.Stop(syscall.SIGTERM)

	p.Write("macp.yaml", "")
	refusedFor(p, "guard", "send", "watched", "x")
	p.OK("plugins", "disable", "guard")
	p.OK("send", "watched", "x")
}

func TestMistakeInAGuardsEntryLetsNothingPass(t *testing.T) {
	t.Parallel()
	const entry = "plugins: {entries: {extender: {%s}}}"
	for _, mistake := range []string{
		`enabled: yes`,
		`permissions: {intercpt: {agents: [watched]}}`,
		`permissions: {intercept: {agnts: [watched]}}`,
		`permissions: all`,
	} {
		p := testcli.New(t)
		p.OK("call", "register", "--as", "watched")
		p.Write("macp.yaml", fmt.Sprintf(entry, mistake))
		p.Serve(extender(t), "--yes")
		refusedFor(p, "extender", "send", "watched", "x")
	}

	p := testcli.New(t)
	p.OK("call", "register", "--as", "ann")
	p.OK("call", "register", "--as", "bob")
	const narrow = "permissions: {intercept: {agents: [ann]}}"
	p.Write("macp.yaml", fmt.Sprintf(entry, narrow))
	p.Serve(extender(t), "--yes")
	p.Write("macp.yaml", fmt.Sprintf(entry, "permissions: {intercept: {agents: [ann, bob]}}, config: {crash: true}"))
	assert.Contains(t, p.Fails(1, "plugins", "reload"), "runs as it was")
	p.OK("send", "ann", "x")
	refusedFor(p, "extender", "send", "bob", "x")
	p.Write("macp.yaml", fmt.Sprintf(entry, narrow))
	p.OK("plugins", "reload")
	p.OK("send", "bob", "x")
}

func TestGuardOutlivesItsOnlyHostInACluster(t *testing.T) {
	t.Parallel()
	url := testpg.New(t).URL()
	with, without := onPostgreSQL(testcli.New(t), url), onPostgreSQL(testcli.New(t), url)
	guarding := with.Serve(extender(t), "--yes")
	without.Serve()
	without.OK("call", "register", "--as", "watched")
	without.OK("send", "watched", "x")
	guarding.Stop(syscall.SIGKILL)
	testenv.Until(t, "the dead host is evicted", func() bool {
		return !strings.Contains(without.OK("status"), fmt.Sprintf("/%d/", guarding.Cmd.Process.Pid))
	})
	refusedFor(without, "extender", "send", "watched", "unchecked")

	without.OK("plugins", "disable", "extender")
	without.OK("send", "watched", "y")
	assert.Equal(t, "x+ y", testenv.OpenSQL(t, url+"&search_path=macp").Value(`SELECT content FROM messages ORDER BY rowid`))
}
