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

// workload describes a number of pairs of agents. Each pair keeps a window of messages in flight.
type workload struct{ pairs, window int }

var (
	fewPairs   = workload{pairs: 8, window: 1}
	manyPairs  = workload{pairs: 64, window: 1}
	pipelined  = workload{pairs: 8, window: 32}
	singlePair = workload{pairs: 1, window: 32}
)

func (w workload) trialName(system string) string {
	return fmt.Sprintf("%s, %d × %d", system, w.pairs, w.window)
}

// system runs a workload in an empty folder and returns messages a second. A
// message counts once it has been sent, received and acknowledged.
type system struct {
	name string
	run  func(ctx context.Context, dir string, w workload) (float64, error)
}

func (s system) trial(w workload) trial {
	return trial{name: w.trialName(s.name), run: func(ctx context.Context, dir string, record recorder) error {
		rate, err := s.run(ctx, dir, w)
		if err != nil {
			return err
		}
		record(perSecond, rate)
		return nil
	}}
}

// counter reads how many messages have got through.
type counter func() (int64, error)

// ackFunc acknowledges one message.
type ackFunc func(context.Context) error

// pair is a sender and its receiver. Each function returns once the system has
// confirmed the action.
type pair struct {
	send func(context.Context) error
	// receive waits for up to limit messages, and returns how to acknowledge each.
	receive func(ctx context.Context, limit int) ([]ackFunc, error)
}

// drive keeps each pair's window full until watch returns. A message is in flight from the start of
// its send until its acknowledgement is confirmed.
func drive(ctx context.Context, w workload, newPair func(i int) (pair, error), watch func(counter) (float64, error)) (float64, error) {
	pairs := make([]pair, w.pairs)
	for i := range pairs {
		p, err := newPair(i)
		if err != nil {
			return 0, err
		}
		pairs[i] = p
	}
	ctx, stop := context.WithCancelCause(ctx)
	d := &driver{stop: stop}
	for _, p := range pairs {
		d.start(ctx, p, w.window)
	}
	rate, err := watch(func() (int64, error) { return d.acknowledged.Load(), context.Cause(ctx) })
	stop(nil)
	d.loops.Wait()
	return rate, err
}

// driver runs the senders and receivers of a workload. The first error stops them all.
type driver struct {
	stop         context.CancelCauseFunc
	loops        sync.WaitGroup
	acknowledged atomic.Int64
}

// start runs one receiving loop for a pair, and one sending loop for each place in its window.
func (d *driver) start(ctx context.Context, p pair, window int) {
	inFlight := make(chan struct{}, window)
	for range window {
		d.repeat(ctx, func() error {
			select {
			case inFlight <- struct{}{}:
				return p.send(ctx)
			case <-ctx.Done():
				return nil
			}
		})
	}
	d.repeat(ctx, func() error {
		acks, err := p.receive(ctx, window)
		if err != nil {
			return err
		}
		var batch sync.WaitGroup
		for _, ack := range acks {
			batch.Go(func() {
				if err := ack(ctx); err != nil {
					d.stop(err)
					return
				}
				d.acknowledged.Add(1)
				<-inFlight
			})
		}
		batch.Wait()
		return nil
	})
}

// repeat runs step over and over in a new goroutine, until ctx is done.
func (d *driver) repeat(ctx context.Context, step func() error) {
	d.loops.Go(func() {
		for ctx.Err() == nil {
			if err := step(); err != nil {
				d.stop(err)
			}
		}
	})
}

// measure returns the messages a second over the configured time, after a warm-up.
func measure(count counter) (float64, error) {
	time.Sleep(warmUp)
	return rateDuring(count, func() error {
		time.Sleep(*duration)
		return nil
	})
}

// rateDuring returns the messages a second while activity runs. If no message has got through by the end, it waits for one.
func rateDuring(count counter, activity func() error) (float64, error) {
	before, err := count()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := activity(); err != nil {
		return 0, err
	}
	ended := time.Now()
	warned := false
	for time.Since(ended) < harness.StallTimeout {
		elapsed := time.Since(began)
		after, err := count()
		if err != nil {
			return 0, err
		}
		if after > before {
			return float64(after-before) / elapsed.Seconds(), nil
		}
		if !warned {
			warned = true
			fmt.Fprintf(os.Stderr, "No message in %v; measuring on.\n", elapsed.Round(time.Millisecond))
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0, errors.New("no message got through")
}
