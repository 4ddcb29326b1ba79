// Command bench measures the bus beside its peers, in one run, and checks the
// figures against the project's targets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	duration = flag.Duration("time", 3*time.Second, "how long each measurement lasts")
	rounds   = flag.Int("rounds", 3, "measurements of each figure; the median is shown")
	schema   = flag.String("schema", "../../shared/data/macp.schema.json", "the MACP v1 schema, whose SQL is one of the systems")
	only     = flag.String("only", "", "a regular expression for the trials to run")
	postgres = flag.Bool("postgres", false, "compare the two stores, and 1 to 3 hosts; the server's folder is in TMPDIR")
	finished = flag.Int("finished", 1_000_000, "finished deliveries in the large file")
	agents   = flag.Int("agents", 10_000, "idle agents; start-up is compared with a tenth of them")
	idleFor  = flag.Duration("idle", 75*time.Second, "how long they are left alone before they are measured")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

var content = strings.Repeat("0123456789abcdef", 16)

// recorder records one figure of a trial. The unit also tells the trial's figures apart.
type recorder func(unit string, value float64)

// trial is one experiment. It runs in an empty folder, and records one or more figures.
type trial struct {
	name string
	run  func(ctx context.Context, dir string, record recorder) error
	// once makes a trial run only in the last round, because it takes minutes.
	once bool
}

// figure identifies one measured quantity.
type figure struct{ trial, unit string }

// results has each figure's value in every round.
type results struct {
	order  []figure
	values map[figure][]float64
}

func (r *results) add(f figure, value float64) {
	if r.values[f] == nil {
		r.order = append(r.order, f)
	}
	r.values[f] = append(r.values[f], value)
}

func (r *results) median(f figure) float64 { return harness.Quantile(r.values[f], 0.5) }

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	filter, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if *postgres {
		return compareStores(ctx, scratch, filter)
	}
	trials := slices.DeleteFunc(allTrials(scratch), func(t trial) bool { return !filter.MatchString(t.name) })
	r, err := measureAll(ctx, scratch, trials)
	if err != nil {
		return err
	}
	fmt.Printf("\nMessages of %d bytes. The median of %d × %v on %d cores, %s %s/%s.\n\n",
		len(content), *rounds, *duration, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return report(r)
}

// allTrials lists the trials. Trials that are compared run next to each other, so that a slow period of the machine affects both.
func allTrials(scratch string) (trials []trial) {
	relay := relay(sync.OnceValues(func() (string, error) {
		wasm, _ := filepath.Abs(filepath.Join(scratch, "relay.wasm"))
		return wasm, harness.Build("relay", "-o", wasm)
	}))
	systems := []system{
		{syncedBroker, jetStream{syncAlways: true}.run},
		{plugins, relay.pairs},
		{goAPI, runGoAPI},
		{largeFile, onLargeFile(filepath.Join(scratch, "large"))},
		{schemaSQL, runSQL},
		{"JetStream, sync always, a log for each pair", jetStream{syncAlways: true, logPerPair: true}.run},
		{"JetStream, default", jetStream{}.run},
	}
	if _, err := os.Stat(*schema); err != nil {
		fmt.Fprintf(os.Stderr, "Leaving out the schema's SQL: %v (see -schema)\n", err)
		systems = slices.DeleteFunc(systems, func(s system) bool { return s.name == schemaSQL })
	}
	for _, w := range []workload{fewPairs, manyPairs, pipelined} {
		for _, s := range systems {
			trials = append(trials, s.trial(w))
			if s.name == plugins && w == pipelined {
				trials = append(trials, relay.ring(broadcast, false), relay.ring(fanOut, true))
			}
		}
	}
	return append(trials,
		system{goAPI, runGoAPI}.trial(singlePair),
		system{backlog, runBehindBacklog}.trial(singlePair),
		trial{name: pluginLatency, run: relay.latency},
		trial{name: brokerLatency, run: jetStream{syncAlways: true}.latency},
		trial{name: "Idle latency, JetStream, default", run: jetStream{}.latency},
		trial{name: waking, run: relay.waking},
		trial{name: outsideWriter, run: besideOutsideWriter, once: true},
		trial{name: startUp, run: relay.startUp},
		trial{name: idleAgents, run: relay.idle, once: true},
	)
}

func measureAll(ctx context.Context, scratch string, trials []trial) (*results, error) {
	r := &results{values: map[figure][]float64{}}
	for round := range *rounds {
		for _, t := range trials {
			if t.once && round < *rounds-1 {
				continue
			}
			dir, err := os.MkdirTemp(scratch, "")
			if err != nil {
				return nil, err
			}
			runtime.GC() // so that this trial does not pay for the previous trial's garbage
			err = t.run(ctx, dir, func(unit string, value float64) {
				r.add(figure{t.name, unit}, value)
				fmt.Fprintf(os.Stderr, "round %d  %-58s %8s %s\n", round+1, t.name, formatNumber(value), unit)
			})
			if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return r, nil
}
