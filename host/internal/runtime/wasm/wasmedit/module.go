// Package wasmedit reads and changes Wasm modules without running them. Its
// input is untrusted.
//
// [Module.Meter] makes a guest's code stoppable, and every plugin goes through it.
// [Module.Extend] and [Module.Snapshot] are for building JavaScript plugins.
package wasmedit

import (
	"bytes"
	"errors"
	"slices"
)

const header = "\x00asm\x01\x00\x00\x00"

// maxSections keeps a module of empty sections from taking 16 times its size in memory.
const maxSections = 10_000

// Module is a Wasm module, split into its sections.
type Module struct{ sections []section }

type section struct {
	id   byte
	body []byte
}

// Parse splits a module into its sections. It checks the framing only, and keeps a reference to data.
func Parse(data []byte) (*Module, error) {
	switch {
	case !bytes.HasPrefix(data, []byte(header[:4])):
		return nil, errors.New("it is not a WebAssembly module")
	case len(data) < len(header):
		return nil, errTruncated
	case !bytes.HasPrefix(data, []byte(header)):
		return nil, errors.New("it is a Wasm component or of an unknown version; a core module is needed")
	}
	m := new(Module)
	r := reader{data: data[len(header):]}
	for len(r.data) > 0 && r.err == nil {
		if len(m.sections) == maxSections {
			return nil, errors.New("the module has too many sections")
		}
		m.sections = append(m.sections, section{id: r.byte(), body: r.vector()})
	}
	return m, r.err
}

// Bytes encodes the module.
func (m *Module) Bytes() []byte {
	out := writer(header)
	for _, s := range m.sections {
		out.bytes(s.id).vector(s.body)
	}
	return out
}

// Custom returns the content of the first custom section with that name.
func (m *Module) Custom(name string) ([]byte, bool) {
	for _, s := range m.sections {
		if content, ok := s.custom(name); ok {
			return content, true
		}
	}
	return nil, false
}

// SetCustom replaces all custom sections with that name by a single new section.
func (m *Module) SetCustom(name string, content []byte) {
	m.sections = slices.DeleteFunc(m.sections, func(s section) bool {
		_, ok := s.custom(name)
		return ok
	})
	body := new(writer).vector([]byte(name)).bytes(content...)
	m.sections = append(m.sections, section{sectionCustom, *body})
}

// findSection returns the index of the first section with an id, or -1.
func (m *Module) findSection(id byte) int {
	return slices.IndexFunc(m.sections, func(s section) bool { return s.id == id })
}

// custom returns the section's content, if it is a custom section with that name.
func (s section) custom(name string) ([]byte, bool) {
	r := reader{data: s.body}
	ok := s.id == sectionCustom && string(r.vector()) == name && r.err == nil
	return r.data, ok
}

// Import is a function that a module needs from its host.
type Import struct{ Module, Name string }

func (i Import) String() string { return i.Module + "." + i.Name }

// Imports returns the imports of a metered module, which are all functions.
func (m *Module) Imports() (imports []Import) {
	r := &reader{data: m.sections[m.findSection(sectionImport)].body} // it has Tick at least
	for n := r.count(maxImports+1, "imports"); n > 0; n-- {
		imports = append(imports, Import{Module: string(r.vector()), Name: string(r.vector())})
		r.byte()
		r.uint()
	}
	return imports
}
