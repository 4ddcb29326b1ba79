package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

func openHost(ctx context.Context, dir string) (*host.Host, error) {
	return openBus(ctx, filepath.Join(dir, "bus.db"))
}

func openBus(ctx context.Context, db string) (*host.Host, error) {
	return host.Open(ctx, host.Options{DB: db, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))})
}

func runGoAPI(ctx context.Context, dir string, w workload) (float64, error) {
	h, err := openHost(ctx, dir)
	if err != nil {
		return 0, err
	}
	defer h.Close()
	return drive(ctx, w, func(i int) (pair, error) { return goPair(ctx, i, h, h, func() {}) })
}

func goPair(ctx context.Context, i int, from, to *host.Host, acknowledged func()) (pair, error) {
	sender, senderErr := from.Register(ctx, fmt.Sprint("sender-", i), abi.RegisterInput{})
	receiver, receiverErr := to.Register(ctx, fmt.Sprint("receiver-", i), abi.RegisterInput{})
	return pair{
		send: func(ctx context.Context) error {
			_, err := sender.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: receiver.ID(), Draft: abi.Draft{Content: content}})
			return err
		},
		receive: func(ctx context.Context, limit int) (acks []func(context.Context) error, err error) {
			mail, err := receiver.Poll(ctx, abi.PollInput{MaxMessages: limit, WaitMs: 60_000})
			for _, d := range mail.Deliveries {
				acks = append(acks, func(ctx context.Context) error {
					_, err := receiver.Ack(ctx, abi.AckInput{DeliveryID: d.DeliveryID})
					if err == nil {
						acknowledged()
					}
					return err
				})
			}
			return acks, err
		},
	}, errors.Join(senderErr, receiverErr)
}

// pluginRunner has pairs of plugins pass messages back and forth. Each
// delivery's acknowledgement and the next send are one outcome.
func pluginRunner(scratch string) func(context.Context, string, workload) (float64, error) {
	wasm := filepath.Join(scratch, "relay.wasm")
	build := sync.OnceValue(func() error { return harness.Build("relay", "-o", wasm) })
	return func(ctx context.Context, dir string, w workload) (float64, error) {
		if err := build(); err != nil {
			return 0, err
		}
		h, err := openHost(ctx, dir)
		if err != nil {
			return 0, err
		}
		defer h.Close()
		if err := h.Load(ctx, wasm, host.PluginOptions{Replicas: 2 * w.pairs, Approve: true}); err != nil {
			return 0, err
		}
		go func() { _ = h.Run(ctx) }()
		starter, err := h.Register(ctx, "starter", abi.RegisterInput{})
		if err != nil {
			return 0, err
		}
		relay := func(i int) string { return fmt.Sprint("relay-", i+1) }
		// Replicas start with their first work, which is not what is measured here.
		for i := range 2 * w.pairs {
			if _, err := starter.Ask(ctx, relay(i), abi.Draft{Content: "awake?"}); err != nil {
				return 0, err
			}
		}
		for i := range w.pairs * w.window {
			if _, err := starter.SendDirect(ctx, abi.SendDirectInput{
				DestinationAgentID: relay(i % w.pairs),
				Draft:              abi.Draft{Type: "serve", Content: content, SourceReferences: []string{relay(w.pairs + i%w.pairs)}},
			}); err != nil {
				return 0, err
			}
		}
		db, err := sql.Open("sqlite", filepath.Join(dir, "bus.db")+"?_pragma=busy_timeout(5000)")
		if err != nil {
			return 0, err
		}
		defer db.Close()
		return measure(func() (n int64, err error) {
			err = db.QueryRowContext(ctx, `SELECT count(*) FROM messages WHERE state = 'acknowledged'`).Scan(&n)
			return n, err
		})
	}
}
