// Command turns measures what durable turns cost: a great number of them that wait for answers, and the
// size of a long turn's journal and the time to replay it. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"path/filepath"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	waiting = flag.Int("waiting", 10_000, "turns that wait at once; they are compared with a tenth as many")
	calls   = flag.Int("calls", 1000, "model calls in the longest turn; it is compared with a tenth and a hundredth as many")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	if *waiting < 10 || *calls < 100 {
		return errors.New("-waiting must be at least 10, and -calls at least 100")
	}
	plugin, err := filepath.Abs(filepath.Join(scratch, "clerk.wasm"))
	if err != nil {
		return err
	}
	if err := harness.Build("turns/clerk", "-o", plugin); err != nil {
		return err
	}
	if err := measureWaiting(ctx, plugin); err != nil {
		return err
	}
	return measureLongTurns(ctx, plugin)
}
