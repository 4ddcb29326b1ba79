package main

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// besideOutsideWriter has another connection write while the host is saturated.
//
// The hardest case is a host that has seen no other writer. To measure that case, the writer first rolls its
// transactions back: they must win the lock like any other, but the host cannot detect them.
func besideOutsideWriter(ctx context.Context, dir string, record recorder) error {
	file := filepath.Join(dir, busFile)
	h, err := openBus(ctx, file)
	if err != nil {
		return err
	}
	defer h.Close()
	db, err := openAsOutsider(file)
	if err != nil {
		return err
	}
	defer db.Close()
	writer := outsider{db: db, record: record}
	newPair := func(i int) (pair, error) { return goPair(ctx, i, h, h, func() {}) }
	hostRate, err := drive(ctx, pipelined, newPair, func(count counter) (float64, error) {
		if err := writer.writeFor(ctx, *duration*10, (*sql.Tx).Rollback, "unseen"); err != nil {
			return 0, err
		}
		return rateDuring(count, func() error { return writer.writeFor(ctx, *duration*5, (*sql.Tx).Commit, "seen") })
	})
	if err != nil {
		return err
	}
	record("messages a second by the host, beside one seen", hostRate)
	record(timeouts, float64(writer.timeouts))
	return nil
}

// outsider is another program that writes to the bus's file.
type outsider struct {
	db       *sql.DB
	record   recorder
	timeouts int
}

// writeFor writes at intervals for a length of time, and records how long it waited for the lock.
// It ends each transaction with finish.
func (o *outsider) writeFor(ctx context.Context, length time.Duration, finish func(*sql.Tx) error, label string) error {
	var waits []float64
	for end := time.Now().Add(length); waits == nil || time.Now().Before(end); {
		waited, err := o.write(ctx, finish)
		if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code() == sqlite3.SQLITE_BUSY {
			o.timeouts++
		} else if err != nil {
			return err
		}
		waits = append(waits, harness.Milliseconds(waited))
		time.Sleep(20 * time.Millisecond)
	}
	o.record("writes, "+label, float64(len(waits)))
	o.record("ms of waiting at the median, "+label, harness.Quantile(waits, 0.5))
	o.record("ms of waiting at most, "+label, slices.Max(waits))
	return nil
}

// write runs one transaction. It returns how long it waited for the lock, even if it did not get it.
func (o *outsider) write(ctx context.Context, finish func(*sql.Tx) error) (waited time.Duration, err error) {
	began := time.Now()
	tx, err := o.db.BeginTx(ctx, nil)
	waited = time.Since(began)
	if err != nil {
		return waited, err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO audit_log (event_type, timestamp)
		VALUES ('bench.outside', strftime('%Y-%m-%dT%H:%M:%fZ'))`)
	return waited, errors.Join(err, finish(tx))
}
