package wasm

import (
	"os"
	"sync/atomic"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// image is what a module's memory holds before any of its code has run.
// An image taken later would give every instance the same random seeds.
type image struct {
	segments []wasmedit.Segment
	// file lets instances share the pages that they do not write. It is nil on a system with no in-memory files.
	file *os.File
	size int64
}

// maxSharedImages keeps well below Linux's default of 65,530 mappings in a process, past which Go itself fails.
const maxSharedImages = 10_000

// sharedImages counts the instances in this process that have an image mapped into their memory.
var sharedImages atomic.Int64

// share writes the image to an in-memory file. The caller has checked that the module's memory is within its limit.
func (m *image) share() {
	for _, s := range m.segments {
		m.size = max(m.size, s.At+int64(len(s.Bytes)))
	}
	m.file = newMemoryFile(m.size, m.copyTo)
}

func (m *image) copyTo(memory []byte) {
	for _, s := range m.segments {
		copy(memory[s.At:], s.Bytes)
	}
}

// fill puts the image into a memory that is still all zeros. It maps the file if it can, and otherwise copies.
func (m *image) fill(memory *linearMemory) error {
	if m.file == nil || memory.mapping == nil || sharedImages.Load() >= maxSharedImages {
		m.copyTo(memory.content())
		return nil
	}
	sharedImages.Add(1)
	memory.sharesImage = true
	return mapFileOver(memory.mapping[:m.size], m.file)
}

func (m *image) close() {
	if m.file != nil {
		_ = m.file.Close()
	}
}
