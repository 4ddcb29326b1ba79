package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

const warmUp = 500 * time.Millisecond

// workload is pairs of agents, each pair with window messages in flight.
type workload struct{ pairs, window int }

var few, many, pipelined, lone = workload{8, 1}, workload{64, 1}, workload{8, 32}, workload{1, 32}

func (w workload) trialOf(system string) string {
	return fmt.Sprintf("%s, %d × %d", system, w.pairs, w.window)
}

// system runs a workload in an empty folder and returns messages a second. A
// message counts once it has been sent, received and acknowledged.
type system struct {
	name string
	run  func(ctx context.Context, dir string, w workload) (float64, error)
}

func (s system) under(w workload) trial {
	return trial{name: w.trialOf(s.name), run: func(ctx context.Context, dir string, note func(string, float64)) error {
		rate, err := s.run(ctx, dir, w)
		note(perSecond, rate)
		return err
	}}
}

// counter reads how many messages have got through.
type counter func() (int64, error)

// pair is a sender and its receiver. Each function returns once the system has
// confirmed it.
type pair struct {
	send func(context.Context) error
	// receive waits for up to limit messages, and returns how to acknowledge each.
	receive func(ctx context.Context, limit int) ([]func(context.Context) error, error)
}

// drive keeps each pair's window full until watch returns. A message is in flight from the start of
// its send until its acknowledgement is confirmed.
func drive(ctx context.Context, w workload, newPair func(i int) (pair, error), watch func(counter) (float64, error)) (float64, error) {
	pairs := make([]pair, w.pairs)
	for i := range pairs {
		var err error
		if pairs[i], err = newPair(i); err != nil {
			return 0, err
		}
	}
	ctx, fail := context.WithCancelCause(ctx)
	var acknowledged atomic.Int64
	var all sync.WaitGroup
	loop := func(step func() error) {
		all.Go(func() {
			for ctx.Err() == nil {
				if err := step(); err != nil {
					fail(err)
				}
			}
		})
	}
	for _, p := range pairs {
		inFlight := make(chan struct{}, w.window)
		for range w.window {
			loop(func() error {
				select {
				case inFlight <- struct{}{}:
					return p.send(ctx)
				case <-ctx.Done():
					return nil
				}
			})
		}
		loop(func() error {
			acks, err := p.receive(ctx, w.window)
			var batch sync.WaitGroup
			for _, ack := range acks {
				batch.Go(func() {
					if err := ack(ctx); err != nil {
						fail(err)
						return
					}
					acknowledged.Add(1)
					<-inFlight
				})
			}
			batch.Wait()
			return err
		})
	}
	rate, err := watch(func() (int64, error) { return acknowledged.Load(), context.Cause(ctx) })
	fail(nil)
	all.Wait()
	return rate, err
}

func measure(count counter) (float64, error) {
	time.Sleep(warmUp)
	return rateDuring(count, func() error {
		time.Sleep(*duration)
		return nil
	})
}

// rateDuring measures on past the end of meanwhile if no message has got through by then.
func rateDuring(count counter, meanwhile func() error) (float64, error) {
	before, err := count()
	began := time.Now()
	if err := errors.Join(err, meanwhile()); err != nil {
		return 0, err
	}
	for ended, late := time.Now(), false; time.Since(ended) < harness.Patience; time.Sleep(10 * time.Millisecond) {
		elapsed := time.Since(began)
		if after, err := count(); err != nil || after > before {
			return float64(after-before) / elapsed.Seconds(), err
		}
		if !late {
			late = true
			fmt.Fprintf(os.Stderr, "No message in %v; measuring on.\n", elapsed.Round(time.Millisecond))
		}
	}
	return 0, errors.New("no message got through")
}
