// Package limits enforces every rate limit of a plugin's agent or a token: writes, bytes sent, reads and HTTP requests.
//
// Direct calls and effects draw on the same Limiter. They differ only in what happens at a limit: a
// direct call is refused, and the scheduler holds an effect until there is room.
package limits

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

// Limiter holds the rates of one agent or token. It is safe for concurrent use.
type Limiter struct {
	limits abi.Limits
	bus    *bus.Bus
	audit  *audit.Recorder

	writes *rate.Limiter
	// reads is for the reads that walk a folder or add an audit entry. It has the rate of writes.
	reads    *rate.Limiter
	sent     byteBucket
	requests *rate.Limiter
	// quotaResetsAt, in Unix seconds, is set when a request is refused for the day.
	quotaResetsAt atomic.Int64
}

// New returns a limiter for limits whose WritesPerSecond and SendMBPerHour are set. For those two, 0 means no limit.
func New(limits abi.Limits, b *bus.Bus, recorder *audit.Recorder) *Limiter {
	writes := *limits.WritesPerSecond
	perSecond := rate.Limit(writes)
	if writes == 0 {
		perSecond = rate.Inf
	}
	return &Limiter{
		limits:   limits,
		bus:      b,
		audit:    recorder,
		writes:   rate.NewLimiter(perSecond, writes),
		reads:    rate.NewLimiter(perSecond, writes),
		sent:     byteBucket{perHour: float64(*limits.SendMBPerHour) * (1 << 20)},
		requests: rate.NewLimiter(rate.Limit(limits.HTTPPerMinute)/60, limits.HTTPPerMinute),
	}
}

// ExceededError says that a limit has no room.
type ExceededError struct {
	// Key is the limit's key under "limits", and Amount describes what would pass it.
	Key, Amount string
	// Wait is how long until there is room, if that is known.
	Wait time.Duration
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("more than %s (limits.%s)", e.Amount, e.Key)
}

// Refusal returns the error as a direct call gets it.
func (e *ExceededError) Refusal() error {
	return abi.Errorf(abi.ErrRateLimited, "%v", e).With("limit", e.Key)
}

// TakeWrites charges n writes if there is room for all of them.
func (l *Limiter) TakeWrites(n int) *ExceededError {
	if l.writes.AllowN(time.Now(), n) {
		return nil
	}
	return &ExceededError{Key: "writesPerSecond", Amount: fmt.Sprintf("%d writes a second", l.writes.Burst())}
}

// WaitForWrites charges n writes, and waits as long as that takes.
func (l *Limiter) WaitForWrites(ctx context.Context, n int) error {
	burst := l.writes.Burst()
	for ; n > 0; n -= burst {
		if err := l.writes.WaitN(ctx, min(n, burst)); err != nil {
			return err
		}
	}
	return nil
}

// WaitForRead charges one costly read, and waits as long as that takes.
func (l *Limiter) WaitForRead(ctx context.Context, c bus.Caller) error {
	return waitFor(ctx, l.reads, func() {
		l.Record(c, "a read waits: more than %d a second (limits.writesPerSecond)", l.reads.Burst())
	})
}

// LimitsBytes reports whether sends are limited by size, so that callers can skip measuring them.
func (l *Limiter) LimitsBytes() bool { return l.sent.perHour > 0 }

// TakeBytes charges the bytes of a send if there is room for them.
func (l *Limiter) TakeBytes(bytes int64) *ExceededError {
	wait := l.sent.take(bytes)
	if wait == 0 {
		return nil
	}
	return &ExceededError{Key: "sendMBPerHour", Amount: fmt.Sprintf("%d MB sent in an hour", *l.limits.SendMBPerHour), Wait: wait}
}

// RefundBytes gives back the bytes of a send that did not commit.
func (l *Limiter) RefundBytes(bytes int64) { l.sent.refund(bytes) }

// Record adds an audit entry that says that the caller has met a limit.
func (l *Limiter) Record(c bus.Caller, format string, args ...any) {
	l.audit.Add(c, audit.Event{Kind: audit.Limit, Outcome: fmt.Sprintf(format, args...)})
}

// Spent is how much of each rate is in use, and has yet to refill.
type Spent struct{ Writes, SentBytes, Requests int64 }

// Spent returns the present use of the rates.
func (l *Limiter) Spent() Spent {
	return Spent{Writes: spent(l.writes), SentBytes: l.sent.spent(), Requests: spent(l.requests)}
}

func spent(limiter *rate.Limiter) int64 {
	if limiter.Limit() == rate.Inf {
		return 0
	}
	return int64(float64(limiter.Burst()) - limiter.Tokens())
}

// waitFor takes one event from a limiter, and calls onWait if it has to wait for that.
func waitFor(ctx context.Context, limiter *rate.Limiter, onWait func()) error {
	reservation := limiter.Reserve()
	if reservation.Delay() == 0 {
		return nil
	}
	onWait()
	select {
	case <-time.After(reservation.Delay()):
		return nil
	case <-ctx.Done():
		reservation.Cancel()
		return ctx.Err()
	}
}
