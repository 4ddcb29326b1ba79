package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

const (
	busFile     = "bus.db"
	backlogSize = 10_000
)

var warnings = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

func openBus(ctx context.Context, db string) (*host.Host, error) {
	return host.Open(ctx, host.Options{DB: db, Logger: warnings})
}

// openAsOutsider opens the bus as another program would, with the protocol's busy timeout.
func openAsOutsider(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)&_txlock=immediate")
}

// runGoAPI runs a workload through the embedding API.
func runGoAPI(ctx context.Context, dir string, w workload) (float64, error) {
	h, err := openBus(ctx, filepath.Join(dir, busFile))
	if err != nil {
		return 0, err
	}
	defer h.Close()
	return drive(ctx, w, func(i int) (pair, error) { return goPair(ctx, i, h, h, func() {}) }, measure)
}

// runBehindBacklog first sends backlogSize messages, so that the receiver stays that far behind throughout.
func runBehindBacklog(ctx context.Context, dir string, w workload) (float64, error) {
	h, err := openBus(ctx, filepath.Join(dir, busFile))
	if err != nil {
		return 0, err
	}
	defer h.Close()
	return drive(ctx, w, func(i int) (pair, error) {
		p, err := goPair(ctx, i, h, h, func() {})
		if err != nil {
			return pair{}, err
		}
		return p, harness.Concurrently(backlogSize, func(int) error { return p.send(ctx) })
	}, measure)
}

// goPair registers a sender on one host and a receiver on another, or on the same host. It calls onAck after each acknowledgement.
func goPair(ctx context.Context, i int, from, to *host.Host, onAck func()) (pair, error) {
	sender, senderErr := from.Register(ctx, fmt.Sprint("sender-", i), abi.RegisterInput{})
	receiver, receiverErr := to.Register(ctx, fmt.Sprint("receiver-", i), abi.RegisterInput{MaxPendingMessages: 2 * backlogSize})
	if err := errors.Join(senderErr, receiverErr); err != nil {
		return pair{}, err
	}
	return pair{
		send: func(ctx context.Context) error {
			_, err := sender.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: receiver.ID(), Draft: abi.Draft{Content: content}})
			return err
		},
		receive: func(ctx context.Context, limit int) (acks []ackFunc, err error) {
			polled, err := receiver.Poll(ctx, abi.PollInput{MaxMessages: limit, WaitMs: 60_000})
			if err != nil {
				return nil, err
			}
			for _, d := range polled.Deliveries {
				acks = append(acks, func(ctx context.Context) error {
					if _, err := receiver.Ack(ctx, abi.AckInput{DeliveryID: d.DeliveryID}); err != nil {
						return err
					}
					onAck()
					return nil
				})
			}
			return acks, nil
		},
	}, nil
}
