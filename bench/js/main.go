// Command js measures a LangGraph graph as a plugin, beside the same graph in a
// Node process. It needs npm, and Linux for its figures on memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

var (
	instances = flag.Int("instances", 15, "instances to start on each side; the median is shown")
	runs      = flag.Int("runs", 50, "runs of the graph in each")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	project := filepath.Join(scratch, "graph")
	if err := os.CopyFS(project, os.DirFS("js/graph")); err != nil {
		return err
	}
	if err := harness.Build(project); err != nil {
		return err
	}
	h, err := host.Open(ctx, host.Options{
		DB:       filepath.Join(scratch, "bus.db"),
		CacheDir: filepath.Join(scratch, "cache"),
		Logger:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer h.Close()
	go func() { _ = h.Run(ctx) }()
	me, err := h.Register(ctx, "me", abi.RegisterInput{})
	if err != nil {
		return err
	}

	// Only the first replica starts with the plugin. Each of the others starts on its first message.
	start := time.Now()
	if err := h.Load(ctx, project, host.PluginOptions{Replicas: *instances + 1}); err != nil {
		return err
	}
	if _, err := me.Ask(ctx, "graph-1", abi.Draft{Content: "1"}); err != nil {
		return err
	}
	firstLoad := time.Since(start)
	shared, err := residentMB(os.Getpid())
	if err != nil {
		return err
	}

	var nodes, plugins []sample
	for i := range *instances {
		node, nodeErr := measure(ctx, nodeProcess(project))
		plugin, pluginErr := measure(ctx, replica(me, fmt.Sprint("graph-", i+2)))
		if err := errors.Join(nodeErr, pluginErr); err != nil {
			return err
		}
		nodes = append(nodes, node)
		plugins = append(plugins, plugin)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tNode\tPlugin\tPlugin ÷ Node")
	for i, name := range measures {
		at := func(s sample) float64 { return s[i] }
		node, plugin := harness.Median(nodes, at), harness.Median(plugins, at)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.3f\n", name, node, plugin, plugin/node)
	}
	fmt.Fprintf(table, "\nThe first load, which compiles, took %.1f s. With one instance the host had %.0f MB.\n",
		firstLoad.Seconds(), shared)
	return table.Flush()
}
