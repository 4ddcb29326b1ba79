package scheduler

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// An agent that has no instance and no work dozes: it has no goroutine either,
// until its mail, a timer or a stop rouses it. One with tools has to listen for calls.

func (a *agent) mayDoze() bool { return a.calls == nil && a.guest.instance.Load() == nil }

// doze must be the last thing that its goroutine does with the agent.
func (a *agent) doze(until time.Time) {
	if !until.IsZero() {
		a.alarm.Reset(time.Until(until))
	}
	a.dozing.Store(true)
	// For what came since the last look.
	select {
	case <-a.wake:
		a.rouse()
	case <-a.quit:
		a.rouse()
	default:
	}
}

// rouse has the agent look again. Any goroutine may call it.
func (a *agent) rouse() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
	if a.dozing.CompareAndSwap(true, false) {
		go a.run(false)
	}
}

func (a *agent) notice(e store.Event) {
	if e.Kind == store.ExternalChange {
		a.touched.Store(true)
	}
	if e.Kind != store.Drained {
		a.rouse()
	}
}
