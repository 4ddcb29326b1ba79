package app

import (
	"context"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Inheritance lists what a plugin would get of other agents' if it ran under these ids.
func (c *Core) Inheritance(ctx context.Context, agentIDs []string, heir store.Origin) (all []bus.Inheritance, err error) {
	err = c.bus.Read(ctx, func(t *bus.Tx) error {
		for _, id := range agentIDs {
			found, err := t.Inheritance(id, heir)
			if err != nil {
				return err
			}
			if found != nil {
				all = append(all, *found)
			}
		}
		return nil
	})
	return all, err
}

// HandOver lets a plugin have what these ids hold.
func (c *Core) HandOver(ctx context.Context, agentIDs []string, heir store.Origin) error {
	return inParts(ctx, c.bus, agentIDs, func(t *bus.Tx, id string) error { return t.TransferOwnership(id, heir) })
}
