package scheduler

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/record"
)

// allowance is an agent's rates. Direct calls and effects share them.
type allowance struct {
	limits abi.Limits
	bus    *bus.Bus
	record *record.Recorder

	// reads is for those that walk a folder or add to the record. It has the rate of writes.
	writes, reads, requests *rate.Limiter
	sends                   bucket
	// nextDay, in Unix seconds, is set when a request is refused for the day.
	nextDay atomic.Int64
}

func newAllowance(limits abi.Limits, d dispatch.Dispatcher) *allowance {
	a := &allowance{
		limits: limits, bus: d.Bus, record: d.Record, writes: rate.NewLimiter(rate.Inf, 0), reads: rate.NewLimiter(rate.Inf, 0),
		requests: rate.NewLimiter(rate.Limit(limits.HTTPPerMinute)/60, limits.HTTPPerMinute),
		sends:    bucket{perHour: float64(*limits.SendMBPerHour) * (1 << 20)},
	}
	if perSecond := *limits.WritesPerSecond; perSecond > 0 {
		a.writes, a.reads = rate.NewLimiter(rate.Limit(perSecond), perSecond), rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	return a
}

// note records that the agent has met a limit.
func (a *allowance) note(c bus.Caller, format string, args ...any) {
	a.record.Add(c, record.Deed{Kind: record.Limit, Outcome: fmt.Sprintf(format, args...)})
}

func (a *allowance) tooManyWrites() string {
	return fmt.Sprintf("more than %d writes a second (limits.writesPerSecond)", a.writes.Burst())
}

func (a *allowance) tooMuchSent() string {
	return fmt.Sprintf("more than %d MB sent in an hour (limits.sendMBPerHour)", *a.limits.SendMBPerHour)
}

func (a *allowance) tooManyRequests() string {
	return fmt.Sprintf("more than %d requests in a day (limits.httpPerDay)", a.limits.HTTPPerDay)
}

// admit holds a direct call to the rates, and says how many bytes it is to send.
func (a *allowance) admit(ctx context.Context, c bus.Caller, r dispatch.Request) (bytes int64, err error) {
	switch {
	case r.ReadsFiles(), c.Call.Plugin.AuditAll && !r.Writes():
		return 0, await(ctx, a.reads, func() { a.note(c, "a read waits: more than %d a second (limits.writesPerSecond)", a.reads.Burst()) })
	case r.Writes() && !a.writes.Allow():
		return 0, abi.Errorf(abi.ErrRateLimited, "%s", a.tooManyWrites()).With("limit", "writesPerSecond")
	case !r.Sends() && !r.SendsToRun() || a.sends.unlimited():
		return 0, nil
	case r.Recipient() != "" || r.SendsToRun():
		bytes, err = r.SentBytes(nil, c)
	default:
		err = a.bus.Read(ctx, func(t *bus.Tx) (err error) {
			bytes, err = r.SentBytes(t, c)
			return err
		})
	}
	if err == nil && a.sends.wait(0, bytes) > 0 {
		err = abi.Errorf(abi.ErrRateLimited, "%s", a.tooMuchSent()).With("limit", "sendMBPerHour")
	}
	return bytes, err
}

// await takes a turn, and calls slowed if it has to wait for it.
func await(ctx context.Context, limiter *rate.Limiter, slowed func()) error {
	turn := limiter.Reserve()
	if turn.Delay() == 0 {
		return nil
	}
	slowed()
	select {
	case <-time.After(turn.Delay()):
		return nil
	case <-ctx.Done():
		turn.Cancel()
		return ctx.Err()
	}
}

// outOfRequests is zero unless the day's are spent, and then is when there are more.
func (a *allowance) outOfRequests(now time.Time) (until time.Time) {
	if next := a.nextDay.Load(); now.Unix() < next {
		return time.Unix(next, 0)
	}
	return until
}

// gate is an egress.Gate for one call.
type gate struct {
	*allowance
	caller bus.Caller
}

const secondsPerDay = 24 * 60 * 60

// Day numbers the days by which requests are counted.
func Day(now time.Time) int64 { return now.Unix() / secondsPerDay }

func (g gate) Admit(ctx context.Context, line string) (finish func(outcome string), err error) {
	refusal := abi.Errorf(abi.ErrRateLimited, "%s", g.tooManyRequests()).With("limit", "httpPerDay")
	if !g.outOfRequests(time.Now()).IsZero() {
		return nil, refusal
	}
	err = g.bus.Write(ctx, func(t *bus.Tx) error {
		day := Day(t.Now)
		count, err := t.Requests(g.caller.AgentID, day)
		if count >= g.limits.HTTPPerDay {
			g.nextDay.Store((day + 1) * secondsPerDay)
			return refusal
		}
		t.PutRequests(g.caller.AgentID, day, count+1)
		finish = g.record.Begin(t, g.caller, record.Deed{Kind: record.HTTP, Op: "http_start", Subject: line, Outcome: "started"})
		return err
	})
	return finish, err
}

func (g gate) Pace(ctx context.Context) error {
	return await(ctx, g.requests, func() {
		g.note(g.caller, "a request waits: more than %d in a minute (limits.httpPerMinute)", g.limits.HTTPPerMinute)
	})
}

// bucket holds an hour's bytes, and refills evenly. Unlike a rate.Limiter it can
// go into debt, so that what is larger than the bucket passes in the end.
type bucket struct {
	perHour float64
	// fullAt is when all that was spent has been made up for. It is atomic for Usage alone.
	fullAt atomic.Pointer[time.Time]
}

func (b *bucket) debt() time.Duration {
	if fullAt := b.fullAt.Load(); fullAt != nil {
		return max(0, time.Until(*fullAt))
	}
	return 0
}

func (b *bucket) unlimited() bool { return b.perHour == 0 }

func (b *bucket) refill(bytes int64) time.Duration {
	return time.Duration(min(float64(bytes)/b.perHour, 24*365) * float64(time.Hour))
}

// wait is how long until there is room for so many bytes, beside those about to be spent.
func (b *bucket) wait(unspent, bytes int64) time.Duration {
	if b.unlimited() || bytes == 0 {
		return 0
	}
	return b.debt() + b.refill(unspent) + min(b.refill(bytes), time.Hour) - time.Hour
}

func (b *bucket) spend(bytes int64) {
	if !b.unlimited() && bytes > 0 {
		b.fullAt.Store(new(time.Now().Add(b.debt() + b.refill(bytes))))
	}
}
