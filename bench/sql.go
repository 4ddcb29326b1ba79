package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/macp-host/macp-host/internal/sqlclient"
)

// runSQL runs a workload with the schema's own statements, prepared once, on one connection. A
// receiver is told in memory when to poll, so that no poll is wasted.
func runSQL(ctx context.Context, dir string, w workload) (float64, error) {
	statements, err := sqlclient.ReadSchema(*schema)
	if err != nil {
		return 0, err
	}
	file, err := statements.Open(filepath.Join(dir, busFile))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return drive(ctx, w, func(i int) (pair, error) { return sqlPair(file, i) }, measure)
}

func sqlPair(file *sqlclient.File, i int) (pair, error) {
	sender, senderErr := file.Register(fmt.Sprint("sender-", i))
	receiver, receiverErr := file.Register(fmt.Sprint("receiver-", i))
	if err := errors.Join(senderErr, receiverErr); err != nil {
		return pair{}, err
	}
	sent := make(chan struct{}, 1)
	return pair{
		send: func(context.Context) error {
			_, err := sender.SendDirect(receiver.ID, content)
			select {
			case sent <- struct{}{}:
			default:
			}
			return err
		},
		receive: func(ctx context.Context, limit int) (acks []ackFunc, err error) {
			select {
			case <-sent:
			case <-ctx.Done():
				return nil, nil
			}
			rows, err := receiver.Poll(limit)
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				acks = append(acks, func(context.Context) error { return receiver.Ack(row["delivery_id"]) })
			}
			return acks, nil
		},
	}, nil
}
