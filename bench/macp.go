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

// openFile is how another program opens the bus, with the protocol's patience.
func openFile(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)&_txlock=immediate")
}

func runGoAPI(ctx context.Context, dir string, w workload) (float64, error) {
	h, err := openBus(ctx, filepath.Join(dir, busFile))
	if err != nil {
		return 0, err
	}
	defer h.Close()
	return drive(ctx, w, func(i int) (pair, error) { return goPair(ctx, i, h, h, func() {}) }, measure)
}

// runBehindBacklog sends ahead, so that the receiver stays that far behind throughout.
func runBehindBacklog(ctx context.Context, dir string, w workload) (float64, error) {
	h, err := openBus(ctx, filepath.Join(dir, busFile))
	if err != nil {
		return 0, err
	}
	defer h.Close()
	return drive(ctx, w, func(i int) (pair, error) {
		p, err := goPair(ctx, i, h, h, func() {})
		sent := make(chan error)
		for range backlogSize {
			go func() { sent <- p.send(ctx) }()
		}
		for range backlogSize {
			err = errors.Join(err, <-sent)
		}
		return p, err
	}, measure)
}

func goPair(ctx context.Context, i int, from, to *host.Host, acknowledged func()) (pair, error) {
	sender, senderErr := from.Register(ctx, fmt.Sprint("sender-", i), abi.RegisterInput{})
	receiver, receiverErr := to.Register(ctx, fmt.Sprint("receiver-", i), abi.RegisterInput{MaxPendingMessages: 2 * backlogSize})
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
