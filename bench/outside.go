package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// besideOutsider has another connection write while the host is saturated. The
// hardest case is a host that has seen no other writer: a transaction that is
// rolled back must win the lock like any other, and leaves the host none the wiser.
func besideOutsider(ctx context.Context, dir string, note func(string, float64)) error {
	file := filepath.Join(dir, busFile)
	h, err := openBus(ctx, file)
	if err != nil {
		return err
	}
	defer h.Close()
	db, err := openFile(file)
	if err != nil {
		return err
	}
	defer db.Close()
	var failed float64
	writeFor := func(length time.Duration, commit bool, label string) error {
		var waits []float64
		for end := time.Now().Add(length); waits == nil || time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			began := time.Now()
			tx, err := db.BeginTx(ctx, nil)
			waits = append(waits, time.Since(began).Seconds()*1000)
			if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code() == sqlite3.SQLITE_BUSY {
				failed++
				continue
			} else if err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, `INSERT INTO audit_log (event_type, timestamp) VALUES ('bench.outside', strftime('%Y-%m-%dT%H:%M:%fZ'))`)
			finish := tx.Rollback
			if commit {
				finish = tx.Commit
			}
			if err := errors.Join(err, finish()); err != nil {
				return err
			}
		}
		note("writes, "+label, float64(len(waits)))
		note("ms of waiting at the median, "+label, harness.Quantile(waits, 0.5))
		note("ms of waiting at most, "+label, slices.Max(waits))
		return nil
	}
	_, err = drive(ctx, pipelined, func(i int) (pair, error) { return goPair(ctx, i, h, h, func() {}) }, func(count counter) (float64, error) {
		if err := writeFor(10**duration, false, "unseen"); err != nil {
			return 0, err
		}
		rate, err := rateDuring(count, func() error { return writeFor(5**duration, true, "seen") })
		note("messages a second by the host, beside one seen", rate)
		return 0, err
	})
	note(timeouts, failed)
	return err
}
