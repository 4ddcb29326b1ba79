package sqlite

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// saturate runs transactions back to back on a fake clock, and returns the gaps between them.
func saturate(lengths []time.Duration, total time.Duration, othersActive bool) (gaps [][2]time.Duration, free time.Duration) {
	var s sharing
	var seen time.Time
	start := time.Unix(1e9, 0)
	for i, now := 0, start; now.Sub(start) < total; i++ {
		if othersActive {
			seen = now
		}
		gap := s.pauseLeft(now, seen)
		if gap > 0 {
			gaps = append(gaps, [2]time.Duration{now.Sub(start), now.Sub(start) + gap})
			free += gap
		}
		from := now.Add(gap)
		now = from.Add(lengths[i%len(lengths)])
		s.recordTransaction(from, now)
	}
	return gaps, free
}

func TestWaitingProgramGetsItsTurn(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		between := func(least, most time.Duration) *rapid.Generator[time.Duration] {
			return rapid.Map(rapid.Int64Range(int64(least), int64(most)), func(n int64) time.Duration { return time.Duration(n) })
		}
		gaps, _ := saturate(rapid.SliceOfN(between(500*time.Microsecond, time.Second), 1, 8).Draw(t, "transactions"), 20*time.Second, false)
		arrival := between(0, 15*time.Second).Draw(t, "arrival")
		// The tries of SQLite's busy handler, each a little late.
		for try := arrival; try < arrival+5*time.Second; try += 102 * time.Millisecond {
			for _, gap := range gaps {
				if gap[0] <= try && try < gap[1] {
					return
				}
			}
		}
		t.Fatal("it timed out")
	})
}

func TestCostOfSharing(t *testing.T) {
	t.Parallel()
	for _, length := range []time.Duration{time.Millisecond, 40 * time.Millisecond} {
		_, alone := saturate([]time.Duration{length}, time.Minute, false)
		_, shared := saturate([]time.Duration{length}, time.Minute, true)
		assert.InDelta(t, 0.035, alone.Minutes(), 0.005, length)
		assert.InDelta(t, 0.21, shared.Minutes(), 0.015, length)
	}
}

func TestHalfIdleWriterNeverPauses(t *testing.T) {
	t.Parallel()
	var s sharing
	for now := time.Unix(1e9, 0); now.Unix() < 1e9+60; now = now.Add(2 * time.Millisecond) {
		require.Zero(t, s.pauseLeft(now, time.Time{}))
		s.recordTransaction(now, now.Add(time.Millisecond))
	}
}
