package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
)

// awaitWork waits for stored work, or for a reason to look again. It waits inside the
// store, so that messages are claimed in the transaction that brings them and cost no second sync.
func (a *agent) awaitWork(c bus.Caller) (next nextWork, err error) {
	select {
	case <-a.woken: // whatever sent this is about to be seen
	default:
	}
	if a.mustDeregister.Load() {
		return nextWork{}, nil
	}
	ctx, interrupt := context.WithCancel(a.ctx)
	defer interrupt()
	repair := false
	maySleep := a.maySleep()
	dueAt := make(chan time.Time, 1)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		err = a.bus.Await(ctx, c.AgentID, func(t *bus.Tx) (done bool, err error) {
			repair = a.changedExternally.Swap(false) || repair
			next, err = a.findWork(t, c, repair)
			if err != nil || repair || maySleep || next.found() {
				return true, err
			}
			replace(dueAt, next.dueAt)
			return false, nil
		})
	}()
	undisturbed := a.idle(dueAt, finished)
	interrupt()
	<-finished

	if err != nil && repair {
		a.changedExternally.Store(true)
	}
	switch {
	case a.toolCall != nil:
		return nextWork{}, nil // the call comes first, and any messages that were claimed are still pending
	case errors.Is(err, context.Canceled):
		return nextWork{}, a.ctx.Err()
	case err != nil:
		return nextWork{}, err
	}
	a.runsFirst = next.seat == nil
	if next.seat == nil {
		a.messagesFirst = next.timer != nil
	}
	next.idle = undisturbed && !next.found()
	return next, nil
}

// replace puts a value in a channel with room for one, in place of a value that is out of date.
func replace(c chan time.Time, value time.Time) {
	select {
	case <-c:
	default:
	}
	c <- value
}

// idle waits until finished is closed, and then returns true, or until something else happens. It closes an
// instance that stays unused. Tool calls and wake-ups count only once dueAt has said that there is no stored
// work, or they could starve the messages.
func (a *agent) idle(dueAt <-chan time.Time, finished <-chan struct{}) (undisturbed bool) {
	var due, unused <-chan time.Time
	var toolCalls chan *toolCall
	var woken chan struct{}
	for {
		select {
		case at := <-dueAt:
			toolCalls = a.toolCalls
			woken = a.woken
			due = nil
			if !at.IsZero() {
				due = time.After(time.Until(at))
			}
			if a.guest.currentInstance() != nil {
				unused = time.After(a.timing.Idle - time.Since(a.guest.lastUsed))
			}
			continue
		case <-finished:
			return true
		case <-unused:
			a.guest.closeInstance()
		case a.toolCall = <-toolCalls:
		case <-due:
		case <-woken:
		case <-a.quit:
		}
		return false
	}
}

// idleUntil waits in the way that idle does, with nothing waiting in the store. The zero time means no deadline.
func (a *agent) idleUntil(due time.Time) {
	dueAt := make(chan time.Time, 1)
	dueAt <- due
	a.idle(dueAt, nil)
}
