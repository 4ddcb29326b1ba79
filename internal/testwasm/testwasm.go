// Package testwasm assembles small modules, so that tests can have guests that
// no compiler would write. It panics on a mistake.
package testwasm

import (
	"encoding/binary"
	"strings"

	"github.com/macp-host/macp-host/internal/wasmtext"
)

// Module describes a module, which always has a memory, a table and a mutable i32 global.
type Module struct {
	// Imports are like "extism:host/env alloc i64 -> i64".
	Imports []string
	Funcs   []Func
	// Pages is the size of the memory, and Data is its initial content.
	Pages int
	Data  string
	// Table names the functions that the table starts with.
	Table []string
	// Start names the start function, if there is one.
	Start string
}

// Func is a function, which the module exports under its name.
type Func = wasmtext.Func

func number(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// Sized puts a length in front of its content.
func Sized(content string) string { return number(len(content)) + content }

// Section encodes a section that holds a list of items.
func Section(id byte, items ...string) string {
	return string([]byte{id}) + Sized(number(len(items))+strings.Join(items, ""))
}

// Header starts every module.
const Header = "\x00asm\x01\x00\x00\x00"

// The ids of the sections.
const (
	typeSection = iota + 1
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
)

// The encodings of the other parts of a module.
const (
	funcType     = "\x60"
	funcKind     = "\x00" // of an import or an export
	memoryKind   = "\x02"
	funcref      = "\x70"
	noMaximum    = "\x00" // starts the limits of a table or a memory
	mutableI32   = "\x7f\x01"
	constantZero = "\x41\x00\x0b"        // i32.const 0, end
	atOffsetZero = "\x00" + constantZero // starts an active segment
)

// Bytes assembles the module. Each function, imported or not, has a type of its own, with the same index.
func (m Module) Bytes() []byte {
	names := map[string]uint32{}
	var signatures, imports, functions, exports, bodies, elements []string
	declare := func(name, signature string) (index string) {
		params, results := wasmtext.Signature(signature)
		names[name] = uint32(len(signatures))
		signatures = append(signatures, funcType+Sized(string(params))+Sized(string(results)))
		return number(len(signatures) - 1)
	}
	indexOf := func(name string) string {
		index, ok := names[name]
		if !ok {
			panic("testwasm: unknown function " + name)
		}
		return number(int(index))
	}
	for _, line := range m.Imports {
		module, rest, _ := strings.Cut(line, " ")
		name, signature, _ := strings.Cut(rest, " ")
		imports = append(imports, Sized(module)+Sized(name)+funcKind+declare(name, signature))
	}
	for _, f := range m.Funcs {
		index := declare(f.Name, f.Type)
		functions = append(functions, index)
		exports = append(exports, Sized(f.Name)+funcKind+index)
	}
	exports = append(exports, Sized("memory")+memoryKind+number(0))
	for _, f := range m.Funcs {
		bodies = append(bodies, Sized(string(f.Body(names))))
	}
	for _, name := range m.Table {
		elements = append(elements, indexOf(name))
	}
	var start string
	if m.Start != "" {
		start = string([]byte{startSection}) + Sized(indexOf(m.Start))
	}
	return []byte(Header +
		Section(typeSection, signatures...) +
		Section(importSection, imports...) +
		Section(functionSection, functions...) +
		Section(tableSection, funcref+noMaximum+number(len(elements))) +
		Section(memorySection, noMaximum+number(max(m.Pages, 1))) +
		Section(globalSection, mutableI32+constantZero) +
		Section(exportSection, exports...) +
		start +
		Section(elementSection, atOffsetZero+number(len(elements))+strings.Join(elements, "")) +
		Section(codeSection, bodies...) +
		Section(dataSection, atOffsetZero+Sized(m.Data)))
}
