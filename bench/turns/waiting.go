package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// crowd is what it cost to have many turns wait, each after one model call.
type crowd struct {
	beginMs, restartMs, resumeMs float64
	// The memory is the host's VmRSS while all turns wait.
	memoryMB, restartedMemoryMB float64
}

func measureWaiting(ctx context.Context, plugin string) error {
	few, err := waitInCrowd(ctx, plugin, *waiting/10)
	if err != nil {
		return err
	}
	many, err := waitInCrowd(ctx, plugin, *waiting)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Waiting turns\t%d\t%d\tRatio\n", *waiting/10, *waiting)
	row := func(name string, a, b float64) { fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.2f\n", name, a, b, b/a) }
	row("Until all wait, ms", few.beginMs, many.beginMs)
	row("Memory, MB", few.memoryMB, many.memoryMB)
	row("Restart, ms", few.restartMs, many.restartMs)
	row("Memory after the restart, MB", few.restartedMemoryMB, many.restartedMemoryMB)
	row("Until all have replied, ms", few.resumeMs, many.resumeMs)
	return table.Flush()
}

func waitInCrowd(ctx context.Context, plugin string, count int) (c crowd, err error) {
	d, err := newDesk(ctx, plugin)
	if err != nil {
		return c, err
	}
	defer d.stop()
	questions := make([]string, count)
	c.beginMs, err = timeEach(count, func(i int) (err error) {
		questions[i], err = d.begin(ctx, fmt.Sprint("customer-", i), 1, 0)
		return err
	})
	if err != nil {
		return c, err
	}
	c.memoryMB, err = d.memoryWhileWaiting(ctx, count)
	if err != nil {
		return c, err
	}

	d.host.Kill()
	start := time.Now()
	if err := d.serve(ctx); err != nil {
		return c, err
	}
	c.restartMs = harness.Milliseconds(time.Since(start))
	c.restartedMemoryMB, err = d.memoryWhileWaiting(ctx, count)
	if err != nil {
		return c, err
	}

	c.resumeMs, err = timeEach(count, func(i int) error { return d.resume(ctx, fmt.Sprint("customer-", i), questions[i]) })
	if err == nil && d.calls.Load() != int64(count) {
		return c, errors.New("a turn has repeated its model call")
	}
	return c, err
}

func (d *desk) memoryWhileWaiting(ctx context.Context, count int) (megabytes float64, err error) {
	if err := d.awaitWaiting(ctx, count); err != nil {
		return 0, err
	}
	time.Sleep(2 * time.Second) // for a host that would load the turns in the background
	return harness.MemoryMB(d.host.PID(), "VmRSS")
}

// timeEach calls do with 0 to count-1, a few at a time.
func timeEach(count int, do func(i int) error) (ms float64, err error) {
	var next atomic.Int64
	start := time.Now()
	err = harness.Concurrently(8, func(int) error {
		for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
			if err := do(n - 1); err != nil {
				return err
			}
		}
		return nil
	})
	return harness.Milliseconds(time.Since(start)), err
}
