package wasm

import (
	"fmt"
	goruntime "runtime"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

const (
	// ticksPerCheck is the fuel that a guest gets between two checks. It lasts for some tens of microseconds.
	ticksPerCheck = 20_000
	// workPerCheck is about how long that fuel lasts.
	workPerCheck = 20 * time.Microsecond
	// A guest yields to other goroutines after each shortSlice, since Go cannot preempt compiled Wasm.
	shortSlice = 250 * time.Microsecond
	// A call that has run for longCall must queue for one of the runtime's cores, and does so again after each longSlice.
	longCall  = 50 * time.Millisecond
	longSlice = 10 * time.Millisecond
)

var errStackOverflow = fmt.Errorf("its calls are nested too deeply for a stack of %d MB", wasmedit.StackBytes>>20)

// clock counts the time that a guest has run in one call. Waits do not count.
type clock struct {
	spent time.Duration
	// since is when spent was last brought up to date.
	since moment
	// yieldAt is the value of spent at which the guest next yields to other goroutines.
	yieldAt time.Duration
	// queueAt is the value of spent at which the guest next queues for a core.
	queueAt time.Duration
	hasCore bool
	// renewedAt is the value of spent when the call had made so many steps of progress.
	renewedAt time.Duration
	steps     int64
}

// charge adds the time that the guest has run since the last charge.
func (c *clock) charge() {
	now := currentMoment()
	c.spent += now.ranSince(c.since)
	c.since = now
}

// tick serves wasmedit.Tick, which metered code calls when it is out of fuel or stack. It returns new fuel.
func (i *Instance) tick(stackLeft int32) int32 {
	if stackLeft < 0 {
		i.abort(errStackOverflow)
	}
	i.work += workPerCheck
	i.checkTime()
	return ticksPerCheck
}

// Work implements runtime.Instance.
func (i *Instance) Work() time.Duration { return i.work }

// checkTime aborts a call that is past a time limit. Otherwise it lets other goroutines and guests run when that is due.
func (i *Instance) checkTime() {
	i.charge()
	if steps := i.cpuProgress.Steps(); steps != i.steps {
		i.steps = steps
		i.renewedAt = i.spent
	}
	switch {
	case i.ctx.Err() != nil:
		i.abort(i.ctx.Err())
	case i.spent-i.renewedAt > i.limits.CPU:
		i.abort(fmt.Errorf("it ran past its CPU limit of %v (limits.cpuMs)", i.limits.CPU))
	case i.spent >= max(i.queueAt, longCall):
		i.offClock(i.acquireCore)
		i.queueAt = i.spent + longSlice
	case i.spent >= i.yieldAt && !i.hasCore:
		i.offClock(goruntime.Gosched)
		i.yieldAt = i.spent + shortSlice
	}
}

// offClock runs wait without counting its time as the guest's.
//
// The guest gives up its core, and afterwards runs the rest of its slice without one. If it queued again
// after each operation, each operation would cost it a whole slice for every guest that is spinning.
func (i *Instance) offClock(wait func()) {
	i.charge()
	i.releaseCore()
	wait()
	i.since = currentMoment()
}

func (i *Instance) acquireCore() {
	goruntime.Gosched()
	select {
	case i.rt.cores <- struct{}{}:
		i.hasCore = true
	case <-i.ctx.Done():
	}
}

func (i *Instance) releaseCore() {
	if i.hasCore {
		<-i.rt.cores
		i.hasCore = false
	}
}
