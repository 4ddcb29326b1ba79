package ops

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

// Rates is how fast a plugin's agent or a token may write and send. A plugin's direct calls and effects share them.
type Rates struct {
	Writes *rate.Limiter
	Sends  ByteBucket
	// reads is for those that walk a folder or add to the record. It has the rate of writes.
	reads *rate.Limiter
}

// NewRates takes 0 for no limit.
func NewRates(writesPerSecond, sendMBPerHour int) *Rates {
	limit := rate.Limit(writesPerSecond)
	if writesPerSecond == 0 {
		limit = rate.Inf
	}
	return &Rates{
		Writes: rate.NewLimiter(limit, writesPerSecond),
		Sends:  ByteBucket{perHour: float64(sendMBPerHour) * (1 << 20)},
		reads:  rate.NewLimiter(limit, writesPerSecond),
	}
}

// TooManyWrites describes the limit on writes.
func (r *Rates) TooManyWrites() string {
	return fmt.Sprintf("more than %d writes a second (limits.writesPerSecond)", r.Writes.Burst())
}

// TooMuchSent describes the limit on sends.
func (r *Rates) TooMuchSent() string {
	return fmt.Sprintf("more than %.0f MB sent in an hour (limits.sendMBPerHour)", r.Sends.perHour/(1<<20))
}

// TokenRates holds the rates of the tokens that have been used on this host.
type TokenRates struct{ byID sync.Map }

// ratesOf is nil for the operator.
func (d Dispatcher) ratesOf(c bus.Caller) *Rates {
	if c.Token == nil {
		return d.Rates
	}
	rates, known := d.TokenRates.byID.Load(c.Token.ID)
	if !known {
		limits := c.Token.Limits.WithDefaults()
		rates, _ = d.TokenRates.byID.LoadOrStore(c.Token.ID, NewRates(*limits.WritesPerSecond, *limits.SendMBPerHour))
	}
	return rates.(*Rates)
}

// doWithinRates refuses a write or a send that is over the caller's rates.
func (d Dispatcher) doWithinRates(ctx context.Context, c bus.Caller, r Request) (any, error) {
	rates := d.ratesOf(c)
	if rates == nil {
		return d.do(ctx, c, r)
	}
	bytes, err := d.charge(ctx, c, r, rates)
	if err != nil {
		return nil, err
	}
	result, err := d.do(ctx, c, r)
	if err != nil {
		rates.Sends.Spend(-bytes)
	}
	return result, err
}

// charge returns how many bytes it has taken for the request's send.
func (d Dispatcher) charge(ctx context.Context, c bus.Caller, r Request, rates *Rates) (bytes int64, err error) {
	switch {
	case r.ReadsFiles(), c.Call != nil && c.Call.Agent.AuditAll && !r.Writes():
		return 0, Await(ctx, rates.reads, func() {
			d.Record.Add(c, audit.Entry{Kind: audit.Limit, Outcome: fmt.Sprintf("a read waits: more than %d a second (limits.writesPerSecond)", rates.reads.Burst())})
		})
	case r.Writes() && !rates.Writes.Allow():
		return 0, abi.Errorf(abi.ErrRateLimited, "%s", rates.TooManyWrites()).With("limit", "writesPerSecond")
	case !r.Sends() && !r.SendsToRun() || rates.Sends.Unlimited():
		return 0, nil
	case r.Recipient() != "" || r.SendsToRun():
		bytes, err = r.SentBytes(nil, c)
	default:
		err = d.Bus.Read(ctx, func(t *bus.Tx) (err error) {
			bytes, err = r.SentBytes(t, c)
			return err
		})
	}
	if err == nil && !rates.Sends.take(bytes) {
		err = abi.Errorf(abi.ErrRateLimited, "%s", rates.TooMuchSent()).With("limit", "sendMBPerHour")
	}
	return bytes, err
}

// Await takes one event from a limiter, and calls slowed if it has to wait for that.
func Await(ctx context.Context, limiter *rate.Limiter, slowed func()) error {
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
