package wasm

import (
	"os"
	"sync/atomic"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// image is what a module's memory holds before any of its code has run. An
// image from after that would give every instance the same random seeds.
type image struct {
	segments []wasmedit.Segment
	// file, where the system has such, lets instances share the pages that they do not write.
	file *os.File
	size int64
}

// maxSharing keeps well below Linux's default of 65,530 mappings in a process, past which Go itself fails.
const maxSharing = 10_000

var sharing atomic.Int64

// share is for a module whose memory is known to be within its limit.
func (m *image) share() {
	for _, s := range m.segments {
		m.size = max(m.size, s.At+int64(len(s.Bytes)))
	}
	m.file = sharedFile(m.size, m.copyTo)
}

func (m *image) copyTo(memory []byte) {
	for _, s := range m.segments {
		copy(memory[s.At:], s.Bytes)
	}
}

// fill is for a memory that is still all zeros.
func (m *image) fill(memory *linearMemory) error {
	if m.file == nil || memory.mapping == nil || sharing.Load() >= maxSharing {
		m.copyTo(memory.content())
		return nil
	}
	sharing.Add(1)
	memory.shares = true
	return mapOver(memory.mapping[:m.size], m.file)
}

func (m *image) close() {
	if m.file != nil {
		_ = m.file.Close()
	}
}
