// Package testwasm assembles small modules, so that tests can have guests that
// no compiler would write. It panics on a mistake.
package testwasm

import (
	"encoding/binary"
	"strings"

	"github.com/macp-host/macp-host/internal/wasmtext"
)

// Module has a memory, a table and a mutable i32 global.
type Module struct {
	// Imports are like "extism:host/env alloc i64 -> i64".
	Imports []string
	Funcs   []Func
	// Pages is the size of the memory, and Data what it starts with.
	Pages int
	Data  string
	// Table names the functions that the table starts with.
	Table []string
	Start string
}

// Func is exported under its name.
type Func = wasmtext.Func

func number(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// Sized puts a length in front of its content.
func Sized(content string) string { return number(len(content)) + content }

// Section is a list of items.
func Section(id byte, items ...string) string {
	return string([]byte{id}) + Sized(number(len(items))+strings.Join(items, ""))
}

// Header starts every module.
const Header = "\x00asm\x01\x00\x00\x00"

// Bytes assembles the module. Each function, imported or not, has the type of its own index.
func (m Module) Bytes() []byte {
	names := map[string]uint32{}
	var signatures, imports, functions, exports, bodies, elements []string
	declare := func(name, signature string) (index string) {
		params, results := wasmtext.Signature(signature)
		names[name], signatures = uint32(len(signatures)), append(signatures, "\x60"+Sized(string(params))+Sized(string(results)))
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
		parts := append(strings.SplitN(line, " ", 3), "")
		imports = append(imports, Sized(parts[0])+Sized(parts[1])+"\x00"+declare(parts[1], parts[2]))
	}
	for _, f := range m.Funcs {
		index := declare(f.Name, f.Type)
		functions, exports = append(functions, index), append(exports, Sized(f.Name)+"\x00"+index)
	}
	for _, f := range m.Funcs {
		bodies = append(bodies, Sized(string(f.Body(names))))
	}
	for _, name := range m.Table {
		elements = append(elements, indexOf(name))
	}
	wasm := Header + Section(1, signatures...) + Section(2, imports...) + Section(3, functions...) +
		Section(4, "\x70\x00"+number(len(elements))) + Section(5, "\x00"+number(max(m.Pages, 1))) +
		Section(6, "\x7f\x01\x41\x00\x0b") + Section(7, append(exports, Sized("memory")+"\x02\x00")...)
	if m.Start != "" {
		wasm += "\x08" + Sized(indexOf(m.Start))
	}
	return []byte(wasm + Section(9, "\x00\x41\x00\x0b"+number(len(elements))+strings.Join(elements, "")) +
		Section(10, bodies...) + Section(11, "\x00\x41\x00\x0b"+Sized(m.Data)))
}
