// Package sleep provides a sleep that ends early when a context is done.
package sleep

import (
	"context"
	"time"
)

// For sleeps for d, or until ctx is done if that comes first.
func For(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
