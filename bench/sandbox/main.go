// Command sandbox measures what metering costs a Go guest, and what spinning
// plugins cost a healthy one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

var (
	rounds  = flag.Int("rounds", 15, "runs of each job; the median is shown")
	replies = flag.Int("replies", 2000, "replies to time, idle and beside the spinners")

	jobs = []string{"JSON", "sort", "regexp", "maps", "deflate", "SHA-256", "recursion"}
)

func main() { harness.Main(run) }

// worker does a job, and returns the guest's answer.
type worker func(job string) (string, error)

func run(ctx context.Context, scratch string) error {
	wasm := filepath.Join(scratch, "worker.wasm")
	if err := harness.Build("sandbox/worker", "-o", wasm); err != nil {
		return err
	}
	h, err := host.Open(ctx, host.Options{
		DB:            filepath.Join(scratch, "bus.db"),
		ShutdownGrace: time.Nanosecond, // the spinners never finish
		Logger:        slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer h.Close()
	go func() { _ = h.Run(ctx) }()
	me, err := h.Register(ctx, "me", abi.RegisterInput{})
	if err != nil {
		return err
	}
	if err := h.Load(ctx, wasm, host.PluginOptions{Limits: abi.Limits{WritesPerSecond: new(0)}}); err != nil {
		return err
	}
	metered := func(job string) (string, error) {
		reply, err := me.Ask(ctx, "worker", abi.Draft{Content: job})
		return reply.Content, err
	}
	bare, bareErr := underExtism(ctx, wasm, 0)
	timed, timedErr := underExtism(ctx, wasm, time.Hour)
	if err := errors.Join(bareErr, timedErr); err != nil {
		return err
	}
	fmt.Printf("%d cores, %s %s/%s.\n\n", runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if err := compareMetering(bare, metered, timed); err != nil {
		return err
	}
	return compareBesideSpinners(metered, func() error { return startSpinners(ctx, h, me, wasm) })
}
