// Command mcp measures "macp-host mcp" from its launch, beside a minimal Node
// MCP server. It needs npm, and Linux for its figures on memory.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	launches = flag.Int("launches", 15, "launches of each server; the median is shown")
	calls    = flag.Int("calls", 200, "calls after the first")
)

var measures = [...]string{
	"Launch to first result, ms", "Resident then, MB", "  of which private, MB", "Resident after all calls, MB", "  of which private, MB",
}

type sample [len(measures)]float64

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return err
	}
	binary, node := filepath.Join(scratch, "macp-host"), filepath.Join(scratch, "node")
	if err := errors.Join(
		os.CopyFS(node, os.DirFS("mcp/node")),
		prepare(ctx, node, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--silent"),
		prepare(ctx, "..", "go", "build", "-o", binary, "./cmd/macp-host"),
	); err != nil {
		return err
	}
	var samples [3][]sample
	for i := range *launches + 1 {
		for j, command := range [][]string{
			{"node", filepath.Join(node, "server.js")},
			{binary, "mcp", "--db", filepath.Join(scratch, "bus.db")},
			{binary, "mcp", "--db", filepath.Join(scratch, fmt.Sprint(i, ".db"))},
		} {
			s, err := measure(ctx, command)
			if err != nil {
				return fmt.Errorf("%s: %w", command[0], err)
			} else if i > 0 { // the first round fills the page cache, and makes the bus
				samples[j] = append(samples[j], s)
			}
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tNode\tmacp-host\tNode ÷ it\tOn a new file\tNode ÷ it")
	for i, name := range measures {
		at := func(s sample) float64 { return s[i] }
		node, ours, fresh := harness.Median(samples[0], at), harness.Median(samples[1], at), harness.Median(samples[2], at)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\n", name, node, ours, node/ours, fresh, node/fresh)
	}
	return table.Flush()
}

func prepare(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	return cmd.Run()
}

// measure does what a client does: the handshake, the list of tools, and calls.
func measure(ctx context.Context, command []string) (s sample, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	start := time.Now()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return s, err
	}
	answers, id := bufio.NewReader(out), 0
	ask := func(method, params, want string) {
		id++
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		if line, _ := answers.ReadString('\n'); err == nil && !strings.Contains(line, want) {
			err = fmt.Errorf("%s was answered with %.200q", method, line)
		}
	}
	poll := func() { ask("tools/call", `{"name":"macp_poll","arguments":{}}`, `{\"deliveries\":[]`) }
	memory := func(into []float64) {
		for i, field := range []string{"VmRSS", "RssAnon"} {
			if err == nil {
				into[i], err = harness.MemoryMB(cmd.Process.Pid, field)
			}
		}
	}
	ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "serverInfo")
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	ask("tools/list", `{}`, "macp_poll")
	poll()
	s[0] = time.Since(start).Seconds() * 1000
	memory(s[1:])
	for range *calls {
		poll()
	}
	memory(s[3:])
	return s, errors.Join(err, in.Close(), cmd.Wait())
}
