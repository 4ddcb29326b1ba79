package scheduler

import (
	"context"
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
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

func TestDefaultTimingIsThatOfTheABI(t *testing.T) {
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
		c.transactions.Add(1)
		return fn(tx)
	})
}

func openBus(t *testing.T) (*bus.Bus, *counting) {
	file, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "bus.db"), sqlite.Options{Relaxed: true, AlwaysLooks: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	counter := &counting{Store: file}
	return bus.New(counter, slog.New(slog.DiscardHandler), time.Now), counter
}

func TestIdleAgentCausesNoQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, counter := openBus(t)
		s := New(dispatch.Dispatcher{Bus: b}, slog.New(slog.DiscardHandler), Timing{})
		defer s.Stop(0)
		spec := Spec{Plugin: bus.Plugin{AgentID: "p"}, Limits: abi.Limits{Batch: 1, WritesPerSecond: new(0), SendMBPerHour: new(0)}, Lazy: true}
		require.NoError(t, b.Write(t.Context(), func(t *bus.Tx) error {
			_, err := t.Host(&spec.Plugin)
			return err
		}))
		require.NoError(t, s.Add(t.Context(), spec))
		s.Start()
		synctest.Wait()
		require.EqualValues(t, 2, counter.transactions.Load(), "one to host it, and one look at its queue")
		time.Sleep(5 * time.Minute)
		assert.EqualValues(t, 2, counter.transactions.Load())
	})
}

func TestStallClockBelongsToTheQueue(t *testing.T) {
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
