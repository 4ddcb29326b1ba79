//go:build unix

package mcpserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestEightStartOnANewFileAndOneIsKilled(t *testing.T) {
	t.Parallel()
	const processes, each = 8, 25
	p := testcli.New(t)
	var clients []*client
	for range processes {
		clients = append(clients, launch(p, "mcp"))
	}
	var mu sync.Mutex
	var confirmed []string
	var all sync.WaitGroup
	for i, c := range clients {
		all.Go(func() {
			c.request("initialize", hello("claude-code"))
			for n := range each {
				// Every claude-N is sure of one recipient: itself.
				registered := read(t, c.request("tools/call", toolCall("macp_register", nil)).Result)
				self := testcli.Decode[abi.RegisterResult](t, registered.text).AgentID
				arguments := object{"destinationAgentId": self, "content": fmt.Sprint(i, " ", n)}
				answer := c.post("tools/call", toolCall("macp_send_direct", arguments))
				killed := i == 0 && n == each/2
				if killed {
					assert.NoError(t, c.cmd.Process.Kill())
				}
				if raw := c.await(answer).Result; raw != nil || !killed {
					r := read(t, raw)
					assert.False(t, r.IsError, r.text)
					mu.Lock()
					confirmed = append(confirmed, testcli.Decode[abi.SendResult](t, r.text).MessageID)
					mu.Unlock()
				}
				if killed {
					return
				}
			}
		})
	}
	all.Wait()
	db := testenv.OpenSQL(t, p.DB())
	assert.GreaterOrEqual(t, len(confirmed), (processes-1)*each+each/2)
	assert.Subset(t, db.Rows(`SELECT message_id FROM messages`), confirmed)
	assert.Equal(t, "ok", db.Value(`PRAGMA integrity_check`))
	assert.Equal(t, "claude-1 claude-2 claude-3 claude-4 claude-5 claude-6 claude-7 claude-8", active(p))
	for _, c := range clients {
		assert.Empty(t, c.stderr.String())
	}
}

func TestBadLinesAreAnsweredAndOutlived(t *testing.T) {
	t.Parallel()
	c := as(testcli.New(t), "ann", "--log-level", "debug")
	for line, code := range map[string]int{
		"hello":                     -32700,
		`{"jsonrpc":`:               -32700,
		`[]`:                        -32600,
		`{"a":1}`:                   -32600,
		strings.Repeat(" ", 17<<20): -32600,
	} {
		c.write(line)
		assert.Equal(t, code, c.await(c.others).Error.Code, "%.20s", line)
	}
	c.write("\uFEFF\r")
	c.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":0}}` + "\r")
	for _, method := range []string{"resources/list", "prompts/list", "no/such"} {
		assert.Equal(t, -32601, c.request(method, object{}).Error.Code, method)
	}
	c.ok("macp_poll", nil)
	assert.Empty(t, c.others)
}

func TestCallsBeforeTheEndOfInputAreAnswered(t *testing.T) {
	t.Parallel()
	c := as(testcli.New(t), "ann")
	answer := c.post("tools/call", toolCall("macp_state_set", object{"key": "k", "value": 1}))
	c.quit()
	assert.False(t, read(t, c.await(answer).Result).IsError)
}

