// Package harness has the code that the benchmarks share.
package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/cli"
)

// StallTimeout is how long a system may do nothing before it counts as stuck. On a slow disk, seconds are common.
const StallTimeout = time.Minute

var parent = flag.String("dir", ".", "where to put the databases; it must be on a real disk")

// Main parses the flags, and runs a benchmark with a scratch folder that is removed afterwards.
func Main(run func(ctx context.Context, scratch string) error) {
	if len(os.Args) > 1 && os.Args[1] == "serve" { // Serve starts this program again as the host
		os.Exit(cli.Main(os.Args[1:]))
	}
	flag.Parse()
	if err := runInScratch(run); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runInScratch(run func(ctx context.Context, scratch string) error) error {
	scratch, err := os.MkdirTemp(*parent, ".bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	return run(context.Background(), scratch)
}

// Build runs "macp-host plugins build" with these arguments.
func Build(args ...string) error {
	if cli.Main(append([]string{"plugins", "build"}, args...)) != 0 {
		return errors.New("the plugin did not build; run this in the folder bench")
	}
	return nil
}

// MemoryMB reads a field of a process's status on Linux, such as VmRSS.
func MemoryMB(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	return kB / 1024, err
}

// CPUTime returns the processor time that a process has used on Linux, to a hundredth of a second.
func CPUTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	var user, system int64
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	return time.Duration(user+system) * 10 * time.Millisecond, err
}

// Milliseconds converts a duration, and keeps the fraction.
func Milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// Quantile returns the value that the share q of the values lie below.
func Quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// Median returns the median of one measure across the samples.
func Median[Sample any](samples []Sample, measure func(Sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = measure(s)
	}
	return Quantile(values, 0.5)
}

// Concurrently calls do with 0 to n-1, all at once, and joins the errors.
func Concurrently(n int, do func(i int) error) error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = do(i) })
	}
	calls.Wait()
	return errors.Join(errs...)
}
