package scheduler

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// Timing holds the scheduler's waits. A zero field takes the value that the ABI promises.
type Timing struct {
	// Retry is the first wait after a failure. It doubles up to MaxRetry.
	Retry, MaxRetry time.Duration
	// Stall is how long a full queue may stand still before sends to it become dead letters.
	Stall time.Duration
	// Overflow is how far effects may fill a queue beyond its size before they wait.
	Overflow int64
	// Hook is how long a hook may take, including its wait for the instance.
	Hook time.Duration
	// Idle is how long an unused instance is kept.
	Idle time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{
		Retry:    cmp.Or(t.Retry, time.Second),
		MaxRetry: cmp.Or(t.MaxRetry, time.Minute),
		Stall:    cmp.Or(t.Stall, 5*time.Second),
		Overflow: cmp.Or(t.Overflow, bus.DefaultOverflow),
		Hook:     cmp.Or(t.Hook, 5*time.Second),
		Idle:     cmp.Or(t.Idle, time.Minute),
	}
}

// backoff returns the wait after the nth failure.
func (t Timing) backoff(n int) time.Duration {
	return min(t.Retry<<min(n-1, 20), t.MaxRetry)
}

// postponement returns the wait that a plugin asks for, but never one so short that the plugin spins.
func (t Timing) postponement(ms int64) time.Duration {
	shortest := min(t.Retry/10, 100*time.Millisecond)
	return max(time.Duration(ms)*time.Millisecond, shortest)
}
