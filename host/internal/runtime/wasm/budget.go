package wasm

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// burstBytes is the peak of memory use after which it is worth returning memory to the system at once.
const burstBytes = 1 << 30

// budget bounds the memory of all instances together. To stay within its limit, it evicts idle instances.
type budget struct {
	limit int64

	mu   sync.Mutex
	used int64
	// peak is the highest use since memory last went back to the system.
	peak int64
	// idle holds the released instances. The one that has been idle longest is evicted first.
	idle *simplelru.LRU[*Instance, struct{}]
	// busyInPool has the bytes that the acquired instances of each pool hold.
	busyInPool map[string]int64
}

// account is an instance's part of the budget. The budget's mutex guards it.
type account struct {
	bytes int64
	// pool is empty for an instance that is in none.
	pool string
	// closed says that the instance was evicted or closed.
	closed bool
}

func newBudget(limit int64) *budget {
	// The budget evicts by bytes, so the list gets a size that it never reaches. Only a size below 1 is an error.
	idle, _ := simplelru.NewLRU[*Instance, struct{}](math.MaxInt, nil)
	return &budget{limit: limit, idle: idle, busyInPool: map[string]int64{}}
}

// reserve adds n bytes to an instance's account, and reports whether there was room. A negative n gives bytes back.
func (b *budget) reserve(i *Instance, n int64) bool {
	var evicted []*Instance
	b.mu.Lock()
	if b.exceedsShare(i, n) {
		b.mu.Unlock()
		return false
	}
	for b.used+n > b.limit {
		oldest, _, found := b.idle.GetOldest()
		if !found {
			break
		}
		b.remove(oldest)
		evicted = append(evicted, oldest)
	}
	fits := b.used+n <= b.limit
	if fits {
		i.account.bytes += n
		b.used += n
		b.chargePool(i, n)
		b.peak = max(b.peak, b.used)
	}
	b.mu.Unlock()

	for _, other := range evicted {
		other.free()
	}
	return fits
}

// exceedsShare reports whether n more busy bytes would be too many for an instance's pool. The caller holds the mutex.
func (b *budget) exceedsShare(i *Instance, n int64) bool {
	busy := b.busyInPool[i.account.pool]
	return n > 0 && busy > i.account.bytes && !b.withinShare(busy+n)
}

func (b *budget) withinShare(bytes int64) bool {
	return float64(bytes) <= runtime.PoolShare*float64(b.limit)
}

func (b *budget) chargePool(i *Instance, n int64) {
	if i.account.pool != "" {
		b.busyInPool[i.account.pool] += n
	}
}

// remove closes an instance's account. The caller holds the mutex.
func (b *budget) remove(i *Instance) {
	if !b.idle.Remove(i) {
		b.chargePool(i, -i.account.bytes)
	}
	b.used -= i.account.bytes
	i.account = account{closed: true}
}

// Release lets the runtime evict the instance when other instances need its memory.
func (i *Instance) Release() {
	i.releaseStartSlot()
	b := i.rt.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !i.account.closed && !b.idle.Contains(i) {
		b.idle.Add(i, struct{}{})
		b.chargePool(i, -i.account.bytes)
	}
}

// Acquire protects the instance from eviction until Release. It returns false if the instance was already evicted.
func (i *Instance) Acquire() bool {
	b := i.rt.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.idle.Contains(i) {
		return !i.account.closed
	}
	// An instance that its pool has no room for counts as evicted.
	busy := b.busyInPool[i.account.pool]
	if busy > 0 && !b.withinShare(busy+i.account.bytes) {
		return false
	}
	b.idle.Remove(i)
	b.chargePool(i, i.account.bytes)
	return true
}

// Resident reports that the instance is neither evicted nor closed. Any goroutine may call it.
func (i *Instance) Resident() bool {
	b := i.rt.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return !i.account.closed
}

// MemoryBytes returns the memory that the instance holds. Any goroutine may call it.
func (i *Instance) MemoryBytes() int64 {
	b := i.rt.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return i.account.bytes
}

// Close frees the instance, which must not be in a call.
func (i *Instance) Close() {
	b := i.rt.budget
	b.mu.Lock()
	b.remove(i)
	burstEnded := b.peak >= burstBytes && b.used < b.peak/8
	if burstEnded {
		b.peak = b.used
	}
	b.mu.Unlock()

	i.releaseStartSlot()
	i.free()
	if burstEnded {
		// An idle program would take minutes to return what the instances left on the heap.
		go debug.FreeOSMemory()
	}
}
