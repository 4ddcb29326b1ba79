// Command kills is a soak test of durable turns. It kills a busy host again and again, and checks that each conversation
// ends with one payment and one reply. It then checks that the same test fails with the journal off. It needs npm.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	kills        = flag.Int("kills", 1000, "how often to kill the host")
	controlKills = flag.Int("control", 30, "how often to kill the host that has no journal")
	openOrders   = flag.Int("conversations", 24, "conversations in progress at any time")
	maxRequests  = flag.Int64("requests", 40, "the most requests that a host makes before its kill is due")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	if *kills < 1 || *controlKills < 1 || *openOrders < 1 || *maxRequests < 1 {
		return errors.New("-kills, -control, -conversations and -requests must be at least 1")
	}
	plugins, err := buildPlugins(scratch)
	if err != nil {
		return err
	}
	fmt.Println("With the journal:")
	durable, err := soak(ctx, project{parent: scratch, plugins: plugins, journal: true}, *kills)
	if err != nil {
		return err
	}
	fmt.Println("\nWith journal: false:")
	control, err := soak(ctx, project{parent: scratch, plugins: plugins}, *controlKills)
	switch {
	case err != nil:
		return err
	case len(durable) > 0:
		return errors.New("the host has broken its promise")
	case control[paidTwice] == nil || control[askedAgain] == nil:
		return errors.New("the checks do not notice that the journal is off")
	}
	return nil
}

// soak kills the host so many times, lets a last host finish the conversations, and prints a report.
func soak(ctx context.Context, p project, kills int) (faults, error) {
	l := newLedger()
	s := &shop{ledger: l}
	server := httptest.NewUnstartedServer(s.routes())
	server.Config.ConnState = s.trackConnection
	server.Start()
	defer server.Close()
	if err := p.create(server.URL); err != nil {
		return nil, err
	}
	start := time.Now()
	for n := 1; n <= kills; n++ {
		if err := serveUntilKilled(ctx, p, s); err != nil {
			return nil, err
		}
		if err := errors.Join(s.awaitQuiet(ctx, server.URL), p.readStoredAnswers(ctx, l)); err != nil {
			return nil, err
		}
		if n%100 == 0 {
			fmt.Printf("%5d kills in %v: %s\n", n, time.Since(start).Round(time.Second), l.progress())
		}
	}
	if err := serveUntilDone(ctx, p, l); err != nil {
		return nil, err
	}
	return l.report(kills), nil
}

// serveUntilKilled measures a host's life in requests, so that a slow machine gets as far between two kills as a fast one.
func serveUntilKilled(ctx context.Context, p project, s *shop) error {
	due := s.requests.Load() + rand.N(*maxRequests+1)
	h, err := p.serve(ctx)
	if err != nil {
		return err
	}
	stop := backend{h, s.ledger}.start(ctx, *openOrders)
	defer stop()
	defer h.Kill()
	for deadline := time.Now().Add(harness.StallTimeout); s.requests.Load() < due; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the agents have stopped")
		}
	}
	time.Sleep(rand.N(maxDelay))
	return nil
}

func serveUntilDone(ctx context.Context, p project, l *ledger) error {
	h, err := p.serve(ctx)
	if err != nil {
		return err
	}
	defer h.Stop()
	stop := backend{h, l}.start(ctx, 0)
	defer stop()
	for deadline := time.Now().Add(harness.StallTimeout); l.unanswered() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(time.Second) // for a second payment or reply to show
	return nil
}
