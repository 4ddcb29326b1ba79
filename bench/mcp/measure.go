package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// measure launches a server, takes one sample, and lets the server exit.
func measure(ctx context.Context, command []string) (sample, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return sample{}, err
	}
	launched := time.Now()
	if err := cmd.Start(); err != nil {
		return sample{}, err
	}
	c := client{pid: cmd.Process.Pid, requests: in, responses: bufio.NewReader(out)}
	s, err := c.takeSample(launched)
	return s, errors.Join(err, in.Close(), cmd.Wait())
}

// client talks to an MCP server over its standard streams.
type client struct {
	pid       int
	requests  io.Writer
	responses *bufio.Reader
	lastID    int
}

// takeSample does what a real client does: it connects, lists the tools and calls one.
func (c *client) takeSample(launched time.Time) (sample, error) {
	if err := c.connect(); err != nil {
		return sample{}, err
	}
	if err := c.poll(); err != nil {
		return sample{}, err
	}
	toFirstResult := harness.Milliseconds(time.Since(launched))
	firstResident, firstPrivate, err := c.memoryMB()
	if err != nil {
		return sample{}, err
	}
	for range *calls {
		if err := c.poll(); err != nil {
			return sample{}, err
		}
	}
	lastResident, lastPrivate, err := c.memoryMB()
	if err != nil {
		return sample{}, err
	}
	return sample{toFirstResult, firstResident, firstPrivate, lastResident, lastPrivate}, nil
}

func (c *client) connect() error {
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	if err := c.request("initialize", hello, "serverInfo"); err != nil {
		return err
	}
	fmt.Fprintln(c.requests, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c.request("tools/list", `{}`, "macp_poll")
}

func (c *client) poll() error {
	return c.request("tools/call", `{"name":"macp_poll","arguments":{}}`, `{\"deliveries\":[]`)
}

// request sends a request, and checks that the response contains want.
func (c *client) request(method, params, want string) error {
	c.lastID++
	fmt.Fprintf(c.requests, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params)
	line, _ := c.responses.ReadString('\n')
	if !strings.Contains(line, want) {
		return fmt.Errorf("%s was answered with %.200q", method, line)
	}
	return nil
}

func (c *client) memoryMB() (resident, private float64, err error) {
	resident, residentErr := harness.MemoryMB(c.pid, "VmRSS")
	private, privateErr := harness.MemoryMB(c.pid, "RssAnon")
	return resident, private, errors.Join(residentErr, privateErr)
}
