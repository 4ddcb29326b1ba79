package scheduler

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// An agent with no instance and no work sleeps: it has no goroutine until a message, a timer
// or a stop wakes it. An agent with tools never sleeps, since it has to listen for calls.

func (a *agent) maySleep() bool { return a.toolCalls == nil && a.guest.currentInstance() == nil }

// sleepUntil must be the last thing that its goroutine does with the agent. The zero time sets no alarm.
func (a *agent) sleepUntil(due time.Time) {
	if !due.IsZero() {
		a.alarm.Reset(time.Until(due))
	}
	a.asleep.Store(true)
	// Something may have happened since the agent last looked for work.
	select {
	case <-a.woken:
		a.wake()
	case <-a.quit:
		a.wake()
	default:
	}
}

// wake has the agent look for work again. Any goroutine may call it.
func (a *agent) wake() {
	signal(a.woken)
	if a.asleep.CompareAndSwap(true, false) {
		go a.run()
	}
}

func (a *agent) onEvent(e store.Event) {
	if e.Kind == store.ExternalChange {
		a.changedExternally.Store(true)
	}
	if e.Kind == store.Cancelled {
		a.missedCancel.Store(true)
		if check := a.onCancel.Load(); check != nil {
			go (*check)()
		}
	}
	if e.Kind != store.Drained {
		a.wake()
	}
}

// signal makes a channel with room for one ready, unless it is ready already.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
