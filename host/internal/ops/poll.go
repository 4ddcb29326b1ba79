package ops

import (
	"context"
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// longPoll repeats a poll at each new delivery, until the poll finds one or the timeout passes.
func (d Dispatcher) longPoll(ctx context.Context, c bus.Caller, r Request, timeout time.Duration) (any, error) {
	open, release := d.UntilClosing(ctx)
	defer release()
	waiting, cancel := context.WithTimeout(open, timeout)
	defer cancel()
	var result abi.PollResult
	var expired []string
	found := func() bool { return len(result.Deliveries)+len(result.Oversized) > 0 }
	for !found() {
		polled := false
		err := d.Bus.Await(waiting, c.AgentID, func(t *bus.Tx) (bool, error) {
			out, err := d.Apply(t, c, r)
			result, polled = out.(abi.PollResult)
			return found() || len(result.ExpiredDeliveryIDs) > 0, err
		})
		switch {
		case err == nil:
			expired = append(expired, result.ExpiredDeliveryIDs...)
			result.ExpiredDeliveryIDs = expired
		case !errors.Is(err, waiting.Err()):
			return nil, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, context.Canceled):
			return nil, Closing()
		case !polled && expired == nil:
			return d.runInTx(ctx, c, r) // a short wait on a busy host still polls once
		default:
			return abi.PollResult{ExpiredDeliveryIDs: expired}, nil
		}
	}
	return result, nil
}
