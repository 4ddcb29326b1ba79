package wasmedit

import (
	"maps"
	"slices"

	"github.com/macp-host/macp-host/internal/wasmtext"
)

// TypedImport is an import to add. Its type is written as for a [wasmtext.Func].
type TypedImport struct {
	Import
	Type string
}

// Extend adds imports and exported functions to a module. A function that has
// the full name of an import, such as env.log, takes that import's place. The
// new code may call any import or export by its name.
func (m *Module) Extend(imports []TypedImport, funcs []wasmtext.Func) (*Module, error) {
	e := &extension{added: imports, funcs: funcs, named: map[string]uint32{}}
	w := &rewriter{extension: e}
	if err := w.read(m); err != nil {
		return nil, err
	}
	addType := func(text string) uint32 {
		params, results := wasmtext.Signature(text)
		return w.addType(signature{params, results})
	}
	first, functions := e.firstDefined(w)+w.defined(), w.functionList()
	names := maps.Clone(e.named)
	for _, i := range imports {
		names[i.Name] = w.imports.n
		w.imports.add().vector([]byte(i.Module)).vector([]byte(i.Name)).op(kindFunction, addType(i.Type))
	}
	for n, f := range funcs {
		names[f.Name] = first + uint32(n)
	}
	for _, f := range funcs {
		functions.add().uint(addType(f.Type))
		w.exports.add().vector([]byte(f.Name)).op(kindFunction, names[f.Name])
		w.code.add().vector(f.Body(names))
	}
	return w.module(functions), nil
}

// extension numbers functions so: the imports that stay, the added ones, the
// module's own, and the added functions.
type extension struct {
	added []TypedImport
	funcs []wasmtext.Func
	// imports holds what became of each of the module's.
	imports []fate
	named   map[string]uint32
}

// fate is an index among the imports, or if replaced among the added functions.
type fate struct {
	replaced bool
	index    uint32
}

func (w *rewriter) metered() bool { return w.extension == nil }

func (e *extension) firstDefined(w *rewriter) uint32 { return w.imports.n + uint32(len(e.added)) }

func (e *extension) keepOrReplace(w *rewriter, i Import, typeIndex uint32) {
	if n := slices.IndexFunc(e.funcs, func(f wasmtext.Func) bool { return f.Name == i.String() }); n >= 0 {
		e.imports = append(e.imports, fate{true, uint32(n)})
		return
	}
	e.imports, e.named[i.Name] = append(e.imports, fate{false, w.imports.n}), w.imports.n
	w.imports.add().vector([]byte(i.Module)).vector([]byte(i.Name)).op(kindFunction, typeIndex)
}

func (e *extension) renumber(w *rewriter, index uint32) uint32 {
	switch {
	case index >= w.imported:
		return e.firstDefined(w) + index - w.imported
	case e.imports[index].replaced:
		return e.firstDefined(w) + w.defined() + e.imports[index].index
	}
	return e.imports[index].index
}
