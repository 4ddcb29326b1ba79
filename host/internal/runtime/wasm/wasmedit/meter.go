package wasmedit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// MeterVersion changes whenever Meter's output does, so that no cached result outlives it.
const MeterVersion = 2

// Tick is the one import that Meter adds, of type (i32) -> i32. Its argument is
// the room left on the stack: if that is negative, it must not return. Its
// result is how many ticks the guest may run until it calls again.
var Tick = Import{Module: "macp:sandbox", Name: "tick"}

// Start is the export under which a metered module has its start function.
// Extism calls this name, and no other, without initialising the guest first.
const Start = "_start"

// What things cost.
const (
	// A tick pays for entering a function or a loop, and one more for each so
	// many bytes of its code, or for each so many bytes or entries copied.
	codeBytesPerTick = 512
	log2BytesPerTick = 8
	log2SlotsPerTick = 5

	// StackBytes is the room for calls in progress. A frame's size is estimated
	// from its function's locals and length.
	StackBytes = 16 << 20
	// tableGrowth is how many entries each table may gain.
	tableGrowth = 4096
)

// Link says how to bind an import.
type Link struct {
	// Module replaces the name of the import's module.
	Module string
	// Slow has Tick called after each call of it, for a function whose cost the
	// host cannot see.
	Slow bool
}

// Meter returns a module that computes the same, and that its host can stop:
// it calls Tick as it runs and when its stack is full, its tables have a
// maximum, and it runs nothing at instantiation. Custom sections are dropped.
//
// Every instruction is decoded and written anew, and one that is unknown is an
// error, so that no engine can read the result differently. Every index is held
// to what the module had, so that the guest cannot name what was added. Types
// are left for the engine to check.
func (m *Module) Meter(link func(Import) (Link, error)) (*Module, error) {
	w := &rewriter{link: link, blockTypes: map[uint32]uint32{}, references: map[uint32]uint32{}}
	if err := w.read(m); err != nil {
		return nil, err
	}
	return w.finish(), nil
}

func (w *rewriter) read(m *Module) error {
	steps := []struct {
		id      byte
		rewrite func(*reader)
	}{
		{sectionType, w.readTypes}, {sectionImport, w.readImports}, {sectionFunction, w.readFunctions},
		{sectionTable, w.readTables}, {sectionMemory, w.readMemories}, {sectionGlobal, w.readGlobals},
		{sectionExport, w.readExports}, {sectionStart, w.readStart}, {sectionElement, w.readElements},
		{sectionDataCount, w.readDataCount}, {sectionCode, w.readCode}, {sectionData, w.readData},
	}
	rest := slices.DeleteFunc(slices.Clone(m.sections), func(s section) bool { return s.id == sectionCustom })
	for _, step := range steps {
		if len(rest) > 0 && rest[0].id == step.id {
			r := reader{data: rest[0].body}
			if step.rewrite(&r); r.finish() != nil {
				return r.err
			}
			rest = rest[1:]
		}
	}
	switch {
	case len(rest) > 0:
		return fmt.Errorf("its section %d is out of order, or of a Wasm feature that this host does not have", rest[0].id)
	case w.code.n != w.defined():
		return errTruncated
	}
	return nil
}

// rewriter holds what has been read of a module, and what it is to become.
//
// Functions are numbered: the imports, Tick, the module's own, refuel, and then
// a wrapper for each slow import. Globals are numbered: the module's own, fuel,
// stack, and then one for each function that its code takes a reference to.
type rewriter struct {
	link func(Import) (Link, error)
	// extension is set if the module is to be extended, and not metered.
	extension *extension

	types []signature
	// functions holds the type of each, the imported ones first.
	functions []uint32
	imported  uint32
	// slow lists the imports that have a wrapper, in order.
	slow        []uint32
	globalCount uint32
	totalLocals int64
	footprint   Footprint

	// blockTypes maps a function's type to the added one that has only its results.
	blockTypes map[uint32]uint32
	// references maps a function to the global that refers to it, and referred is their order.
	references map[uint32]uint32
	referred   []uint32

	typeList, imports, tables, memories, globals, exports, elements, code list
	// These sections pass through, once checked.
	start, dataCount, data []byte
}

