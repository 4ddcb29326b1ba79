// Command mcp measures "macp-host mcp" from its launch, beside a minimal Node
// MCP server. It needs npm, and Linux for its figures on memory.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	launches = flag.Int("launches", 15, "launches of each server; the median is shown")
	calls    = flag.Int("calls", 200, "calls after the first")
)

var measures = [...]string{
	"Launch to first result, ms",
	"Resident then, MB",
	"  of which private, MB",
	"Resident after all calls, MB",
	"  of which private, MB",
}

// sample has a value for each of the measures.
type sample [len(measures)]float64

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return err
	}
	binary := filepath.Join(scratch, "macp-host")
	node := filepath.Join(scratch, "node")
	if err := install(ctx, binary, node); err != nil {
		return err
	}
	var samples [3][]sample // for each of the commands below
	for i := range *launches + 1 {
		for j, command := range [][]string{
			{"node", filepath.Join(node, "server.js")},
			{binary, "mcp", "--db", filepath.Join(scratch, "bus.db")},
			{binary, "mcp", "--db", filepath.Join(scratch, fmt.Sprint(i, ".db"))},
		} {
			s, err := measure(ctx, command)
			if err != nil {
				return fmt.Errorf("%s: %w", command[0], err)
			}
			if i > 0 { // the first round fills the page cache, and makes the bus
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

// install builds the host's binary, and installs the Node server in the folder node.
func install(ctx context.Context, binary, node string) error {
	if err := os.CopyFS(node, os.DirFS("mcp/node")); err != nil {
		return err
	}
	err := runIn(ctx, node, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--silent")
	if err != nil {
		return err
	}
	return runIn(ctx, "..", "go", "build", "-o", binary, "./cmd/macp-host")
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Stderr = os.Stderr
	return cmd.Run()
}
