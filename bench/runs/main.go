// Command runs measures the release example's four-agent decision, from the
// request to the Commitment, with Go plugins and with worker processes. It needs python3.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	rounds = flag.Int("rounds", 21, "decisions by each kind of agent, in turns; the median is shown")
	atOnce = flag.Int("at-once", 1000, "runs to start together, with plugins")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	if err := writeProject(ctx, scratch); err != nil {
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

	alone, err := compareVariants(ctx, h)
	if err != nil {
		return err
	}
	start := time.Now()
	err = harness.Concurrently(*atOnce, func(int) error {
		_, err := timeDecision(ctx, h, pluginVariant)
		return err
	})
	if err != nil {
		return err
	}
	took := time.Since(start)
	fmt.Printf("\n%d runs at once all came to their Commitment, in %.1f s: each took %.2f× the time of one alone.\n",
		*atOnce, took.Seconds(), float64(took)/float64(*atOnce)/float64(alone))
	return nil
}

// compareVariants prints the time of a decision by each variant, and returns the median time with plugins.
func compareVariants(ctx context.Context, h *harness.Host) (time.Duration, error) {
	variants := append([]variant{pluginVariant}, workerVariants...)
	times := map[variant][]time.Duration{}
	for round := range *rounds + 1 {
		for _, v := range variants {
			took, err := timeDecision(ctx, h, v)
			if err != nil {
				return 0, fmt.Errorf("%s: %w", v.name, err)
			}
			if round > 0 { // the first round starts instances and fills caches
				times[v] = append(times[v], took)
			}
			time.Sleep(200 * time.Millisecond) // so that workers which are exiting do not slow the next variant
		}
	}
	const precision = 100 * time.Microsecond
	withPlugins := harness.Quantile(times[pluginVariant], 0.5)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "From request to Commitment\tMedian\tSlowest\t÷ plugins")
	for _, v := range variants {
		median := harness.Quantile(times[v], 0.5)
		slowest := slices.Max(times[v])
		ratio := float64(median) / float64(withPlugins)
		fmt.Fprintf(table, "%s\t%v\t%v\t%.1f×\n", v.name, median.Round(precision), slowest.Round(precision), ratio)
	}
	return withPlugins, table.Flush()
}

// timeDecision starts a run, and returns how long it took to read the run's Commitment.
func timeDecision(ctx context.Context, h *harness.Host, v variant) (time.Duration, error) {
	start := time.Now()
	request := fmt.Sprintf(`{"scenarioRef":"release/go-no-go@1.0.0","templateId":%q}`, v.template)
	var started struct{ ControlPlane struct{ RunID string } }
	if err := h.Do(ctx, http.MethodPost, "/examples/run", request, &started); err != nil {
		return 0, err
	}
	var afterSeq int64
	for {
		var events []abi.RunEvent
		path := fmt.Sprintf("/runs/%s/events?afterSeq=%d&waitMs=60000", started.ControlPlane.RunID, afterSeq)
		if err := h.Do(ctx, http.MethodGet, path, "", &events); err != nil {
			return 0, err
		}
		for _, e := range events {
			afterSeq = e.Seq
			switch {
			case e.Type == abi.EventDecisionFinalized && strings.Contains(string(e.Data), `"action":"ship"`):
				return time.Since(start), nil
			case e.Type == abi.EventDecisionFinalized, e.Type == abi.EventWorkerFailed, e.Type == "run.failed":
				return 0, fmt.Errorf("%s: %s", e.Type, e.Data)
			}
		}
	}
}
