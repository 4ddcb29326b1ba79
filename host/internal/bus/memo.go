package bus

import (
	"hash/maphash"
	"sync/atomic"
)

// memo remembers some recent results of a pure function. The store's one writer
// would spend a twentieth of its time on the same few JSON columns.
type memo[K comparable, V any] struct {
	compute func(K) V
	slots   [512]atomic.Pointer[memoSlot[K, V]]
}

type memoSlot[K, V any] struct {
	key   K
	value V
}

var memoSeed = maphash.MakeSeed()

func (m *memo[K, V]) of(key K) V {
	slot := &m.slots[maphash.Comparable(memoSeed, key)%uint64(len(m.slots))]
	known := slot.Load()
	if known == nil || known.key != key {
		known = &memoSlot[K, V]{key, m.compute(key)}
		slot.Store(known)
	}
	return known.value
}
