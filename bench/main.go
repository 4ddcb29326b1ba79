// Command bench measures the bus beside its peers, in one run. A message counts
// once it has been sent, received and acknowledged.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// workload is pairs of agents, each pair with window messages in flight.
type workload struct{ pairs, window int }

func (w workload) String() string { return fmt.Sprintf("%d pairs × %d", w.pairs, w.window) }

var (
	workloads = []workload{{8, 1}, {64, 1}, {8, 32}}
	content   = strings.Repeat("0123456789abcdef", 16)
)

// system runs a workload in an empty folder and returns messages a second.
type system struct {
	name string
	run  func(ctx context.Context, dir string, w workload) (float64, error)
}

var (
	duration = flag.Duration("time", 3*time.Second, "how long each measurement lasts")
	rounds   = flag.Int("rounds", 3, "measurements of each figure; the median is shown")
	schema   = flag.String("schema", "../../shared/data/macp.schema.json", "the MACP v1 schema, whose SQL is one of the systems")
	only     = flag.String("only", "", "a regular expression for the systems to run")
	postgres = flag.Bool("postgres", false, "compare the two stores, and 1 to 3 hosts; the server's folder is in TMPDIR")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

const (
	baseline  = "JetStream, sync always"
	schemaSQL = "The schema's SQL, a transaction each"
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	filter, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if *postgres {
		return compareStores(ctx, scratch, filter)
	}
	systems := []system{
		{"macp-host, Go API", runGoAPI},
		{"macp-host, Go plugins at both ends", pluginRunner(scratch)},
		{baseline, jetStream{syncAlways: true}.run},
		{"JetStream, sync always, a log for each pair", jetStream{syncAlways: true, logPerPair: true}.run},
		{"JetStream, default (no sync before reply)", jetStream{}.run},
	}
	if _, err := os.Stat(*schema); err == nil {
		systems = append(systems, system{schemaSQL, runSQL})
	} else {
		fmt.Fprintf(os.Stderr, "Leaving out the schema's SQL: %v (see -schema)\n", err)
	}
	systems = slices.DeleteFunc(systems, func(s system) bool { return !filter.MatchString(s.name) })
	rates, err := measureAll(ctx, scratch, systems)
	if err == nil {
		report(systems, rates)
	}
	return err
}

type cell struct {
	system string
	workload
}

// measureAll interleaves the systems, so that a slow spell of the disk hits them all.
func measureAll(ctx context.Context, scratch string, systems []system) (map[cell][]float64, error) {
	rates := map[cell][]float64{}
	for round := range *rounds {
		for _, w := range workloads {
			for _, s := range systems {
				dir, err := os.MkdirTemp(scratch, "")
				if err != nil {
					return nil, err
				}
				rate, err := s.run(ctx, dir, w)
				if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
					return nil, fmt.Errorf("%s, %v: %w", s.name, w, err)
				}
				fmt.Fprintf(os.Stderr, "round %d  %-13v %-44s %7.0f/s\n", round+1, w, s.name, rate)
				rates[cell{s.name, w}] = append(rates[cell{s.name, w}], rate)
			}
		}
	}
	return rates, nil
}

func report(systems []system, rates map[cell][]float64) {
	median := func(c cell) float64 { return harness.Quantile(rates[c], 0.5) }
	fmt.Printf("\nMessages a second, %d bytes each; in brackets, times %q.\nMedian of %d × %v on %d cores, %s %s/%s.\n\n",
		len(content), baseline, *rounds, *duration, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "Pairs × messages in flight")
	for _, w := range workloads {
		fmt.Fprintf(table, "\t%v", w)
	}
	for _, s := range systems {
		fmt.Fprint(table, "\n", s.name)
		for _, w := range workloads {
			fmt.Fprintf(table, "\t%6.0f", median(cell{s.name, w}))
			if base := (cell{baseline, w}); rates[base] != nil {
				fmt.Fprintf(table, " (%.2f×)", median(cell{s.name, w})/median(base))
			}
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}
