package egress

import (
	"context"

	"github.com/macp-host/macp-host/abi"
)

// End is how a request of a guest has ended, after any redirects.
type End struct {
	// Response has as much as has arrived, with its secrets masked. Its Status is 0 if nothing has.
	Response abi.HTTPReadResult
	Err      *abi.Error
	// Connected reports that the request got a connection, and so may have reached its server.
	Connected bool
	// Method is that of the request which got the response. A redirect may have changed it.
	Method string
}

type observerKey struct{}

// WithObserver returns a context for Requests.Start. If the request starts, observe is called once,
// on the request's own goroutine, and the guest sees the end of the response only after it has returned.
func WithObserver(ctx context.Context, observe func(End)) context.Context {
	return context.WithValue(ctx, observerKey{}, observe)
}

func observerOf(ctx context.Context) func(End) {
	observe, _ := ctx.Value(observerKey{}).(func(End))
	return observe
}
