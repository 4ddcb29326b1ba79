package wasm

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// The system's clock goes on while the host is stopped, as by Ctrl-Z, or its machine is suspended.
// This file keeps that time from counting toward a guest's limits.

const (
	// longGap is a suspiciously long time between two checks of the clock. A guest
	// that takes so long is in one long instruction, or is not running at all.
	longGap = 50 * time.Millisecond
	// cpuSampleAge is how long a sample of the process's CPU time is reused, which saves most system calls.
	cpuSampleAge = 10 * time.Millisecond
	// timeoutSteps is the number of equal steps into which withRunningTimeout divides its wait.
	timeoutSteps = 10
)

// moment is a point in time, with a lower bound on the CPU time that the process had used by then.
type moment struct {
	at  time.Time
	cpu time.Duration
}

// cpuSample is the latest reading of the CPU time.
var cpuSample atomic.Pointer[moment]

func currentMoment() moment {
	now := time.Now()
	sample := cpuSample.Load()
	if sample == nil || now.Sub(sample.at).Abs() > cpuSampleAge {
		sample = &moment{now, processCPU()}
		cpuSample.Store(sample)
	}
	return moment{now, sample.cpu}
}

// ranSince returns how long a guest can have run between two moments, which is no longer than the whole process ran.
func (m moment) ranSince(earlier moment) time.Duration {
	gap := m.at.Sub(earlier.at)
	if gap < longGap {
		return gap
	}
	return min(gap, processCPU()-earlier.cpu)
}

// withRunningTimeout works like context.WithTimeout, but waits in steps.
// However long the process is stopped, the stop uses up one step at most.
// The time stands still while progress waits, and starts anew with each step that progress makes.
func withRunningTimeout(parent context.Context, timeout time.Duration, progress *runtime.Progress) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	var mu sync.Mutex
	var timer *time.Timer
	step := timeout / timeoutSteps
	left := timeoutSteps
	made := progress.Steps()
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(step, func() {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case progress.Steps() != made:
			made = progress.Steps()
			left = timeoutSteps
		case !progress.Waiting():
			left--
		}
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
