package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

//go:embed large.sql
var fillLarge string

// settleInFlight acknowledges the deliveries that an earlier run left in flight.
const settleInFlight = `UPDATE messages SET state = 'acknowledged' WHERE state IN ('queued', 'surfaced')`

// onLargeFile returns a variant of runGoAPI that always uses the file in dir. The first run fills the file, and it grows from there.
func onLargeFile(dir string) func(context.Context, string, workload) (float64, error) {
	file := filepath.Join(dir, busFile)
	filled := false
	return func(ctx context.Context, _ string, w workload) (float64, error) {
		prepare := settleInFlight
		if !filled {
			if err := createBus(ctx, file); err != nil {
				return 0, err
			}
			prepare = strings.ReplaceAll(fillLarge, "@count", fmt.Sprint(*finished))
			filled = true
		}
		db, err := openAsOutsider(file)
		if err != nil {
			return 0, err
		}
		_, err = db.ExecContext(ctx, prepare)
		if err := errors.Join(err, db.Close()); err != nil {
			return 0, err
		}
		return runGoAPI(ctx, dir, w)
	}
}

func createBus(ctx context.Context, file string) error {
	h, err := openBus(ctx, file)
	if err != nil {
		return err
	}
	return h.Close()
}
