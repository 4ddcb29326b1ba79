package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
)

func TestDefaultTimingIsThatOfTheABI(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	timing := Timing{}.withDefaults()
	var waits []time.Duration
	for _, failures := range []int{1, 2, 3, 6, 7, 1_000_000} {
		waits = append(waits, timing.backoff(failures)/time.Second)
	}
	assert.Equal(t, []time.Duration{1, 2, 4, 32, 60, 60}, waits)
	assert.Equal(t, 5*time.Second, timing.Stall)
}

type counting struct {
	store.Store
	transactions atomic.Int64
	// commit, if set, stands for the commit of each queue check, and can fail it.
	commit func() error
}

func (c *counting) Write(ctx context.Context, fn func(store.Tx) error) error {
	c.transactions.Add(1)
	return c.Store.Write(ctx, fn)
}

func (c *counting) Read(ctx context.Context, fn func(store.Tx) error) error {
	c.transactions.Add(1)
	return c.Store.Read(ctx, fn)
}

func (c *counting) Await(ctx context.Context, agentID string, fn func(store.Tx) (bool, error)) error {
	return c.Store.Await(ctx, agentID, func(tx store.Tx) (bool, error) {
		if c.transactions.Add(1) > 100 {
			return false, errors.New("it spins") // and the clock would never move
		}
		done, err := fn(tx)
		if c.commit != nil && err == nil {
			err = c.commit()
		}
		return done, err
	})
}

func openBus(t *testing.T) (*bus.Bus, *counting) {
	file, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "bus.db"), sqlite.Options{Relaxed: true, AlwaysPoll: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	counter := &counting{Store: file}
	return bus.New(counter, slog.New(slog.DiscardHandler), time.Now), counter
}

// hostLazily adds the agent p. It has no module, so it must get no work.
func hostLazily(t *testing.T, b *bus.Bus, tools ...ops.Tool) *Scheduler {
	s := New(Options{Bus: b, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { s.Stop(0) })
	spec := Spec{
		HostedAgent: bus.HostedAgent{AgentID: "p"},
		Ops:         new(ops.New(ops.Options{Bus: b})),
		Tools:       tools,
		Limits:      abi.Limits{Batch: 1, WritesPerSecond: new(0), SendMBPerHour: new(0)},
		NoJournal:   true,
		Lazy:        true,
	}
	require.NoError(t, b.Write(t.Context(), func(t *bus.Tx) error {
		_, err := t.RegisterPlugin(&spec.HostedAgent)
		return err
	}))
	require.NoError(t, s.Add(t.Context(), spec))
	return s
}

// An agent with a tool never sleeps, like one with an instance.
var someTool = ops.Tool{Name: "some"}

func TestIdleAgentCausesNoQuery(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	for _, tools := range [][]ops.Tool{nil, {someTool}} {
		for _, postponed := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				b, counter := openBus(t)
				s := hostLazily(t, b, tools...)
				if postponed {
					require.NoError(t, b.Write(t.Context(), postponeMessage))
				}
				counter.transactions.Store(0)
				s.Start()
				time.Sleep(5 * time.Minute)
				assert.EqualValues(t, 1, counter.transactions.Load(),
					"one check of its queue; tools: %d, message postponed: %t", len(tools), postponed)
			})
		}
	}
}

func postponeMessage(t *bus.Tx) error {
	if _, err := t.Notify("p", "", abi.Draft{Content: "later"}, false); err != nil {
		return err
	}
	return t.Deliveries().Pending(store.PendingQuery{AgentID: "p", Now: t.Now, Limit: 1}, func(d *store.Delivery) bool {
		t.Deliveries().PutRetry(d.Ref, 1, t.Now.Add(10*time.Minute))
		return false
	})
}

func TestCallTakenDuringALookIsAnswered(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	for _, abandoned := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b, counter := openBus(t)
			s := hostLazily(t, b, someTool)
			a, outcome := s.agents["p"], make(chan error)
			a.changedExternally.Store(false)
			counter.commit = func() error { return <-outcome }
			s.Start()
			synctest.Wait()
			call := &toolCall{done: make(chan struct{})}
			a.toolCalls <- call
			if abandoned {
				go s.Remove(0, "p")
				synctest.Wait()
			}
			outcome <- errors.New("the disk is full")
			close(outcome)
			synctest.Wait()
			select {
			case <-call.done:
			default:
				t.Errorf("its caller still waits; abandoned: %t", abandoned)
			}
		})
	}
}

func TestStallClockBelongsToTheQueue(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	synctest.Test(t, func(t *testing.T) {
		b, _ := openBus(t)
		s := watchStalls(b, 5*time.Second)
		after := func(d time.Duration) bool {
			time.Sleep(d)
			return s.stalled("bob")
		}
		assert.False(t, after(0))
		for range 3 {
			assert.False(t, after(4*time.Second), "a queue that keeps draining holds an outcome for as long as it takes")
			moved := s.moved("bob")
			require.NoError(t, b.Write(t.Context(), func(t *bus.Tx) error {
				t.Announce(store.Event{Kind: store.Drained, AgentID: "bob"})
				return nil
			}))
			<-moved
			assert.False(t, after(0))
		}
		assert.False(t, after(4*time.Second))
		assert.True(t, after(time.Second))
		assert.True(t, after(0), "the next outcome does not wait again")
		assert.False(t, after(time.Minute), "an old stall says nothing of today's queue")
		s.countStarting("bob", 1)
		for range 2 {
			assert.False(t, after(4*time.Second), "the host is still compiling its reader")
		}
		s.countStarting("bob", -1)
		assert.False(t, after(4*time.Second))
		assert.True(t, after(time.Second))
	})
}
