// Command workspace measures how the workspace's operations slow down as its
// tables grow.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

//go:embed fill.sql
var fill string

var (
	small = flag.Int("small", 1000, "rows in each table of the first file")
	large = flag.Int("large", 100_000, "rows in each table of the second")
)

func main() { harness.Main(run) }

// bus is a filled file, and an agent on it.
type bus struct {
	*host.Agent
	host *host.Host
	rows int
	// unclaimed holds the numbers of the pending tasks, shuffled.
	unclaimed []int
}

func openFilled(ctx context.Context, dir string, rows int) (*bus, error) {
	path := filepath.Join(dir, fmt.Sprint(rows, ".db"))
	// Commits are not synced, because a sync costs the same at any size and would hide the growth.
	h, err := host.Open(ctx, host.Options{DB: path, Durability: "normal"})
	if err != nil {
		return nil, err
	}
	agent, err := h.Register(ctx, "bench", abi.RegisterInput{})
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)&_pragma=cache_size(-262144)")
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, fill+"PRAGMA wal_checkpoint(TRUNCATE);", sql.Named("rows", rows))
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	// The profile exists only now that the file is filled.
	if _, err := agent.Register(ctx, abi.RegisterInput{ProfileSlug: "profile-0"}); err != nil {
		return nil, err
	}
	return &bus{Agent: agent, host: h, rows: rows, unclaimed: rand.Perm(rows / 10)}, nil
}

func run(ctx context.Context, dir string) error {
	var buses [2]*bus
	for i, rows := range []int{*small, *large} {
		fmt.Fprintf(os.Stderr, "Filling %d rows…\n", rows)
		b, err := openFilled(ctx, dir, rows)
		if err != nil {
			return err
		}
		defer b.host.Close()
		buses[i] = b
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Median µs of a call\t%d rows\t%d rows\tRatio\tAllowed\n", *small, *large)
	for _, op := range operations {
		allowed := 3.0
		calls := *small / 10
		if op.readsAllText {
			allowed = float64(*large) / float64(*small)
			calls = 9
		}
		medians, err := op.medianTimes(ctx, buses, calls)
		if err != nil {
			return fmt.Errorf("%s: %w", op.name, err)
		}
		ratio := float64(medians[1]) / float64(medians[0])
		warning := ""
		if ratio > allowed {
			warning = "  over"
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%.2f\t%.0f%s\n",
			op.name, medians[0].Microseconds(), medians[1].Microseconds(), ratio, allowed, warning)
	}
	return table.Flush()
}

// medianTimes times an operation on both files. They take turns, so that a slow period of the machine affects both.
func (op operation) medianTimes(ctx context.Context, buses [2]*bus, calls int) (medians [2]time.Duration, _ error) {
	var times [2][]time.Duration
	for range calls {
		for i, b := range buses {
			// Commit before each call, as a bus in use does. That empties SQLite's cache, in which only the small file would fit.
			if err := b.StateSet(ctx, abi.StateSetInput{Key: "k", Value: fmt.Append(nil, rand.Int())}); err != nil {
				return medians, err
			}
			start := time.Now()
			found, err := op.call(ctx, b)
			times[i] = append(times[i], time.Since(start))
			if err != nil {
				return medians, err
			}
			if found != op.want {
				return medians, fmt.Errorf("got %d results and not %d", found, op.want)
			}
		}
	}
	for i := range times {
		medians[i] = harness.Quantile(times[i], 0.5)
	}
	return medians, nil
}
