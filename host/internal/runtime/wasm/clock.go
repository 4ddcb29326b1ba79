package wasm

import (
	"fmt"
	goruntime "runtime"
	"time"

	"github.com/macp-host/macp-host/internal/sleep"
)

const (
	// ticksPerCheck is some tens of microseconds of ordinary code.
	ticksPerCheck = 20_000
	// A guest lets other goroutines run this often. Go cannot preempt it by itself.
	shortSlice = 250 * time.Microsecond
	// A call that has run for longCall takes turns on the sandbox's cores, a longSlice at a time.
	longCall  = 50 * time.Millisecond
	longSlice = 10 * time.Millisecond
)

// clock counts the time that a guest has run in one call.
type clock struct {
	spent time.Duration
	since moment
	// yieldAt and turnAt are the values of spent at which it next gives way, and next queues for a core.
	yieldAt, turnAt time.Duration
	hasCore         bool
}

// charge adds the time that the guest has run since the last charge.
func (c *clock) charge() {
	now := currentMoment()
	c.spent += now.ranSince(c.since)
	c.since = now
}

// stop ends the call from inside a host function.
func (i *Instance) stop(reason error) {
	i.stopped = reason
	panic(reason) // wazero unwinds the guest, and makes this the call's error
}

// tick is what the meter in the guest calls.
func (i *Instance) tick(stackLeft int32) int32 {
	if stackLeft < 0 {
		i.stop(errTooDeep)
	}
	i.check()
	return ticksPerCheck
}

// check holds the guest to its time limits, and lets others run.
func (i *Instance) check() {
	i.charge()
	switch {
	case i.ctx.Err() != nil:
		i.stop(i.ctx.Err())
	case i.spent > i.limits.CPU:
		i.stop(fmt.Errorf("it ran past its CPU limit of %v (limits.cpuMs)", i.limits.CPU))
	case i.spent >= max(i.turnAt, longCall):
		i.offClock(i.awaitCore)
		i.turnAt = i.spent + longSlice
	case i.spent >= i.yieldAt && !i.hasCore:
		i.offClock(goruntime.Gosched)
		i.yieldAt = i.spent + shortSlice
	}
}

// offClock runs a wait, which is not the guest's running time. The guest gives
// up its core, and runs the rest of its slice without one: to queue again after
// each operation would cost it a slice of every spinner's.
func (i *Instance) offClock(wait func()) {
	i.charge()
	i.leaveCore()
	wait()
	i.since = currentMoment()
}

func (i *Instance) awaitCore() {
	goruntime.Gosched()
	select {
	case i.sandbox.cores <- struct{}{}:
		i.hasCore = true
	case <-i.ctx.Done():
	}
}

func (i *Instance) leaveCore() {
	if i.hasCore {
		<-i.sandbox.cores
		i.hasCore = false
	}
}

// sleep ends with the call; the system's would hold it past its deadline.
func (i *Instance) sleep(ns int64) {
	i.offClock(func() { sleep.For(i.ctx, time.Duration(ns)) })
}
