package scheduler_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/testruntime"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

// These tests run the default timing, exactly, on synctest's clock. Their guests are Go functions.

type exports = map[string]testruntime.Handler

// onFakeClock runs a test with a started host, whose plugin p is the guest.
func onFakeClock(t *testing.T, manifest abi.Manifest, guest *testruntime.Guest, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, log: testenv.NewLog(t)}
		r.options = app.Options{
			DB:       filepath.Join(t.TempDir(), "bus.db"),
			Store:    sqlite.Options{Relaxed: true, AlwaysPoll: true, ExternalPollInterval: never},
			Log:      r.log.Logger(),
			Runtimes: map[string]runtime.Runtime{testruntime.Name: testruntime.Runtime{"p": guest}},
		}
		r.restart()
		defer func() { require.NoError(t, r.Close()) }()
		r.do("ann", "register", nil)
		manifest.ID = "p"
		plugin := catalog.Package{Manifest: manifest, Runtime: testruntime.Name, Code: []byte("p")}
		require.NoError(t, r.Plugins.Load(t.Context(), lifecycle.Candidate{ID: "p", Plugin: plugin, Approved: true}))
		r.Start()
		test(r)
	})
}

// callTimes records when a guest is called, in seconds from its first call.
type callTimes struct {
	first   time.Time
	seconds []int
}

func (c *callTimes) add() {
	if c.seconds == nil {
		c.first = time.Now()
	}
	c.seconds = append(c.seconds, int(time.Since(c.first)/time.Second))
}

func TestEveryKindOfTurnBacksOffAlikeAndGivesUp(t *testing.T) {
	teststore.SkipRepeat(t)
	t.Parallel()
	for _, export := range []string{abi.ExportMessages, abi.ExportTimer} {
		var calls callTimes
		crash := func(context.Context, []byte, runtime.Operations) (any, error) {
			calls.add()
			return nil, errors.New("it crashes")
		}
		start := func(ctx context.Context, _ []byte, host runtime.Operations) (any, error) {
			if export == abi.ExportTimer && calls.seconds == nil {
				_, err := host(ctx, "schedule", []byte(`{"name": "once", "afterMs": 1000}`))
				return abi.StartOutput{}, err
			}
			return abi.StartOutput{}, nil
		}
		onFakeClock(t, abi.Manifest{}, &testruntime.Guest{Exports: exports{abi.ExportStart: start, export: crash}}, func(r *rig) {
			if export == abi.ExportMessages {
				r.say("p", "hi", notify)
				assert.Contains(r, r.failure().Error, "it crashes")
			}
			time.Sleep(10 * time.Minute)
			synctest.Wait()
			assert.Equal(r, []int{0, 1, 3, 7, 15}, calls.seconds, export)
		})
	}
}

func acknowledgeAll(in abi.MessagesInput) (out abi.MessagesOutput) {
	for _, d := range in.Deliveries {
		out.Outcomes = append(out.Outcomes, abi.Outcome{DeliveryID: d.DeliveryID})
	}
	return out
}

func TestInstanceIsClosedAfterAnIdleMinuteAndStartedByMessages(t *testing.T) {
	teststore.SkipRepeat(t)
	t.Parallel()
	handle := func(_ context.Context, in abi.MessagesInput, _ runtime.Operations) (abi.MessagesOutput, error) {
		return acknowledgeAll(in), nil
	}
	guest := &testruntime.Guest{Exports: exports{abi.ExportMessages: testruntime.Handle(handle)}}
	onFakeClock(t, abi.Manifest{}, guest, func(r *rig) {
		instancesAfter := func(wait time.Duration) int64 {
			time.Sleep(wait)
			synctest.Wait()
			return guest.Instances.Load()
		}
		for range 2 {
			r.say("p", "hi")
			assert.EqualValues(r, 1, instancesAfter(59*time.Second))
			assert.EqualValues(r, 0, instancesAfter(time.Second))
		}
	})
}

func TestShutdownAbandonsACallAfterTheGracePeriodAndCountsNoAttempt(t *testing.T) {
	teststore.SkipRepeat(t)
	t.Parallel()
	hang := func(ctx context.Context, _ []byte, _ runtime.Operations) (any, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	guest := &testruntime.Guest{Exports: exports{abi.ExportMessages: hang}}
	onFakeClock(t, abi.Manifest{}, guest, func(r *rig) {
		r.say("p", "hi")
		synctest.Wait()
		began := time.Now()
		r.Drain()
		assert.Equal(r, 10*time.Second, time.Since(began))
		assert.Zero(r, guest.Instances.Load())
		r.sql = testenv.OpenSQL(r, r.options.DB)
		assert.Equal(r, "1", r.pending("p"))
		assert.Empty(r, r.sql.Value(`SELECT * FROM macp_host_retries`))
	})
}
