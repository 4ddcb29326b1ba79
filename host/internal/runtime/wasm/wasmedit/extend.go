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
	functions := w.functionList()
	firstAdded := e.firstDefined(w) + w.definedCount()
	names := maps.Clone(e.named)
	for _, i := range imports {
		names[i.Name] = w.imports.n
		w.addImport(i.Import, addType(i.Type))
	}
	for n, f := range funcs {
		names[f.Name] = firstAdded + uint32(n)
	}
	for _, f := range funcs {
		functions.add().uint(addType(f.Type))
		w.exports.add().vector([]byte(f.Name)).op(kindFunction, names[f.Name])
		w.code.add().vector(f.Body(names))
	}
	return w.assemble(functions), nil
}

// extension is the state of Extend. In the new module, the functions are in this order:
// the imports that stay, the added imports, the module's own functions, and the added functions.
type extension struct {
	added []TypedImport
	funcs []wasmtext.Func
	// imports has an item for each of the original module's imports.
	imports []importTarget
	// named maps the name of each export and remaining import to its new index.
	named map[string]uint32
}

// importTarget says what an original import has become.
type importTarget struct {
	replaced bool
	// index counts among the added functions if the import is replaced, and otherwise among the imports.
	index uint32
}

// firstDefined returns the new index of the first of the module's own functions.
func (e *extension) firstDefined(w *rewriter) uint32 { return w.imports.n + uint32(len(e.added)) }

// keepOrReplace copies an import to the new module, unless an added function takes its place.
func (e *extension) keepOrReplace(w *rewriter, i Import, typeIndex uint32) {
	if n := slices.IndexFunc(e.funcs, func(f wasmtext.Func) bool { return f.Name == i.String() }); n >= 0 {
		e.imports = append(e.imports, importTarget{replaced: true, index: uint32(n)})
		return
	}
	e.imports = append(e.imports, importTarget{index: w.imports.n})
	e.named[i.Name] = w.imports.n
	w.addImport(i, typeIndex)
}

func (e *extension) renumber(w *rewriter, index uint32) uint32 {
	switch {
	case index >= w.importCount:
		return e.firstDefined(w) + index - w.importCount
	case e.imports[index].replaced:
		return e.firstDefined(w) + w.definedCount() + e.imports[index].index
	}
	return e.imports[index].index
}
