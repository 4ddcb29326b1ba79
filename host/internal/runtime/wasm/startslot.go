package wasm

import (
	"context"
	"time"
)

// Only a few instances of a module start at a time. Thousands that start side by side would use up the memory before any
// is done, and then all would fail. Dozens would share the processors, and each would be as late as the last.

const (
	// startSlotCheck is how often an instance that holds a slot is checked for waiting.
	startSlotCheck = 20 * time.Millisecond
	// maxStartSlotTime frees the slot of an instance that goes on computing.
	maxStartSlotTime = 250 * time.Millisecond
)

// acquireStartSlot takes a slot, which the instance holds until its first call ends or waits.
func (i *Instance) acquireStartSlot(ctx context.Context, m *Module) error {
	select {
	case m.startSlots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	held, release := context.WithTimeout(context.Background(), maxStartSlotTime)
	i.releaseStartSlot = release
	go func() {
		defer func() { <-m.startSlots }()
		check := time.NewTicker(startSlotCheck)
		defer check.Stop()
		for {
			select {
			case <-held.Done():
				return
			case <-check.C:
				if i.waiting.Load() {
					return
				}
			}
		}
	}()
	return nil
}

// wait runs something that the guest has asked to wait for.
func (i *Instance) wait(block func()) {
	i.waiting.Store(true)
	defer i.waiting.Store(false)
	i.offClock(block)
}
