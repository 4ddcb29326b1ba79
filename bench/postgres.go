package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync/atomic"
	"text/tabwriter"

	"github.com/macp-host/macp-host/host"
	"github.com/macp-host/macp-host/internal/testpg"
)

// layout describes several hosts on one PostgreSQL bus. They run in this process, but share no state in it.
type layout struct {
	hosts int
	// apart puts each receiver on another host than its sender.
	apart bool
}

func (l layout) String() string {
	switch {
	case l.hosts == 1:
		return "PostgreSQL, 1 host"
	case l.apart:
		return fmt.Sprintf("PostgreSQL, %d hosts, each pair on two", l.hosts)
	}
	return fmt.Sprintf("PostgreSQL, %d hosts, each pair on one", l.hosts)
}

var (
	layouts = []layout{{hosts: 1}, {hosts: 2}, {hosts: 3}, {hosts: 2, apart: true}, {hosts: 3, apart: true}}
	// schemas counts the runs, so that each gets an empty database schema.
	schemas atomic.Int64
)

func (l layout) run(ctx context.Context, url string, w workload, onAck func()) (float64, error) {
	url += fmt.Sprint("&search_path=bus", schemas.Add(1))
	hosts := make([]*host.Host, l.hosts)
	for i := range hosts {
		h, err := openBus(ctx, url)
		if err != nil {
			return 0, err
		}
		defer h.Close()
		hosts[i] = h
	}
	return drive(ctx, w, func(i int) (pair, error) {
		from, to := hosts[i%l.hosts], hosts[i%l.hosts]
		if l.apart {
			to = hosts[(i+1)%l.hosts]
		}
		return goPair(ctx, i, from, to, onAck)
	}, measure)
}

// traffic returns the statements and round trips for each message, counted from the first acknowledgement.
// It makes a run of its own, because the proxy that counts would slow a timed run.
func (l layout) traffic(ctx context.Context, server *testpg.Server, w workload) (statements, roundTrips float64, err error) {
	proxy, err := server.Proxy()
	if err != nil {
		return 0, 0, err
	}
	defer proxy.Close()
	var messages atomic.Int64
	_, err = l.run(ctx, proxy.URL, w, func() {
		if messages.Add(1) == 1 {
			proxy.Statements.Store(0)
			proxy.RoundTrips.Store(0)
		}
	})
	if err != nil {
		return 0, 0, err
	}
	n := float64(messages.Load())
	return float64(proxy.Statements.Load()) / n, float64(proxy.RoundTrips.Load()) / n, nil
}

// compareStores measures PostgreSQL, with its default settings, beside SQLite.
func compareStores(ctx context.Context, scratch string, filter *regexp.Regexp) error {
	if _, err := os.Stat(*schema); err != nil {
		return errors.Join(errors.New("the baseline needs the schema; see -schema"), err)
	}
	server, err := testpg.Launch()
	if err != nil {
		return err
	}
	defer server.Close()
	layouts = slices.DeleteFunc(layouts, func(l layout) bool { return !filter.MatchString(l.String()) })
	w := manyPairs
	systems := []system{{schemaSQL, runSQL}, {"SQLite, 1 host", runGoAPI}}
	firstLayout := len(systems)
	for _, l := range layouts {
		systems = append(systems, system{l.String(), func(ctx context.Context, _ string, w workload) (float64, error) {
			return l.run(ctx, server.URL(), w, func() {})
		}})
	}
	var trials []trial
	for _, s := range systems {
		trials = append(trials, s.trial(w))
	}
	r, err := measureAll(ctx, scratch, trials)
	if err != nil {
		return err
	}
	median := func(name string) float64 { return r.median(rate(name, w)) }
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "64 × 1\tMessages a second\tTimes the first\tStatements a message\tRound trips a message")
	for i, s := range systems {
		fmt.Fprintf(table, "%s\t%.0f\t%.1f×\t", s.name, median(s.name), median(s.name)/median(schemaSQL))
		if i >= firstLayout {
			statements, roundTrips, err := layouts[i-firstLayout].traffic(ctx, server, w)
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "%.2f\t%.2f", statements, roundTrips)
		}
		fmt.Fprintln(table)
	}
	fmt.Printf("\nMedian of %d × %v. The server and all hosts share %d cores.\n\n", *rounds, *duration, runtime.NumCPU())
	return table.Flush()
}
