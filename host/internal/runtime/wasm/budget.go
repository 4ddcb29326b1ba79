package wasm

import (
	"container/list"
	"runtime/debug"
	"sync"
)

const burstBytes = 1 << 30

// budget is the memory of all instances. To keep it, it closes idle ones.
type budget struct {
	limit int64

	mu   sync.Mutex
	used int64
	// peak is since memory last went back to the system.
	peak int64
	// idle holds the instances that rest, the longest idle first.
	idle list.List
}

// share is an instance's part of the budget, whose mutex guards it.
type share struct {
	bytes   int64
	resting *list.Element
	gone    bool
}

// take reports whether there was room. A negative n gives bytes back.
func (b *budget) take(i *Instance, n int64) bool {
	var evicted []*Instance
	b.mu.Lock()
	for b.used+n > b.limit && b.idle.Len() > 0 {
		oldest := b.idle.Front().Value.(*Instance)
		b.remove(oldest)
		evicted = append(evicted, oldest)
	}
	fits := b.used+n <= b.limit
	if fits {
		b.used, i.share.bytes = b.used+n, i.share.bytes+n
		b.peak = max(b.peak, b.used)
	}
	b.mu.Unlock()
	for _, other := range evicted {
		other.free()
	}
	return fits
}

func (b *budget) remove(i *Instance) {
	b.wake(i)
	b.used -= i.share.bytes
	i.share = share{gone: true}
}

func (b *budget) wake(i *Instance) {
	if i.share.resting != nil {
		b.idle.Remove(i.share.resting)
		i.share.resting = nil
	}
}

// Release lets the instance be closed to make room for others, until Acquire.
func (i *Instance) Release() {
	i.started()
	b := &i.sandbox.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !i.share.gone && i.share.resting == nil {
		i.share.resting = b.idle.PushBack(i)
	}
}

// Acquire reports whether the instance is still there. If so, it stays until Release.
func (i *Instance) Acquire() bool {
	b := &i.sandbox.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wake(i)
	return !i.share.gone
}

// Resident reports whether the instance holds memory. Any goroutine may ask.
func (i *Instance) Resident() bool {
	b := &i.sandbox.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return !i.share.gone
}

// MemoryBytes is the memory that it holds. Any goroutine may ask.
func (i *Instance) MemoryBytes() int64 {
	b := &i.sandbox.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return i.share.bytes
}

// Close frees the instance. It must not be in a call.
func (i *Instance) Close() {
	b := &i.sandbox.budget
	b.mu.Lock()
	b.remove(i)
	ebbed := b.peak >= burstBytes && b.used < b.peak/8
	if ebbed {
		b.peak = b.used
	}
	b.mu.Unlock()
	i.started()
	if i.free(); ebbed {
		go debug.FreeOSMemory() // an idle program would take minutes to hand back what the instances left on the heap
	}
}
