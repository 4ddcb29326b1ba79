package wasmedit

import "slices"

// These constants are the parts of WebAssembly 2.0's binary format that this package needs.

// The ids of sections.
const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

// The kinds of imports and exports.
const (
	kindFunction = iota
	kindTable
	kindMemory
	kindGlobal
)

// The flags for the limits of a memory or a table.
const (
	limitsMinOnly = iota
	limitsMinAndMax
)

// The kinds of data segments.
const (
	dataActive = iota
	dataPassive
	dataActiveWithMemory
	dataKinds
)

// The mutability of a global.
const (
	immutable = iota
	mutable
)

const (
	typeEmpty     = 0x40
	typeFunction  = 0x60
	typeExternref = 0x6f
	typeFuncref   = 0x70
	typeV128      = 0x7b
	typeI32       = 0x7f
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32LtS       = 0x48
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32Or        = 0x72
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opBulk         = 0xfc
	opVector       = 0xfd

	vectorConst = 0x0c
)

// bulkInstructions describes the instructions after opBulk.
var bulkInstructions = [...]struct {
	// indexes is how many indexes follow the opcode.
	indexes int
	// log2PerTick is set if the operand on top of the stack is a length, which the instruction is charged by.
	log2PerTick int64
}{
	8:  {2, log2BytesPerTick}, // memory.init
	9:  {1, 0},                // data.drop
	10: {2, log2BytesPerTick}, // memory.copy
	11: {1, log2BytesPerTick}, // memory.fill
	12: {2, log2SlotsPerTick}, // table.init
	13: {1, 0},                // elem.drop
	14: {2, log2SlotsPerTick}, // table.copy
	15: {1, log2SlotsPerTick}, // table.grow
	16: {1, 0},                // table.size
	17: {1, log2SlotsPerTick}, // table.fill
}

// vectorGaps are the numbers below 256 that are not instructions after opVector.
var vectorGaps = []uint32{
	0x9a, 0xa2, 0xa5, 0xa6, 0xaf, 0xb0, 0xb2, 0xb3, 0xb4, 0xbb,
	0xc2, 0xc5, 0xc6, 0xcf, 0xd0, 0xd2, 0xd3, 0xd4, 0xe2, 0xee,
}

func (r *reader) unknown(what string, code uint32) {
	r.failf("it has the %s %#x, which this host does not know; "+
		"it runs WebAssembly 2.0, with no threads, exceptions or tail calls", what, code)
}

func isValueType(b byte) bool {
	return b >= typeV128 && b <= typeI32 || b == typeFuncref || b == typeExternref
}

func (r *reader) valueType() byte {
	b := r.byte()
	if !isValueType(b) {
		r.unknown("type", uint32(b))
	}
	return b
}

func (r *reader) referenceType() byte {
	b := r.byte()
	if b != typeFuncref && b != typeExternref {
		r.unknown("reference type", uint32(b))
	}
	return b
}

// copyImmediates copies the operands that follow an opcode. It handles the instructions that rewriting does not change.
func copyImmediates(r *reader, out *writer, opcode byte) {
	switch opcode {
	case opUnreachable, opNop, opDrop, opSelect, opRefIsNull:
	case opSelectTyped:
		if n := r.uint(); n != 1 {
			r.unknown("select with results", n)
		}
		out.uint(1).bytes(r.valueType())
	case opTableGet, opTableSet:
		out.uint(r.uint())
	case opMemorySize, opMemoryGrow:
		out.uint(r.index(1, "memory"))
	case opI32Const:
		out.int(r.int(32))
	case opI64Const:
		out.int(r.int(64))
	case opF32Const:
		out.bytes(r.take(4)...)
	case opF64Const:
		out.bytes(r.take(8)...)
	case opRefNull:
		out.bytes(r.referenceType())
	case opVector:
		copyVector(r, out)
	default:
		if opcode >= opFirstLoad && opcode <= opLastStore {
			copyAddress(r, out)
		} else if opcode < opFirstNumeric || opcode > opLastNumeric {
			r.unknown("instruction", uint32(opcode))
		}
	}
}

// copyAddress copies the alignment and the offset of a load or a store.
func copyAddress(r *reader, out *writer) {
	out.uint(r.index(5, "alignment"))
	out.uint(r.uint())
}

func copyVector(r *reader, out *writer) {
	opcode := r.uint()
	out.uint(opcode)
	switch {
	case opcode < vectorConst, opcode == 0x5c, opcode == 0x5d: // loads and stores
		copyAddress(r, out)
	case opcode == vectorConst, opcode == 0x0d: // v128.const and shuffle
		out.bytes(r.take(16)...)
	case opcode >= 0x15 && opcode <= 0x22: // extracting or replacing a lane
		out.bytes(r.byte())
	case opcode >= 0x54 && opcode <= 0x5b: // loads and stores of a lane
		copyAddress(r, out)
		out.bytes(r.byte())
	case opcode > 0xff, slices.Contains(vectorGaps, opcode):
		r.unknown("vector instruction", opcode)
	}
}
