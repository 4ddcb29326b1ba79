package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
)

// relay returns the path of the plugin, which it builds once.
type relay func() (string, error)

func relayID(i int) string { return fmt.Sprint("relay-", i+1) }

// court is a running host with replicas of the relay, and an agent to start them off.
type court struct {
	*host.Host
	starter *host.Agent
}

// open has each replica answer once, since making its first instance is not what is measured.
func (r relay) open(ctx context.Context, options host.Options, plugin host.PluginOptions) (c court, err error) {
	wasm, err := r()
	if err != nil {
		return c, err
	}
	options.Logger, plugin.Approve = warnings, true
	if c.Host, err = host.Open(ctx, options); err != nil {
		return c, err
	}
	go func() { _ = c.Run(ctx) }()
	if err = c.Load(ctx, wasm, plugin); err == nil {
		c.starter, err = c.Register(ctx, "starter", abi.RegisterInput{})
	}
	for i := 0; i < plugin.Replicas && err == nil; i++ {
		_, err = c.starter.Ask(ctx, relayID(i), abi.Draft{Content: "awake?"})
	}
	if err != nil {
		return c, errors.Join(err, c.Close())
	}
	return c, nil
}

// pairs has plugins pass messages back and forth. Each delivery's
// acknowledgement and the next send are one outcome.
func (r relay) pairs(ctx context.Context, dir string, w workload) (float64, error) {
	return r.rally(ctx, dir, host.PluginOptions{Replicas: 2 * w.pairs}, w.pairs*w.window, func(i int) abi.SendDirectInput {
		return abi.SendDirectInput{
			DestinationAgentID: relayID(i % w.pairs),
			Draft:              abi.Draft{Type: "serve", Content: content, SourceReferences: []string{relayID(w.pairs + i%w.pairs)}},
		}
	})
}

// ring has 17 plugins take turns to write to the other 16, in a channel or directly.
// With 16 such rounds going, as many deliveries are in flight as at 8 × 32.
func (r relay) ring(name string, direct bool) trial {
	const members = 17
	plugin := host.PluginOptions{
		Replicas: members, Config: map[string]any{"ring": members, "direct": direct}, Agent: abi.AgentSettings{Channels: []string{"ring"}},
	}
	return trial{name: name, run: func(ctx context.Context, dir string, note func(string, float64)) error {
		deliveries, err := r.rally(ctx, dir, plugin, members-1, func(i int) abi.SendDirectInput {
			return abi.SendDirectInput{DestinationAgentID: relayID(i), Draft: abi.Draft{Type: "announce", Content: content}}
		})
		note(perSecond, deliveries)
		return err
	}}
}

// rally sends the first messages, and counts what is acknowledged in the file.
func (r relay) rally(ctx context.Context, dir string, plugin host.PluginOptions, serves int, serve func(i int) abi.SendDirectInput) (float64, error) {
	file := filepath.Join(dir, busFile)
	c, err := r.open(ctx, host.Options{DB: file}, plugin)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	sent := make(chan error, serves)
	for i := range serves {
		go func() {
			_, err := c.starter.SendDirect(ctx, serve(i))
			sent <- err
		}()
	}
	for range serves {
		err = errors.Join(err, <-sent)
	}
	if err != nil {
		return 0, err
	}
	db, err := openFile(file)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return measure(func() (int64, error) { return acknowledged(ctx, db) })
}

func acknowledged(ctx context.Context, db *sql.DB) (n int64, err error) {
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM messages WHERE state = 'acknowledged'`).Scan(&n)
	return n, err
}
