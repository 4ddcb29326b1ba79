package wasm

import (
	"bytes"
	"fmt"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// reserve counts n bytes against the instance's limit and the runtime's budget, and reports whether both had room.
// A negative n gives bytes back. A refusal is recorded but does not end the call, since the guest may cope with it.
func (i *Instance) reserve(n int64) bool {
	if i.reserved+n > int64(i.limits.MemoryMB)<<20 {
		i.memoryErr = fmt.Errorf("it ran out of its %d MB of memory (limits.memoryMB)", i.limits.MemoryMB)
		return false
	}
	if !i.rt.budget.reserve(i, n) {
		i.memoryErr = runtime.ErrNoMemory
		return false
	}
	i.reserved += n
	return true
}

// linearMemory is a Wasm memory whose growth is counted.
type linearMemory struct {
	instance *Instance
	// mapping is address space for the memory at its largest. Where there is no mmap, it is nil and heap is used.
	mapping []byte
	heap    []byte
	// size is the memory's current size, all of which has been counted.
	size uint64
	// sharesImage says that the module's image is mapped into this memory, which so counts toward maxSharedImages.
	sharesImage bool
}

// newMemory makes the linear memory of the guest or of Extism's kernel. It does not count the initial pages:
// the guest's were reserved before the start, and the kernel's are all but untouched.
func (i *Instance) newMemory(initial, maximum uint64) experimental.LinearMemory {
	limit := uint64(i.limits.MemoryMB) << 20
	capacity := min(maximum, max(initial, limit))
	m := &linearMemory{instance: i, size: initial, mapping: mapMemory(capacity)}
	i.memories = append(i.memories, m)
	return m
}

// Reallocate implements experimental.LinearMemory.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.size && !m.instance.reserve(int64(size-m.size)) {
		return nil
	}
	m.size = size
	if m.mapping != nil {
		return m.mapping[:size:size]
	}
	m.heap = append(m.heap, make([]byte, int(size)-len(m.heap))...)
	return m.heap
}

// Free implements experimental.LinearMemory, and does nothing. Wazero calls it while a guest
// that exits is still on the stack, so the memory is unmapped only when the instance closes.
func (*linearMemory) Free() {}

func (m *linearMemory) unmap() {
	unmapMemory(m.mapping)
	if m.sharesImage {
		sharedImages.Add(-1)
	}
}

func (m *linearMemory) content() []byte {
	if m.mapping == nil {
		return m.heap
	}
	return m.mapping[:m.size]
}

// guestMemory returns the guest's linear memory, which the SDK makes after that of Extism's kernel.
func (i *Instance) guestMemory() *linearMemory { return i.memories[len(i.memories)-1] }

// CopyMemory returns a copy of the guest's memory. The instance must not be in a call.
func (i *Instance) CopyMemory() []byte { return bytes.Clone(i.guestMemory().content()) }
