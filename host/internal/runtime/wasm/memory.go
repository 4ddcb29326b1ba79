package wasm

import (
	"bytes"
	"fmt"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/tetratelabs/wazero/experimental"
)

// reserve counts memory against the instance's limit and the host's budget. If
// either refuses, the reason is kept: the guest may still cope.
func (i *Instance) reserve(n int64) bool {
	switch {
	case i.reserved+n > int64(i.limits.MemoryMB)<<20:
		i.shortage = fmt.Errorf("it ran out of its %d MB of memory (limits.memoryMB)", i.limits.MemoryMB)
	case !i.sandbox.budget.take(i, n):
		i.shortage = runtime.ErrNoMemory
	default:
		i.reserved += n
		return true
	}
	return false
}

// linearMemory is a Wasm memory whose growth is counted.
type linearMemory struct {
	instance *Instance
	// mapping is nil where there is no mmap, and the bytes are on Go's heap.
	mapping, bytes []byte
	// paid is the size up to which it has been counted.
	paid uint64
	// shares reports that it counts toward maxSharing.
	shares bool
}

// allocate serves the guest and Extism's kernel. Their first pages are not
// counted here: the guest's were before, and the kernel's are never touched.
func (i *Instance) allocate(initial, most uint64) experimental.LinearMemory {
	m := &linearMemory{instance: i, paid: initial, mapping: mapMemory(min(most, max(initial, uint64(i.limits.MemoryMB)<<20)))}
	i.memories = append(i.memories, m)
	return m
}

// Reallocate implements experimental.LinearMemory.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.paid && !m.instance.reserve(int64(size-m.paid)) {
		return nil
	}
	if m.paid = size; m.mapping != nil {
		return m.mapping[:size:size]
	}
	m.bytes = append(m.bytes, make([]byte, int(size)-len(m.bytes))...)
	return m.bytes
}

// Free implements experimental.LinearMemory. Wazero calls it while a guest that
// exits is still on the stack, so the mapping waits for the instance's Close.
func (*linearMemory) Free() {}

func (m *linearMemory) unmap() {
	if unmapMemory(m.mapping); m.shares {
		sharing.Add(-1)
	}
}

func (m *linearMemory) content() []byte {
	if m.mapping == nil {
		return m.bytes
	}
	return m.mapping[:m.paid]
}

// guestMemory comes after that of Extism's kernel.
func (i *Instance) guestMemory() *linearMemory { return i.memories[len(i.memories)-1] }

// CopyMemory returns the guest's memory as it is between calls.
func (i *Instance) CopyMemory() []byte { return bytes.Clone(i.guestMemory().content()) }
