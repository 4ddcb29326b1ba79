//go:build unix

package mcpserver_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func withAdder(t *testing.T) *testcli.Project {
	p := testcli.New(t)
	p.OK("plugins", "install", testguest.Wasm(t, "adder"), "--yes")
	return p
}

func (c *client) awaitTool(name string, offered bool) {
	c.Helper()
	require.Equal(c, "notifications/tools/list_changed", c.await(c.others).Method)
	_, listed := c.tools()[name]
	require.Equal(c, offered, listed)
}

func TestHostStartsAndStopsUnderAnAssistant(t *testing.T) {
	t.Parallel()
	p := withAdder(t)
	ann := as(p, "ann")
	ann.ok("macp_ext_claim_files", object{"files": []string{"a.go"}})
	early := ann.call("macp_send_direct", object{"destinationAgentId": "adder", "content": "early"})
	assert.Contains(t, early.notes(), "No host is serving")

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		host := p.Serve()
		ann.awaitTool("adder__sum", true)
		assertStrict(t, ann.tools())
		assert.JSONEq(t, `{"result":{"sum":5.5,"caller":"ann"}}`, ann.ok("adder__sum", object{"numbers": `[2, "3.5"]`}).text)
		assert.Contains(t, ann.refused(abi.ErrInvalid, "adder__sum", object{}), "numbers")
		reply := ann.poll(object{"replyTo": ann.send("adder", "hello", nil).MessageID, "waitMs": 60000})
		require.Len(t, reply, 1)
		assert.Equal(t, "heard ann say hello", reply[0].Content)

		// A poll that waits at the host goes on waiting on the file.
		own := ann.send("ann", "anyone?", nil).MessageID
		waiting := ann.post("tools/call", toolCall("macp_poll", object{"replyTo": own, "waitMs": 60000}))
		ann.ok("macp_ext_list_agents", nil)
		host.Stop(signal)
		ann.awaitTool("adder__sum", false)
		ann.send("ann", "me", object{"replyTo": own})
		assert.Contains(t, read(t, ann.await(waiting).Result).text, `"content":"me"`)
		assert.Contains(t, ann.call("adder__sum", object{"numbers": []int{}}).notes(), "No host is serving")
	}

	r := ann.ok("macp_send_direct", object{"destinationAgentId": "adder", "content": "late"})
	assert.Contains(t, r.notes(), `No host is serving the plugin "adder", so the message waits`)
	p.Serve()
	reply := ann.poll(object{"replyTo": testcli.Decode[abi.SendResult](t, r.text).MessageID, "waitMs": 60000})
	assert.Equal(t, "heard ann say late", reply[0].Content)
	assert.Contains(t, ann.ok("macp_ext_list_locks", nil).text, "a.go", "one session lasted throughout")
	assert.Contains(t, p.Fails(1, "mcp", "--agent-id", "adder"), "plugin")
}

func TestHooksSeeAnAssistantsMail(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("macp.yaml", "plugins: {entries: {redact: {config: {patterns: ['acme_[0-9]+']}}}}")
	p.OK("plugins", "approve", "redact", "--yes")
	ann := as(p, "ann")
	p.Serve()
	ann.send("ann", "the key is acme_12345", nil)
	assert.Equal(t, "the key is [redacted]", ann.poll(nil)[0].Content)
}

func TestHostThatLacksThePluginSaysSo(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Serve(testguest.Wasm(t, "adder"), "--yes").Stop(syscall.SIGTERM)
	p.Serve()
	r := as(p, "ann").ok("macp_send_direct", object{"destinationAgentId": "adder", "content": "x"})
	assert.Contains(t, r.notes(), `The host is not running the plugin "adder"`)
}

func TestSuspendedHostIsPassedOver(t *testing.T) {
	t.Parallel()
	p := withAdder(t)
	host := p.Serve()
	ann := as(p, "ann")
	ann.ok("macp_poll", nil)
	suspend(p, host.Cmd.Process)
	question := ann.send("adder", "hello", nil).MessageID
	require.NoError(t, host.Cmd.Process.Signal(syscall.SIGCONT))
	testenv.Until(t, "the host is used again", func() bool { return !ann.call("adder__sum", object{"numbers": []int{}}).IsError })
	assert.Len(t, ann.poll(object{"replyTo": question, "waitMs": 60000}), 1)
	assert.Equal(t, "1", testenv.OpenSQL(t, p.DB()).Value(`SELECT count(*) FROM messages WHERE content = 'hello'`))
}
