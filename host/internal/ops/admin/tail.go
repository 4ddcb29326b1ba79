package admin

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Feed is a page of all deliveries, in the order in which they were stored.
type Feed struct {
	Deliveries []abi.Delivery `json:"deliveries"`
	// Cursor is where the next page starts.
	Cursor int64 `json:"cursor"`
}

const (
	feedDeliveries = 1000
	feedBytes      = 4 << 20
)

// Tail returns the deliveries after a cursor, and waits a while if there are
// none. A negative cursor counts back from the end. It marks nothing as read.
func (r Reports) Tail(ctx context.Context, cursor int64, timeout time.Duration) (Feed, error) {
	delivered, cancel := r.Ops.Bus.WatchMessages(bus.Everyone)
	defer cancel()
	deadline := time.After(timeout)
	for {
		feed := Feed{Cursor: max(cursor, 0)}
		var size int64
		err := r.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
			return t.Deliveries().Since(cursor, feedDeliveries, func(d *store.Delivery) bool {
				delivery, _ := bus.Decode(d)
				feed.Deliveries = append(feed.Deliveries, delivery)
				feed.Cursor = d.Position
				size += d.Bytes
				return size < feedBytes
			})
		})
		cursor = feed.Cursor
		if err != nil || len(feed.Deliveries) > 0 {
			return feed, err
		}
		select {
		case <-delivered:
		case <-time.After(time.Second): // the store may have held deliveries back behind another host's commit
		case <-deadline:
			return feed, nil
		case <-r.Ops.Closing.Done():
			return feed, ops.Closing()
		case <-ctx.Done():
			return feed, ctx.Err()
		}
	}
}
