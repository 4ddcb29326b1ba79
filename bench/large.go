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

// onLargeFile is runGoAPI in a folder of its own, whose file is filled once and then goes on growing.
func onLargeFile(dir string) func(context.Context, string, workload) (float64, error) {
	file, prepare := filepath.Join(dir, busFile), ""
	return func(ctx context.Context, _ string, w workload) (float64, error) {
		if prepare == "" {
			h, err := openBus(ctx, file)
			if err != nil {
				return 0, err
			}
			if err := h.Close(); err != nil {
				return 0, err
			}
			prepare = strings.ReplaceAll(fillLarge, "@count", fmt.Sprint(*finished))
		}
		db, err := openFile(file)
		if err != nil {
			return 0, err
		}
		_, err = db.ExecContext(ctx, prepare)
		if err := errors.Join(err, db.Close()); err != nil {
			return 0, err
		}
		// For what this run leaves in flight.
		prepare = `UPDATE messages SET state = 'acknowledged' WHERE state IN ('queued', 'surfaced')`
		return runGoAPI(ctx, dir, w)
	}
}
