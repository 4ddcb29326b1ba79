package ops

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
)

// limiterOf returns nil for the operator, who has no limits.
func (d Dispatcher) limiterOf(c bus.Caller) *limits.Limiter {
	if c.Kind != bus.TokenCaller {
		return d.limiter
	}
	limiter, known := d.tokenLimiters.Load(c.Token.ID)
	if !known {
		own := c.Token.Limits.WithDefaults()
		fresh := limits.New(abi.Limits{WritesPerSecond: own.WritesPerSecond, SendMBPerHour: own.SendMBPerHour}, d.Bus, d.Audit)
		limiter, _ = d.tokenLimiters.LoadOrStore(c.Token.ID, fresh)
	}
	return limiter.(*limits.Limiter)
}

// doWithinRates refuses a write or a send that is over the caller's rates.
func (d Dispatcher) doWithinRates(ctx context.Context, c bus.Caller, r Request) (any, error) {
	limiter := d.limiterOf(c)
	if limiter == nil {
		return d.do(ctx, c, r)
	}
	bytes, err := d.charge(ctx, c, r, limiter)
	if err != nil {
		return nil, err
	}
	result, err := d.do(ctx, c, r)
	if err != nil {
		limiter.RefundBytes(bytes)
	}
	return result, err
}

// charge takes a request's cost from the limiter, and returns the number of bytes that it took.
func (d Dispatcher) charge(ctx context.Context, c bus.Caller, r Request, limiter *limits.Limiter) (int64, error) {
	auditedRead := c.Call != nil && c.Call.Agent.AuditAll && !r.Writes()
	if r.ReadsFiles() || auditedRead {
		return 0, limiter.WaitForRead(ctx, c)
	}
	if !r.Writes() {
		return 0, nil
	}
	if exceeded := limiter.TakeWrites(1); exceeded != nil {
		return 0, exceeded.Refusal()
	}
	if !limiter.LimitsBytes() {
		return 0, nil
	}
	bytes, err := d.measure(ctx, c, r)
	if err != nil {
		return 0, err
	}
	if exceeded := limiter.TakeBytes(bytes); exceeded != nil {
		return 0, exceeded.Refusal()
	}
	return bytes, nil
}

// measure returns the bytes that a request would send. Only a broadcast needs a transaction, to count its recipients.
func (d Dispatcher) measure(ctx context.Context, c bus.Caller, r Request) (bytes int64, err error) {
	if !r.Sends() || r.Recipient() != "" {
		return r.SentBytes(nil, c)
	}
	err = d.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		bytes, err = r.SentBytes(t, c)
		return err
	})
	return bytes, err
}
