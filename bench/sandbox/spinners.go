package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

const (
	emptyJob = "nothing"
	longJob  = "100 ms of work, then 300 operations"
)

// startSpinners loads four replicas, and sends each into an endless loop.
func startSpinners(ctx context.Context, h *host.Host, sender *host.Agent, wasm string) error {
	const spinners, hourMs = 4, 3_600_000
	options := host.PluginOptions{ID: "spinner", Replicas: spinners, Limits: abi.Limits{CPUMs: hourMs, TimeoutMs: hourMs}}
	if err := h.Load(ctx, wasm, options); err != nil {
		return err
	}
	for i := range spinners {
		spin := abi.SendDirectInput{DestinationAgentID: fmt.Sprint("spinner-", i+1), Draft: abi.Draft{Content: "spin"}}
		if _, err := sender.SendDirect(ctx, spin); err != nil {
			return err
		}
	}
	return nil
}

// compareBesideSpinners prints a healthy plugin's reply times, before and after the spinners start.
func compareBesideSpinners(healthy worker, start func() error) error {
	idle, err := timeReplies(healthy)
	if err != nil {
		return err
	}
	if err := start(); err != nil {
		return err
	}
	busy, err := timeReplies(healthy)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nA healthy plugin's reply after\tIdle\tBeside four spinners\tRatio")
	row := func(job string, q float64) {
		before := harness.Quantile(idle[job], q)
		after := harness.Quantile(busy[job], q)
		fmt.Fprintf(table, "%s, p%.0f\t%v\t%v\t%.2f×\n",
			job, 100*q, before.Round(time.Microsecond), after.Round(time.Microsecond), after.Seconds()/before.Seconds())
	}
	row(emptyJob, 0.5)
	row(emptyJob, 0.99)
	row(longJob, 0.5)
	return table.Flush()
}

// timeReplies returns the reply times for the empty job and the long job.
func timeReplies(work worker) (map[string][]time.Duration, error) {
	times := map[string][]time.Duration{}
	for job, count := range map[string]int{emptyJob: *replies, longJob: *rounds} {
		for range count {
			time.Sleep(time.Millisecond) // so that each question finds the host at rest
			start := time.Now()
			if _, err := work(job); err != nil {
				return nil, err
			}
			times[job] = append(times[job], time.Since(start))
		}
	}
	return times, nil
}
