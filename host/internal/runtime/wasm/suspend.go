package wasm

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// The clock goes on while the host is stopped, as by Ctrl-Z, or its machine is suspended. That time is not a guest's.

const (
	// A guest meets the meter far more often than longGap, unless it is in one long instruction or is not running.
	longGap = 50 * time.Millisecond
	// cpuSampleAge spares most readings of the clock a system call.
	cpuSampleAge = 10 * time.Millisecond
	// timeoutSteps is how many parts a time limit is waited out in.
	timeoutSteps = 10
)

// moment is a time, and no more than the CPU time that the process had used by then.
type moment struct {
	at  time.Time
	cpu time.Duration
}

var cpuSample atomic.Pointer[moment]

func currentMoment() moment {
	now, sample := time.Now(), cpuSample.Load()
	if sample == nil || now.Sub(sample.at).Abs() > cpuSampleAge {
		sample = &moment{now, processCPU()}
		cpuSample.Store(sample)
	}
	return moment{now, sample.cpu}
}

// ranSince is how long a guest can have run between two moments: no longer than the whole process did.
func (m moment) ranSince(earlier moment) time.Duration {
	gap := m.at.Sub(earlier.at)
	if gap < longGap {
		return gap
	}
	return min(gap, processCPU()-earlier.cpu)
}

// withRunningTimeout is context.WithTimeout, but waits in steps. A stop of any length then uses up one step at most.
func withRunningTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	var mu sync.Mutex
	var timer *time.Timer
	step, left := timeout/timeoutSteps, timeoutSteps
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(step, func() {
		mu.Lock()
		defer mu.Unlock()
		left--
		if left == 0 {
			cancel()
		} else if ctx.Err() == nil {
			timer.Reset(step)
		}
	})
	return ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		cancel()
		timer.Stop()
	}
}
