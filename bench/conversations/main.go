// Command conversations measures one agent that serves many conversations: customers who write at once, a long
// conversation, and a great number of conversations. Its LangGraph agent is that of examples/support, so it needs npm.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

var (
	customers     = flag.Int("customers", 30, "customers who write at once")
	modelTime     = flag.Duration("model", 3*time.Second, "the time that the model takes for each of those customers")
	turns         = flag.Int("turns", 1000, "the late turn of a conversation; it is compared with the turn a tenth as far in")
	conversations = flag.Int("conversations", 10_000, "conversations to hold before returning to the first")
)

func main() { harness.Main(run) }

func run(ctx context.Context, scratch string) error {
	if *customers < 1 || *modelTime <= 0 || *turns < 10 || *conversations < 10 {
		return errors.New("-customers and -model must be above 0, and -turns and -conversations at least 10")
	}
	p, err := newProject(scratch)
	if err != nil {
		return err
	}
	for _, measure := range []func(context.Context, project) error{measureCrowd, measureLongConversation, measureManyConversations} {
		if err := measure(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// measureCrowd has all customers write to a host that has just started, with default settings.
func measureCrowd(ctx context.Context, p project) error {
	d, err := p.serve(ctx, langGraph, defaultLimits, &model{delay: *modelTime})
	if err != nil {
		return err
	}
	defer d.stop()
	times := make([]time.Duration, *customers)
	start := time.Now()
	err = harness.Concurrently(*customers, func(i int) error {
		_, err := d.ask(ctx, fmt.Sprint("customer-", i), "Where is my order?")
		times[i] = time.Since(start)
		return err
	})
	if err != nil {
		return err
	}
	last := time.Since(start)
	fmt.Printf("%d customers at once, with a model that takes %v: the first answer came after %.2f s and the last after %.2f s, "+
		"which is %.2f× the model's time.\n\n", *customers, *modelTime, harness.Quantile(times, 0).Seconds(), last.Seconds(),
		float64(last)/float64(*modelTime))
	return nil
}

// turn is what one turn of a conversation cost.
type turn struct{ ms, promptKB float64 }

func measureLongConversation(ctx context.Context, p project) error {
	early, late := *turns/10, *turns
	margin := *turns / 50
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Median around\tTurn %d, ms\tTurn %d, ms\tLate ÷ early\tPrompts, KB\n", early, late)
	for _, a := range []agent{langGraph, llmAgent} {
		all, err := timeTurns(ctx, p, a, late+margin)
		if err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
		around := func(n int) turn {
			window := all[n-1-margin : n+margin]
			return turn{
				ms:       harness.Median(window, func(t turn) float64 { return t.ms }),
				promptKB: harness.Median(window, func(t turn) float64 { return t.promptKB }),
			}
		}
		e, l := around(early), around(late)
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.2f×\t%.0f and %.0f\n", a.name, e.ms, l.ms, l.ms/e.ms, e.promptKB, l.promptKB)
	}
	return table.Flush()
}

// timeTurns writes 2 KB in each turn, so the 64 KiB of history that a model is shown are full after about 30 turns.
func timeTurns(ctx context.Context, p project, a agent, count int) (all []turn, err error) {
	m := new(model)
	d, err := p.serve(ctx, a, raisedLimits, m)
	if err != nil {
		return nil, err
	}
	defer d.stop()
	for i := range count {
		start := time.Now()
		if _, err := d.ask(ctx, "regular", fmt.Sprint(i, strings.Repeat(" and so on", 200))); err != nil {
			return nil, err
		}
		all = append(all, turn{harness.Milliseconds(time.Since(start)), float64(m.promptBytes.Load()) / 1024})
	}
	return all, nil
}

func measureManyConversations(ctx context.Context, p project) error {
	d, err := p.serve(ctx, llmAgent, raisedLimits, new(model))
	if err != nil {
		return err
	}
	defer d.stop()
	if _, err := d.ask(ctx, "first", "Remember this: "+secret); err != nil {
		return err
	}
	var tenths [10]time.Duration
	start := time.Now()
	for i := range tenths {
		began := time.Now()
		if err := openConversations(ctx, d, i**conversations/10, (i+1)**conversations/10); err != nil {
			return err
		}
		tenths[i] = time.Since(began)
	}
	took := time.Since(start)
	answer, err := d.ask(ctx, "first", "What did I tell you?")
	if err != nil {
		return err
	}
	if answer != sawSecret {
		return errors.New("the first conversation was forgotten")
	}
	size, err := d.databaseBytes(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nAfter %d more conversations, llm-agent remembered the first. They took %.1f s, and the last tenth took %.2f× "+
		"the time of the first. The database has %.1f MB, or %.1f KB for each.\n",
		*conversations, took.Seconds(), float64(tenths[9])/float64(tenths[0]), size/(1<<20), size/1024/float64(*conversations))
	return nil
}

// openConversations has one turn in each of the conversations in a range, a few at a time.
func openConversations(ctx context.Context, d *desk, from, to int) error {
	var next atomic.Int64
	next.Store(int64(from))
	return harness.Concurrently(8, func(int) error {
		for n := next.Add(1); n <= int64(to); n = next.Add(1) {
			answer, err := d.ask(ctx, fmt.Sprint("customer-", n), "Where is my order?")
			if err != nil {
				return err
			}
			if answer == sawSecret {
				return errors.New("a prompt had another conversation's text")
			}
		}
		return nil
	})
}
