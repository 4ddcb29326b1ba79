package scheduler

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

// allowance is an agent's rates, those for requests among them.
type allowance struct {
	*ops.Rates
	limits abi.Limits
	bus    *bus.Bus
	record *audit.Recorder

	requests *rate.Limiter
	// nextDay, in Unix seconds, is set when a request is refused for the day.
	nextDay atomic.Int64
}

func newAllowance(limits abi.Limits, d ops.Dispatcher) *allowance {
	return &allowance{
		Rates: ops.NewRates(*limits.WritesPerSecond, *limits.SendMBPerHour), limits: limits, bus: d.Bus, record: d.Record,
		requests: rate.NewLimiter(rate.Limit(limits.HTTPPerMinute)/60, limits.HTTPPerMinute),
	}
}

// note records that the agent has met a limit.
func (a *allowance) note(c bus.Caller, format string, args ...any) {
	a.record.Add(c, audit.Entry{Kind: audit.Limit, Outcome: fmt.Sprintf(format, args...)})
}

func (a *allowance) tooManyRequests() string {
	return fmt.Sprintf("more than %d requests in a day (limits.httpPerDay)", a.limits.HTTPPerDay)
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
		count, err := t.Usage().Requests(g.caller.AgentID, day)
		if count >= g.limits.HTTPPerDay {
			g.nextDay.Store((day + 1) * secondsPerDay)
			return refusal
		}
		t.Usage().PutRequests(g.caller.AgentID, day, count+1)
		finish = g.record.Begin(t, g.caller, audit.Entry{Kind: audit.HTTP, Op: "http_start", Subject: line, Outcome: "started"})
		return err
	})
	return finish, err
}

func (g gate) Pace(ctx context.Context) error {
	return ops.Await(ctx, g.requests, func() {
		g.note(g.caller, "a request waits: more than %d in a minute (limits.httpPerMinute)", g.limits.HTTPPerMinute)
	})
}
