// Package demo has a team of plugins review the Markdown files in a folder.
// The plugins, under team/, cannot read files: this package is an agent that
// sends them, and that waits for the report.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// Options says what to review, and where to print.
type Options struct {
	Dir      string
	CacheDir string
	JSON     bool
	// Report gets the findings, and Progress the messages as they flow.
	Report, Progress io.Writer
}

// Demo is a review that is ready to run.
type Demo struct {
	Options
	files *folder
	// Plugins lists the files that a host is to load.
	Plugins []string
}

// Prepare puts the team and its macp.yaml in an empty folder, which is then a project like any other.
func Prepare(ctx context.Context, project string, options Options) (d *Demo, err error) {
	d = &Demo{Options: options}
	d.files, err = listFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	team, err := Team().Build(ctx, options.CacheDir, options.Progress, members...)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(options.Progress, "Starting %d sandboxed plugins:\n", len(team))
	entries := map[string]any{}
	for i, wasm := range team {
		path := filepath.Join(project, members[i]+".wasm")
		plugin, err := catalog.Parse(path, wasm)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, wasm, 0o600); err != nil {
			return nil, err
		}
		fmt.Fprintf(options.Progress, "  %-8s %s\n", plugin.Manifest.ID, plugin.Manifest.Description)
		// A broadcast skips a full queue, so each has room for the whole folder.
		entries[members[i]] = map[string]any{
			"config": map[string]bool{"json": options.JSON},
			"agent":  abi.AgentSettings{MaxPendingMessages: 2 * maxPaths},
		}
		d.Plugins = append(d.Plugins, path)
	}
	fmt.Fprintln(options.Progress)
	// No grace period: nothing in flight is worth waiting for on a bus about to be deleted.
	return d, os.WriteFile(filepath.Join(project, "macp.yaml"), shape.Encode(map[string]any{
		"projectId":     "demo",
		"cacheDir":      options.CacheDir,
		"shutdownGrace": "1ms",
		"listen":        "127.0.0.1:0",
		"plugins":       map[string]any{"entries": entries},
	}), 0o600)
}

// Run reviews the folder, on a host that has loaded the team. Findings are not an error.
func (d *Demo) Run(ctx context.Context, host *app.Host) error {
	ctx, cancel := context.WithCancelCause(ctx)
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		if err := feed(ctx, host, d.files); err != nil {
			cancel(err)
		}
	}()
	report, err := watch(ctx, host, d.Progress)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	cancel(nil)
	<-fed
	if err != nil {
		return err
	}
	if d.JSON {
		report = plain.JSON([]byte(report))
	}
	_, err = io.WriteString(d.Report, plain.Text(report))
	return err
}

// feed sends the dealer the folder's listing, and then its Markdown files.
func feed(ctx context.Context, host *app.Host, files *folder) (err error) {
	// After a failure, send does nothing and err keeps the cause.
	send := func(to, messageType, content string, references ...string) {
		if err == nil {
			content = strings.ToValidUTF8(content, "?")
			draft := abi.Draft{Type: messageType, Content: content, SourceReferences: references, IfFull: "reject"}
			_, err = ops.Typed[abi.SendResult](ctx, host.Ops, host.Ops.Operator(review.Driver), "send_direct",
				abi.SendDirectInput{DestinationAgentID: to, Draft: draft})
		}
	}
	var listing strings.Builder
	for i, name := range files.tree {
		listing.WriteString(name + "\x00")
		if listing.Len() > 256<<10 || i == len(files.tree)-1 {
			send(review.Dealer, review.TypeTree, listing.String())
			listing.Reset()
		}
	}
	for _, name := range files.markdown {
		if content, ok := files.read(name); ok {
			send(review.Dealer, review.TypeFile, content, strings.ToValidUTF8(name, "?"))
		}
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(files.skipped, 100) {
		send(review.Tally, review.TypeFindings, string(shape.Encode(some)))
	}
	send(review.Dealer, review.TypeEnd, "That was the last file.")
	return err
}
