package admin

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// DeadLetters manages the deliveries that were given up on.
type DeadLetters struct{ Bus *bus.Bus }

// DeadLetter is a delivery that was given up on.
type DeadLetter struct {
	abi.Failure
	Attempts int    `json:"attempts"`
	At       string `json:"at"`
	// Delivery is nil if another program has deleted the message.
	Delivery *abi.Delivery `json:"delivery"`
}

// List returns the oldest dead letters of an agent, or of all agents if agentID is empty.
func (s DeadLetters) List(ctx context.Context, agentID string, limit int) (letters []DeadLetter, err error) {
	err = s.Bus.Read(ctx, func(t *bus.Tx) error {
		found, err := t.DeadLetters().List(store.DeadLetterQuery{AgentID: agentID, Limit: limit})
		for _, d := range found {
			letter := DeadLetter{
				Failure:  abi.Failure{AgentID: d.AgentID, DeliveryID: d.DeliveryID, Reason: d.Reason, Error: d.Error},
				Attempts: d.Attempts, At: store.FormatTime(d.At),
			}
			row, err := t.Deliveries().Get(d.DeliveryID)
			if err != nil {
				return err
			}
			if row != nil {
				delivery, _ := bus.Decode(row)
				letter.Delivery = &delivery
			}
			letters = append(letters, letter)
		}
		return err
	})
	return letters, err
}

// Drop deletes a dead letter.
func (s DeadLetters) Drop(ctx context.Context, deliveryID string) error {
	return s.Bus.Write(ctx, func(t *bus.Tx) error { return t.DropDeadLetter(deliveryID) })
}
