package wasmedit

import (
	"encoding/binary"

	"github.com/macp-host/macp-host/internal/wasmtext"
)

// writer builds a section or a function. It writes each number in its shortest form.
type writer []byte

func (w *writer) bytes(b ...byte) *writer {
	*w = append(*w, b...)
	return w
}

func (w *writer) uint(n uint32) *writer {
	*w = binary.AppendUvarint(*w, uint64(n))
	return w
}

func (w *writer) int(n int64) *writer {
	*w = wasmtext.AppendSigned(*w, n)
	return w
}

// vector writes a length and that many bytes.
func (w *writer) vector(content []byte) *writer {
	return w.uint(uint32(len(content))).bytes(content...)
}

// op writes an instruction with one index.
func (w *writer) op(opcode byte, index uint32) *writer { return w.bytes(opcode).uint(index) }

// i32 writes the instruction i32.const.
func (w *writer) i32(n int64) *writer { return w.bytes(opI32Const).int(n) }

// list collects a section's items, whose count is known only at the end.
type list struct {
	items writer
	n     uint32
}

// add counts one more item, and returns the writer for it.
func (l *list) add() *writer {
	l.n++
	return &l.items
}

func (l *list) encode() []byte { return *new(writer).uint(l.n).bytes(l.items...) }
