// Command soak keeps a host busy with retention on, and shows whether its file and its memory level off. It needs Linux.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	length    = flag.Duration("time", 20*time.Minute, "how long to run")
	retention = flag.Duration("retention", 2*time.Minute, "the host's setting")
	rate      = flag.Int("rate", 1000, "the plugins' messages a second; 0 for as many as they can")
)

const (
	relays = 8
	rows   = 10
)

// sample has the peaks of one stretch, in MB.
type sample struct{ file, log, memory float64 }

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	settings := fmt.Sprintf("retention: %v\nplugins: {entries: {relay: {replicas: %d, limits: {writesPerSecond: %d}}}}", *retention, relays, *rate/relays)
	if err := errors.Join(harness.Build("relay", "-o", filepath.Join(scratch, "relay.wasm")), os.WriteFile(filepath.Join(scratch, "macp.yaml"), []byte(settings), 0o644)); err != nil {
		return err
	}
	h, err := harness.Serve(ctx, scratch, "relay.wasm")
	if err != nil {
		return err
	}
	defer h.Stop()
	for i := range 4 * relays {
		serve := fmt.Sprintf(`{"destinationAgentId":"relay-%d","type":"serve","sourceReferences":["relay-%d"],"content":"%256s"}`, 1+i%relays, 1+(i+1)%relays, "")
		if err := h.Do(ctx, http.MethodPost, "/v1/ops/send_direct", serve, nil); err != nil {
			return err
		}
	}

	fmt.Println("   After  Messages/s    File, MB     Log, MB  Memory, MB")
	var samples [rows]sample
	var handled float64 // by the plugins alone: otherWork sends too, but acknowledges nothing
	for i, start := 0, time.Now(); i < rows; i++ {
		s, before, began, end := &samples[i], handled, time.Now(), start.Add(*length/rows*time.Duration(i+1))
		// A stretch goes on until it has a message.
		for ; handled == before || time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
			if handled == before && time.Since(began) > harness.Patience {
				return errors.New("the plugins have stopped")
			}
			var metrics string
			memory, err := harness.MemoryMB(h.PID(), "RssAnon")
			if err := errors.Join(err, otherWork(ctx, h), h.Do(ctx, http.MethodGet, "/metrics", "", &metrics)); err != nil {
				return err
			}
			*s = sample{max(s.file, metric(metrics, "db_bytes")/(1<<20)), max(s.log, metric(metrics, "db_wal_bytes")/(1<<20)), max(s.memory, memory)}
			handled = metric(metrics, `deliveries_total{event="ack"}`)
		}
		fmt.Printf("%8v %11.0f %11.1f %11.1f %11.1f\n", time.Since(start).Round(time.Second), (handled-before)/time.Since(began).Seconds(), s.file, s.log, s.memory)
	}
	middle, last := samples[rows/2-1], samples[rows-1]
	fmt.Printf("\n%.0f messages. The end ÷ halfway: file %.2f, log %.2f, memory %.2f.\n", handled, last.file/middle.file, last.log/middle.log, last.memory/middle.memory)
	if *length >= 10**retention && max(last.file/middle.file, last.log/middle.log, last.memory/middle.memory) > 1.25 {
		return errors.New("it has not levelled off")
	}
	return nil
}

// otherWork leaves behind 64 KB of mail that nobody reads, its receipt and a run, and reads as an open console does.
func otherWork(ctx context.Context, h *harness.Host) error {
	return errors.Join(
		h.Do(ctx, http.MethodPost, "/v1/ops/send_direct", fmt.Sprintf(`{"destinationAgentId":"bench","content":"%65536s","ttlSeconds":1,"idempotencyKey":%q}`, "", rand.Text()), nil),
		h.Do(ctx, http.MethodPost, "/runs", `{"mode":"live","runtime":{"kind":"soak"},"session":{"modeName":"macp.mode.decision.v1",
			"modeVersion":"1","configurationVersion":"1","ttlMs":1000,"participants":[{"id":"a"},{"id":"b"}]}}`, nil),
		h.Do(ctx, http.MethodGet, "/console/api/messages", "", nil),
	)
}

func metric(text, name string) (value float64) {
	_, rest, _ := strings.Cut(text, "\nmacp_"+name+" ")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
