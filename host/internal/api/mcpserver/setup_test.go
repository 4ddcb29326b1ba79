package mcpserver_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

type object = map[string]any

type response struct {
	JSONRPC string
	ID      *int
	Method  string
	Result  json.RawMessage
	Error   *struct {
		Code    int
		Message string
	}
}

// client speaks to "macp-host mcp" line by line, so that it sees all that is written.
type client struct {
	*testcli.Project
	cmd    *exec.Cmd
	in     io.WriteCloser
	stderr *testenv.Log
	// others gets the lines that answer no request.
	others chan response
	ended  chan struct{}

	mu      sync.Mutex
	waiting []chan response
}

func launch(p *testcli.Project, args ...string) *client {
	p.Helper()
	c := &client{
		Project: p,
		cmd:     p.Command(testcli.Binary, args...),
		stderr:  testenv.NewLog(p),
		others:  make(chan response, 100),
		ended:   make(chan struct{}),
	}
	c.cmd.Stdin = nil
	c.cmd.Stderr = c.stderr
	c.in, _ = c.cmd.StdinPipe()
	out, _ := c.cmd.StdoutPipe()
	require.NoError(p, c.cmd.Start())
	go func() {
		defer close(c.ended)
		defer c.cmd.Wait() //nolint:errcheck // the exit code is what counts
		lines := bufio.NewReader(out)
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			var r response
			assert.NoError(p, json.Unmarshal(line, &r))
			assert.Equal(p, "2.0", r.JSONRPC, "stdout has %.200q", line)
			to := c.others
			c.mu.Lock()
			if r.ID != nil {
				to = c.waiting[*r.ID]
			}
			c.mu.Unlock()
			to <- r
		}
	}()
	p.Cleanup(func() { <-c.ended })
	return c
}

func hello(name string) object {
	return object{"protocolVersion": "2025-11-25", "capabilities": object{}, "clientInfo": object{"name": name, "version": "1"}}
}

// join starts an assistant whose client has that name.
func join(p *testcli.Project, name string, flags ...string) *client {
	p.Helper()
	c := launch(p, append([]string{"mcp"}, flags...)...)
	require.Nil(p, c.request("initialize", hello(name)).Error)
	c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

// as starts an assistant with a fixed id.
func as(p *testcli.Project, id string, flags ...string) *client {
	p.Helper()
	return join(p, "test", append(flags, "--agent-id", id)...)
}

func (c *client) write(line string) { _, _ = io.WriteString(c.in, line+"\n") }

// post sends a request, and does not wait.
func (c *client) post(method string, params any) <-chan response {
	answer := make(chan response, 1)
	c.mu.Lock()
	id := len(c.waiting)
	c.waiting = append(c.waiting, answer)
	c.mu.Unlock()
	line, _ := json.Marshal(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	c.write(string(line))
	return answer
}

// await returns no response if the process has ended.
func (c *client) await(answer <-chan response) (r response) {
	select {
	case r = <-answer:
	case <-c.ended:
		if len(answer) > 0 {
			r = <-answer
		}
	case <-time.After(testenv.Timeout):
		c.Error("the server has not answered")
	}
	return r
}

func (c *client) request(method string, params any) response { return c.await(c.post(method, params)) }

// exit waits for the process's end.
func (c *client) exit() int {
	c.await(nil)
	return c.cmd.ProcessState.ExitCode()
}

func (c *client) quit() {
	c.Helper()
	require.NoError(c, c.in.Close())
	require.Zero(c, c.exit())
}

type listedTool struct {
	Name, Description string
	InputSchema       object
}

func (c *client) tools() (byName map[string]listedTool) {
	byName = map[string]listedTool{}
	for _, t := range testcli.Decode[struct{ Tools []listedTool }](c, string(c.request("tools/list", object{}).Result)).Tools {
		byName[t.Name] = t
	}
	return byName
}

type result struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	text              string
	notice            assistant.Notice
}

func (r result) notes() string { return strings.Join(r.notice.Notes, "\n") }

func read(t testing.TB, raw json.RawMessage) result {
	t.Helper()
	r := testcli.Decode[result](t, string(raw))
	r.text = r.Content[0].Text
	if len(r.Content) > 1 {
		notice := strings.TrimSuffix(strings.TrimPrefix(r.Content[1].Text, "<macp-notice>"), "</macp-notice>")
		r.notice = testcli.Decode[assistant.Notice](t, notice)
	}
	return r
}

func toolCall(tool string, arguments any) object { return object{"name": tool, "arguments": arguments} }

func (c *client) call(tool string, arguments any) result {
	c.Helper()
	r := c.request("tools/call", toolCall(tool, arguments))
	require.Nil(c, r.Error)
	return read(c, r.Result)
}

func (c *client) ok(tool string, arguments any) result {
	c.Helper()
	r := c.call(tool, arguments)
	require.False(c, r.IsError, "%s: %s", tool, r.text)
	return r
}

// refused returns the error's message.
func (c *client) refused(code abi.Code, tool string, arguments any) string {
	c.Helper()
	r := c.call(tool, arguments)
	require.True(c, r.IsError, "%s: %s", tool, r.text)
	refusal := testcli.Decode[abi.Error](c, r.text)
	require.Equal(c, code, refusal.ReasonCode, r.text)
	return refusal.Message
}

func (c *client) send(to, content string, more object) abi.SendResult {
	c.Helper()
	arguments := object{"destinationAgentId": to, "content": content}
	for key, value := range more {
		arguments[key] = value
	}
	return testcli.Decode[abi.SendResult](c, c.ok("macp_send_direct", arguments).text)
}

func (c *client) poll(arguments object) []abi.Delivery {
	c.Helper()
	return testcli.Decode[abi.PollResult](c, c.ok("macp_poll", arguments).text).Deliveries
}

// active lists the agents that have a session, as another program sees them.
func active(p *testcli.Project) string { return testenv.OpenSQL(p, p.DB()).Value(activeAgents) }

const activeAgents = `SELECT agent_id FROM sessions WHERE state = 'active' AND agent_id NOT LIKE 'macp:%' ORDER BY 1`

func awaitActive(p *testcli.Project, ids string) {
	p.Helper()
	db := testenv.OpenSQL(p, p.DB())
	testenv.Until(p, fmt.Sprintf("the active agents are %q", ids), func() bool { return db.Value(activeAgents) == ids })
}
