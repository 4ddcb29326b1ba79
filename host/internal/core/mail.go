package core

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// DeadLetter is a delivery that was given up on.
type DeadLetter struct {
	abi.Failure
	Attempts int    `json:"attempts"`
	At       string `json:"at"`
	// Delivery is nil if another program has deleted the message.
	Delivery *abi.Delivery `json:"delivery"`
}

// DeadLetters lists the oldest dead letters: of one agent, or with "" of all.
func (c *Core) DeadLetters(ctx context.Context, agentID string, limit int) (letters []DeadLetter, err error) {
	err = c.bus.Read(ctx, func(t *bus.Tx) error {
		found, err := t.DeadLetters(store.DeadLetterQuery{AgentID: agentID, Limit: limit})
		for _, d := range found {
			letter := DeadLetter{
				Failure:  abi.Failure{AgentID: d.AgentID, DeliveryID: d.DeliveryID, Reason: d.Reason, Error: d.Error},
				Attempts: d.Attempts, At: store.FormatTime(d.At),
			}
			if row, err := t.Delivery(d.DeliveryID); err != nil {
				return err
			} else if row != nil {
				delivery, _ := bus.Open(row)
				letter.Delivery = &delivery
			}
			letters = append(letters, letter)
		}
		return err
	})
	return letters, err
}

// RetryDeadLetter delivers its message again, and returns the new delivery's id.
func (c *Core) RetryDeadLetter(ctx context.Context, deliveryID string) (newID string, err error) {
	err = c.bus.Write(ctx, func(t *bus.Tx) (err error) {
		newID, err = t.RetryDeadLetter(deliveryID)
		return err
	})
	return newID, err
}

// DropDeadLetter takes it off the list.
func (c *Core) DropDeadLetter(ctx context.Context, deliveryID string) error {
	return c.bus.Write(ctx, func(t *bus.Tx) error { return t.DropDeadLetter(deliveryID) })
}

// Feed is a stretch of all deliveries, in the order in which they were stored.
type Feed struct {
	Deliveries []abi.Delivery `json:"deliveries"`
	// Cursor is where the next stretch starts.
	Cursor int64 `json:"cursor"`
}

const (
	feedDeliveries = 1000
	feedBytes      = 4 << 20
)

// Tail returns the deliveries after a cursor, and waits a while if there are
// none. A negative cursor counts back from the end. It marks nothing as read.
func (c *Core) Tail(ctx context.Context, cursor int64, patience time.Duration) (Feed, error) {
	mail, cancel := c.bus.WatchMail(bus.Everyone)
	defer cancel()
	deadline := time.After(patience)
	for {
		feed, size := Feed{Cursor: max(cursor, 0)}, int64(0)
		err := c.bus.Read(ctx, func(t *bus.Tx) error {
			return t.Since(cursor, feedDeliveries, func(d *store.Delivery) bool {
				delivery, _ := bus.Open(d)
				feed.Deliveries, feed.Cursor = append(feed.Deliveries, delivery), d.Position
				size += d.Bytes
				return size < feedBytes
			})
		})
		if cursor = feed.Cursor; err != nil || len(feed.Deliveries) > 0 {
			return feed, err
		}
		select {
		case <-mail:
		case <-time.After(time.Second): // the store may have held some back behind another host's commit
		case <-deadline:
			return feed, nil
		case <-c.Draining():
			return feed, errDraining
		case <-ctx.Done():
			return feed, ctx.Err()
		}
	}
}
