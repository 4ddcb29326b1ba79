package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

// relay returns the path of the plugin, which it builds once.
type relay func() (string, error)

func relayID(i int) string { return fmt.Sprint("relay-", i+1) }

// relayHost is a running host with replicas of the relay, and an agent that sends them their first messages.
type relayHost struct {
	*host.Host
	starter *host.Agent
}

// open starts a host, and loads the replicas.
func (r relay) open(ctx context.Context, options host.Options, plugin host.PluginOptions) (relayHost, error) {
	wasm, err := r()
	if err != nil {
		return relayHost{}, err
	}
	options.Logger = warnings
	h, err := host.Open(ctx, options)
	if err != nil {
		return relayHost{}, err
	}
	go func() { _ = h.Run(ctx) }()
	starter, err := loadRelays(ctx, h, wasm, plugin)
	if err != nil {
		return relayHost{}, errors.Join(err, h.Close())
	}
	return relayHost{Host: h, starter: starter}, nil
}

// loadRelays has each replica answer once, so that creating its first instance is not part of any measurement.
func loadRelays(ctx context.Context, h *host.Host, wasm string, plugin host.PluginOptions) (starter *host.Agent, err error) {
	plugin.Approve = true
	if err := h.Load(ctx, wasm, plugin); err != nil {
		return nil, err
	}
	starter, err = h.Register(ctx, "starter", abi.RegisterInput{})
	if err != nil {
		return nil, err
	}
	for i := range plugin.Replicas {
		if _, err := starter.Ask(ctx, relayID(i), abi.Draft{Content: "awake?"}); err != nil {
			return nil, err
		}
	}
	return starter, nil
}

// pairs has plugins pass messages back and forth. Each delivery's
// acknowledgement and the next send are one outcome.
func (r relay) pairs(ctx context.Context, dir string, w workload) (float64, error) {
	first := make([]abi.SendDirectInput, w.pairs*w.window)
	for i := range first {
		sender := i % w.pairs
		partner := w.pairs + sender
		first[i] = abi.SendDirectInput{
			DestinationAgentID: relayID(sender),
			Draft:              abi.Draft{Type: "forward", Content: content, SourceReferences: []string{relayID(partner)}},
		}
	}
	return r.circulate(ctx, dir, host.PluginOptions{Replicas: 2 * w.pairs}, first)
}

// ring has 17 plugins take turns to write to the other 16, in a channel or directly.
// With 16 such rounds going, as many deliveries are in flight as at 8 × 32.
func (r relay) ring(name string, direct bool) trial {
	const members = 17
	plugin := host.PluginOptions{
		Replicas: members,
		Config:   map[string]any{"ring": members, "direct": direct},
		Agent:    abi.AgentSettings{Channels: []string{"ring"}},
	}
	first := make([]abi.SendDirectInput, members-1)
	for i := range first {
		first[i] = abi.SendDirectInput{DestinationAgentID: relayID(i), Draft: abi.Draft{Type: "announce", Content: content}}
	}
	return trial{name: name, run: func(ctx context.Context, dir string, record recorder) error {
		deliveries, err := r.circulate(ctx, dir, plugin, first)
		if err != nil {
			return err
		}
		record(perSecond, deliveries)
		return nil
	}}
}

// circulate sends the first messages, which the relays then keep passing on.
// It returns the deliveries acknowledged a second, as counted in the file.
func (r relay) circulate(ctx context.Context, dir string, plugin host.PluginOptions, first []abi.SendDirectInput) (float64, error) {
	file := filepath.Join(dir, busFile)
	h, err := r.open(ctx, host.Options{DB: file}, plugin)
	if err != nil {
		return 0, err
	}
	defer h.Close()
	err = harness.Concurrently(len(first), func(i int) error {
		_, err := h.starter.SendDirect(ctx, first[i])
		return err
	})
	if err != nil {
		return 0, err
	}
	db, err := openAsOutsider(file)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return measure(func() (int64, error) { return countAcknowledged(ctx, db) })
}

func countAcknowledged(ctx context.Context, db *sql.DB) (n int64, err error) {
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM messages WHERE state = 'acknowledged'`).Scan(&n)
	return n, err
}
