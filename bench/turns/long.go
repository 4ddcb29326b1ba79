package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// longTurn is what one turn of many model calls cost.
type longTurn struct{ promptKB, storedKB, runMs, resumeMs float64 }

const rounds = 3

func measureLongTurns(ctx context.Context, plugin string) error {
	d, err := newDesk(ctx, plugin)
	if err != nil {
		return err
	}
	defer d.stop()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nCalls\tSteps in a prompt\tPrompts, KB\tStored, KB\tFirst run, ms\tResume, ms")
	for _, kept := range []int{*calls, 5} {
		var previous []longTurn
		for _, count := range []int{*calls / 100, *calls / 10, *calls} {
			samples := make([]longTurn, rounds)
			for i := range samples {
				samples[i], err = d.runLongTurn(ctx, count, kept)
				if err != nil {
					return err
				}
			}
			fmt.Fprintf(table, "%d\t%d%s\n", count, min(count, kept), cells(samples, previous))
			previous = samples
		}
	}
	return table.Flush()
}

// cells formats each median, with its ratio to that of the previous row.
func cells(samples, previous []longTurn) (text string) {
	for _, measure := range []func(longTurn) float64{
		func(t longTurn) float64 { return t.promptKB },
		func(t longTurn) float64 { return t.storedKB },
		func(t longTurn) float64 { return t.runMs },
		func(t longTurn) float64 { return t.resumeMs },
	} {
		median := harness.Median(samples, measure)
		text += fmt.Sprintf("\t%.0f", median)
		if previous != nil {
			text += fmt.Sprintf(" (%.1f×)", median/harness.Median(previous, measure))
		}
	}
	return text
}

func (d *desk) runLongTurn(ctx context.Context, count, kept int) (t longTurn, err error) {
	d.calls.Store(0)
	d.promptBytes.Store(0)
	start := time.Now()
	questionID, err := d.begin(ctx, "long", count, kept)
	if err != nil {
		return t, err
	}
	t.runMs = harness.Milliseconds(time.Since(start))
	if err := d.awaitWaiting(ctx, 1); err != nil {
		return t, err
	}
	start = time.Now()
	if err := d.resume(ctx, "long", questionID); err != nil {
		return t, err
	}
	t.resumeMs = harness.Milliseconds(time.Since(start))
	if d.calls.Load() != int64(count) {
		return t, errors.New("the turn has repeated a model call")
	}
	t.promptKB = float64(d.promptBytes.Load()) / 1024
	stored, err := d.number(ctx, `SELECT bytes FROM macp_host_journals ORDER BY started_ms DESC LIMIT 1`)
	t.storedKB = float64(stored) / 1024
	return t, err
}
