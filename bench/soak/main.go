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
	relays  = 8
	periods = 10
)

// peaks has the largest sizes seen in one period, in MB.
type peaks struct{ file, log, memory float64 }

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	h, err := startHost(ctx, scratch)
	if err != nil {
		return err
	}
	defer h.Stop()
	if err := startRelays(ctx, h); err != nil {
		return err
	}

	fmt.Println("   After  Messages/s    File, MB     Log, MB  Memory, MB")
	m := monitor{host: h}
	var history [periods]peaks
	start := time.Now()
	for i := range periods {
		handledBefore := m.handled
		began := time.Now()
		p, err := m.watchUntil(ctx, start.Add(*length/periods*time.Duration(i+1)))
		if err != nil {
			return err
		}
		history[i] = p
		perSecond := (m.handled - handledBefore) / time.Since(began).Seconds()
		fmt.Printf("%8v %11.0f %11.1f %11.1f %11.1f\n", time.Since(start).Round(time.Second), perSecond, p.file, p.log, p.memory)
	}

	middle, last := history[periods/2-1], history[periods-1]
	fileGrowth := last.file / middle.file
	logGrowth := last.log / middle.log
	memoryGrowth := last.memory / middle.memory
	fmt.Printf("\n%.0f messages. The end ÷ halfway: file %.2f, log %.2f, memory %.2f.\n", m.handled, fileGrowth, logGrowth, memoryGrowth)
	longEnough := *length >= *retention*10
	if longEnough && max(fileGrowth, logGrowth, memoryGrowth) > 1.25 {
		return errors.New("the host's file, log or memory has not levelled off")
	}
	return nil
}

func startHost(ctx context.Context, dir string) (*harness.Host, error) {
	if err := harness.Build("relay", "-o", filepath.Join(dir, "relay.wasm")); err != nil {
		return nil, err
	}
	settings := fmt.Sprintf("retention: %v\nplugins: {entries: {relay: {replicas: %d, limits: {writesPerSecond: %d}}}}",
		*retention, relays, *rate/relays)
	if err := os.WriteFile(filepath.Join(dir, "macp.yaml"), []byte(settings), 0o644); err != nil {
		return nil, err
	}
	return harness.Serve(ctx, dir, "relay.wasm")
}

// startRelays sends the messages that the relays then pass back and forth.
func startRelays(ctx context.Context, h *harness.Host) error {
	const format = `{"destinationAgentId":"relay-%d","type":"forward","sourceReferences":["relay-%d"],"content":"%256s"}`
	for i := range 4 * relays {
		if err := h.Op(ctx, "send_direct", fmt.Sprintf(format, 1+i%relays, 1+(i+1)%relays, ""), nil); err != nil {
			return err
		}
	}
	return nil
}

// monitor samples a host's metrics, and adds other work between samples.
type monitor struct {
	host *harness.Host
	// handled counts only the plugins' messages: otherWork sends too, but acknowledges nothing.
	handled float64
}

// watchUntil returns the peaks of one period. The period runs past its end until the plugins have handled a message.
func (m *monitor) watchUntil(ctx context.Context, end time.Time) (peaks, error) {
	const mb = 1 << 20
	var p peaks
	handledBefore := m.handled
	began := time.Now()
	for m.handled == handledBefore || time.Now().Before(end) {
		if m.handled == handledBefore && time.Since(began) > harness.StallTimeout {
			return p, errors.New("the plugins have stopped")
		}
		memory, err := harness.MemoryMB(m.host.PID(), "RssAnon")
		if err != nil {
			return p, err
		}
		if err := otherWork(ctx, m.host); err != nil {
			return p, err
		}
		var metrics string
		if err := m.host.Do(ctx, http.MethodGet, "/metrics", "", &metrics); err != nil {
			return p, err
		}
		p.file = max(p.file, metric(metrics, "db_bytes")/mb)
		p.log = max(p.log, metric(metrics, "db_wal_bytes")/mb)
		p.memory = max(p.memory, memory)
		m.handled = metric(metrics, `deliveries_total{event="ack"}`)
		time.Sleep(250 * time.Millisecond)
	}
	return p, nil
}

const shortRun = `{"mode":"live","runtime":{"kind":"soak"},"session":{"modeName":"macp.mode.decision.v1",
	"modeVersion":"1","configurationVersion":"1","ttlMs":1000,"participants":[{"id":"a"},{"id":"b"}]}}`

// otherWork leaves more for retention to remove: a 64 KB message that nobody reads, its receipt and a run.
// It also reads as an open console does.
func otherWork(ctx context.Context, h *harness.Host) error {
	unread := fmt.Sprintf(`{"destinationAgentId":"bench","content":"%65536s","ttlSeconds":1,"idempotencyKey":%q}`, "", rand.Text())
	return errors.Join(
		h.Op(ctx, "send_direct", unread, nil),
		h.Do(ctx, http.MethodPost, "/runs", shortRun, nil),
		h.Do(ctx, http.MethodGet, "/console/api/messages", "", nil),
	)
}

// metric returns one value from the text of /metrics, or 0 if it is not there.
func metric(text, name string) (value float64) {
	_, rest, _ := strings.Cut(text, "\nmacp_"+name+" ")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
