// Command console times each view of the web console in Chromium, on a small bus
// and on a large one. It needs chromium, and "npm install" in the root of the checkout.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	deliveries = flag.Int("deliveries", 1_000_000, "deliveries on the large bus; the small one has a thousandth")
	agents     = flag.Int("agents", 1000, "agents on the large bus; the small one has 10")
	rounds     = flag.String("rounds", "5", "visits to each view; the median is shown")
)

//go:embed fill.sql
var fill string

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	browse := exec.CommandContext(ctx, "node", "console/browse.js", chromium, harness.Key, *rounds)
	for i, size := range []struct{ deliveries, agents int }{{*deliveries / 1000, 10}, {*deliveries, *agents}} {
		file := fmt.Sprint(i, ".db")
		h, err := harness.Serve(ctx, scratch, "--db", file)
		if err != nil {
			return err
		}
		defer h.Stop()
		db, err := sql.Open("sqlite", filepath.Join(scratch, file)+"?_pragma=busy_timeout(5000)&_pragma=cache_size(-1000000)")
		if err != nil {
			return err
		}
		_, err = db.ExecContext(ctx, fill, sql.Named("deliveries", size.deliveries), sql.Named("agents", size.agents))
		if err := errors.Join(err, db.Close()); err != nil {
			return err
		}
		browse.Args = append(browse.Args, h.URL)
	}
	browse.Stdout, browse.Stderr = os.Stdout, os.Stderr
	return browse.Run()
}