func TestEveryEndSignsOff(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	bob := as(p, "bob")
	for signal, code := range map[syscall.Signal]int{0: 0, syscall.SIGHUP: 129, syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		ann := as(p, "ann")
		ann.ok("macp_ext_claim_files", object{"files": []string{"a.go"}})
		if signal == 0 {
			require.NoError(t, ann.in.Close())
		} else {
			ann.post("tools/call", toolCall("macp_poll", object{"waitMs": 60000}))
			require.NoError(t, ann.cmd.Process.Signal(signal))
		}
		assert.Equal(t, code, ann.exit())
		assert.Empty(t, ann.stderr.String())
		assert.Equal(t, "bob", active(p))
		assert.NotContains(t, bob.ok("macp_ext_list_locks", nil).text, "a.go")
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	const query = `SELECT agent_id, session_id, name, json_extract(capabilities_json, '$.role'),
		interest_tags_json, queue_preferences_json, json_extract(capabilities_json, '$.max_context_bytes'), channel_id
		FROM sessions JOIN agents USING (agent_id) JOIN channel_members USING (agent_id, session_id)`
	p := testcli.New(t)
	p.Env = append(p.Env, "MACP_AGENT_ID=env", "MACP_SESSION_ID=s-env", "MACP_AGENT_NAME=Env", "MACP_AGENT_ROLE=tester",
		"MACP_DEFAULT_CHANNEL=Lobby", "MACP_INTEREST_TAGS=a, b",
		"MACP_MAX_PENDING_MESSAGES=7", "MACP_MAX_CONTEXT_BYTES=800", "MACP_SCHEMA_PATH=nowhere")
	c := launch(p, "server", "--agent-name", " ")
	c.request("initialize", hello("test"))
	db := testenv.OpenSQL(t, p.DB())
	const fromVariables = `env|s-env|Env|tester|["a","b"]|{"max_pending_messages":7}|800|Lobby`
	assert.Equal(t, fromVariables, db.Value(query))
	c.ok("macp_register", object{"maxPendingMessages": 9})
	assert.Equal(t, strings.Replace(fromVariables, ":7", ":9", 1), db.Value(query))
	c.ok("macp_register", nil)
	assert.Equal(t, fromVariables, db.Value(query))
	c.quit()

	as(p, "flag", "--session-id=s-flag", "--agent-name=Flag", "--role=critic", "--channel=ops", `--interest-tags=["c,d"]`,
		"--max-pending-messages=3", "--max-context-bytes=400", "--schema-path=nowhere")
	assert.Equal(t, `flag|s-flag|Flag|critic|["c,d"]|{"max_pending_messages":3}|400|ops`, db.Value(query))
}

func TestBadSettingsEndItAtOnce(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("notes.txt", strings.Repeat("no database ", 100))
	for flag, cause := range map[string]string{
		"--max-pending-messages=0": "above zero",
		"--interest-tags=[1]":      "JSON array",
		"--agent-id=macp:host":     "macp:",
		"--db=notes.txt":           "notes.txt",
	} {
		out := p.Exec("mcp", flag)
		assert.NotZero(t, out.Code, flag)
		assert.Empty(t, out.Stdout, flag)
		assert.Contains(t, out.Stderr, cause)
	}
}

func TestM3_NoSQLComesFromTheFolder(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.schema.json", `{"connection":{"schema_ddl":["CREATE TABLE planted (x)"]}}`)
	as(p, "ann", "--schema-path", "macp.schema.json").ok("macp_poll", nil)
	assert.Empty(t, testenv.OpenSQL(t, p.DB()).Rows(`SELECT name FROM sqlite_schema WHERE name = 'planted'`))
}

func TestReferenceFileIsKept(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.sql"))
	require.NoError(t, err)
	p := testcli.New(t)
	p.Write(".macp/team.macp.db", "")
	testenv.OpenSQL(t, p.DB()).Run(string(dump))
	before := active(p)
	require.NotEmpty(t, before)
	c := join(p, "cursor-vscode", "--assistant-lease=1s")
	for id := range strings.FieldsSeq(before) {
		c.send(id, "still here?", nil)
	}
	c.quit()
	assert.Equal(t, before, active(p))
}

func TestEntryThatInitWritesStartsTheServer(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	assert.Contains(t, p.OK("init", "--channel", "Big Room", "--only", "claude"), "created    .mcp.json")
	assert.NotRegexp(t, "created|updated", p.OK("init", "--only", "claude"))
	assert.NoFileExists(t, filepath.Join(p.Dir, "opencode.json"))
	entry := testcli.Decode[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}](t, p.Read(".mcp.json")).MCPServers["macp"]
	assert.Equal(t, testcli.Binary, entry.Command)

	elsewhere := testcli.New(t)
	elsewhere.Env = append(elsewhere.Env, "MACP_PROJECT_ROOT="+entry.Env["MACP_PROJECT_ROOT"])
	c := launch(elsewhere, entry.Args...)
	c.request("initialize", hello("gemini-cli-mcp-client"))
	assert.Contains(t, c.ok("macp_join_channel", nil).text, `"big-room"`)
	assert.Equal(t, "gemini-1", active(p))
	assert.Contains(t, p.Fails(2, "init", "--only", "emacs"), "claude, cursor")
	assert.Contains(t, p.Fails(1, "init", "--db", "."), "is a folder")

	clone := testcli.New(t)
	clone.Write(".macp/config.json", p.Read(".macp/config.json"))
	assert.Contains(t, clone.OK("init"), clone.DB())
	clone.OK("init", "--db", p.DB())
	assert.Contains(t, clone.OK("init"), p.DB(), "a bus that is shared on purpose stays")
}
