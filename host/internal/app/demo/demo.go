// Package demo has two parts, whose plugins are under team/. In the first, a turn survives the death of its host (crash.go).
// In the second, a team of plugins reviews the Markdown files in a folder. The plugins cannot read files: this package is
// an agent that sends them, and that waits for the report.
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

// Demo is the review of a folder.
type Demo struct {
	Options
	files *folder
	// Plugins lists the files that a host is to load.
	Plugins []string
}

// New lists the folder to review.
func New(options Options) (*Demo, error) {
	files, err := listFolder(options.Dir)
	return &Demo{Options: options, files: files}, err
}

// Prepare puts the team and its macp.yaml in a folder, which is then a project like any other.
func (d *Demo) Prepare(ctx context.Context, project string) error {
	team, err := Team().Build(ctx, d.CacheDir, d.Progress, members...)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.Progress, "%d sandboxed plugins review the Markdown files in a folder:\n", len(team))
	entries := map[string]any{}
	for i, wasm := range team {
		path := filepath.Join(project, members[i]+".wasm")
		plugin, err := catalog.Parse(path, wasm)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, wasm, 0o600); err != nil {
			return err
		}
		fmt.Fprintf(d.Progress, "  %-8s %s\n", plugin.Manifest.ID, plugin.Manifest.Description)
		// A broadcast skips a full queue, so each has room for the whole folder.
		entries[members[i]] = map[string]any{
			"config": map[string]bool{"json": d.JSON},
			"agent":  abi.AgentSettings{MaxPendingMessages: 2 * maxPaths},
		}
		d.Plugins = append(d.Plugins, path)
	}
	fmt.Fprintln(d.Progress)
	// No grace period: nothing in flight is worth waiting for on a bus about to be deleted.
	return os.WriteFile(filepath.Join(project, "macp.yaml"), shape.Encode(map[string]any{
		"projectId":     "demo",
		"cacheDir":      d.CacheDir,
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
