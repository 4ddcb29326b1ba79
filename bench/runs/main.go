// Command runs measures the release example's four-agent decision, from the
// request to the Commitment, with Go plugins and with worker processes. It needs python3.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	rounds = flag.Int("rounds", 21, "decisions by each cast, in turns; the median is shown")
	atOnce = flag.Int("at-once", 1000, "runs to start together, with plugins")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	casts, err := setUp(ctx, scratch)
	if err != nil {
		return err
	}
	var plugins []string
	for _, agent := range agents {
		plugins = append(plugins, agent+".wasm")
	}
	h, err := harness.Serve(ctx, scratch, plugins...)
	if err != nil {
		return err
	}
	defer h.Stop()

	times := make([][]time.Duration, len(casts))
	for round := range *rounds + 1 {
		for i, cast := range casts {
			took, err := decide(ctx, h, cast.template)
			if err != nil {
				return fmt.Errorf("%s: %w", cast.name, err)
			}
			if round > 0 { // the first starts instances and fills caches
				times[i] = append(times[i], took)
			}
			time.Sleep(200 * time.Millisecond) // so that workers which are exiting do not slow the next cast
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "From request to Commitment\tMedian\tSlowest\t÷ plugins")
	for i, cast := range casts {
		median := harness.Quantile(times[i], 0.5)
		fmt.Fprintf(table, "%s\t%v\t%v\t%.1f×\n", cast.name, median.Round(100*time.Microsecond), slices.Max(times[i]).Round(100*time.Microsecond),
			float64(median)/float64(harness.Quantile(times[0], 0.5)))
	}
	if err := table.Flush(); err != nil {
		return err
	}

	start, failures := time.Now(), make([]error, *atOnce)
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() { _, failures[i] = decide(ctx, h, casts[0].template) })
	}
	all.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	took := time.Since(start)
	fmt.Printf("\n%d runs at once all came to their Commitment, in %.1f s: each took %.2f× the time of one alone.\n",
		*atOnce, took.Seconds(), float64(took)/float64(*atOnce)/float64(harness.Quantile(times[0], 0.5)))
	return nil
}