type signature struct{ params, results []byte }

func (w *rewriter) defined() uint32 { return uint32(len(w.functions)) - w.imported }
func (w *rewriter) refuel() uint32  { return uint32(len(w.functions)) + 1 }
func (w *rewriter) fuel() uint32    { return w.globalCount }
func (w *rewriter) stack() uint32   { return w.globalCount + 1 }

// function reads a function's index, and returns its new one.
func (w *rewriter) function(r *reader) uint32 {
	return w.renumber(r.index(len(w.functions), "function"))
}

func (w *rewriter) renumber(index uint32) uint32 {
	if w.extension != nil {
		return w.extension.renumber(w, index)
	}
	if index >= w.imported {
		return index + 1
	}
	if i, slow := slices.BinarySearch(w.slow, index); slow {
		return w.refuel() + 1 + uint32(i)
	}
	return index
}

func (w *rewriter) addType(s signature) uint32 {
	w.typeList.add().bytes(typeFunction).vector(s.params).vector(s.results)
	return w.typeList.n - 1
}

// finish adds what metering needs, and puts the sections together.
func (w *rewriter) finish() *Module {
	w.imports.add().vector([]byte(Tick.Module)).vector([]byte(Tick.Name)).
		op(kindFunction, w.addType(signature{[]byte{typeI32}, []byte{typeI32}}))

	w.globals.add().bytes(typeI32, mutable).i32(0).bytes(opEnd)
	w.globals.add().bytes(typeI32, mutable).i32(StackBytes).bytes(opEnd)
	for _, function := range w.referred {
		w.globals.add().bytes(typeFuncref, immutable).op(opRefFunc, function).bytes(opEnd)
	}

	functions := w.functionList()
	functions.add().uint(w.addType(signature{}))
	w.code.add().vector(*new(writer).uint(0).op(opGlobalGet, w.stack()).op(opCall, w.imported).op(opGlobalSet, w.fuel()).bytes(opEnd))
	for _, index := range w.slow {
		functions.add().uint(w.functions[index])
		body := new(writer).uint(0)
		for param := range w.types[w.functions[index]].params {
			body.op(opLocalGet, uint32(param))
		}
		w.code.add().vector(*body.op(opCall, index).op(opCall, w.refuel()).bytes(opEnd))
	}

	m := w.module(functions)
	w.footprint.Fixed += bytesPerObject * int64(w.globals.n+w.exports.n)
	encoded, _ := binary.Append(nil, binary.LittleEndian, w.footprint)
	m.SetCustom(footprintSection, encoded)
	return m
}

func (w *rewriter) functionList() (functions list) {
	for _, typeIndex := range w.functions[w.imported:] {
		functions.add().uint(typeIndex)
	}
	return functions
}

func (w *rewriter) module(functions list) *Module {
	return &Module{slices.DeleteFunc([]section{
		{sectionType, w.typeList.encode()}, {sectionImport, w.imports.encode()}, {sectionFunction, functions.encode()},
		{sectionTable, w.tables.encode()}, {sectionMemory, w.memories.encode()}, {sectionGlobal, w.globals.encode()},
		{sectionExport, w.exports.encode()}, {sectionStart, w.start}, {sectionElement, w.elements.encode()},
		{sectionDataCount, w.dataCount}, {sectionCode, w.code.encode()}, {sectionData, w.data},
	}, func(s section) bool { return s.body == nil })}
}

// Footprint is the bytes that an instance of a metered module starts with.
type Footprint struct {
	Memory int64
	// Fixed is for its tables at their largest, its globals and its segments.
	Fixed int64
}

const (
	footprintSection = "macp.footprint"
	// What the engine keeps for a table's entry, and for a global, a segment or a reference.
	bytesPerSlot   = 8
	bytesPerObject = 64
)

// Footprint reads what Meter has left in its result.
func (m *Module) Footprint() (f Footprint, err error) {
	encoded, _ := m.Custom(footprintSection)
	if _, err := binary.Decode(encoded, binary.LittleEndian, &f); err != nil {
		return f, errors.New("the module is not metered")
	}
	return f, nil
}
