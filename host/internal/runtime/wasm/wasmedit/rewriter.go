package wasmedit

import (
	"fmt"
	"slices"
)

// rewriter reads a module section by section, and builds its replacement. Meter and Extend both use it.
//
// In a metered module, the functions are in this order: the imports, Tick, the module's own functions, refuel, and
// a wrapper for each slow import. The globals are in this order: the module's own globals, fuel, stack, and a global
// for each function that the code takes a reference to.
type rewriter struct {
	link func(Import) (Link, error)
	// extension is set for Extend, and nil for Meter.
	extension *extension

	types []signature
	// functions holds the type index of each function of the original module, imports first.
	functions   []uint32
	importCount uint32
	// slow lists the imports that get a wrapper, in ascending order.
	slow        []uint32
	globalCount uint32
	totalLocals int64
	footprint   Footprint

	// blockTypes maps a function's type to an added type that has the same results and no parameters.
	blockTypes map[uint32]uint32
	// references maps a function to the global that refers to it. referenced lists those functions in the globals' order.
	references map[uint32]uint32
	referenced []uint32

	// These are the sections of the new module.
	typeList, imports, tables, memories, globals, exports, elements, code list
	// These sections are already encoded. Each is nil if the new module lacks it.
	start, dataCount, data []byte
}

type signature struct{ params, results []byte }

// read rewrites each section of m. The sections must come in the standard's order.
func (w *rewriter) read(m *Module) error {
	steps := []struct {
		id      byte
		rewrite func(*reader)
	}{
		{sectionType, w.readTypes},
		{sectionImport, w.readImports},
		{sectionFunction, w.readFunctions},
		{sectionTable, w.readTables},
		{sectionMemory, w.readMemories},
		{sectionGlobal, w.readGlobals},
		{sectionExport, w.readExports},
		{sectionStart, w.readStart},
		{sectionElement, w.readElements},
		{sectionDataCount, w.readDataCount},
		{sectionCode, w.readCode},
		{sectionData, w.readData},
	}
	rest := slices.DeleteFunc(slices.Clone(m.sections), func(s section) bool { return s.id == sectionCustom })
	for _, step := range steps {
		if len(rest) == 0 || rest[0].id != step.id {
			continue
		}
		r := reader{data: rest[0].body}
		step.rewrite(&r)
		if err := r.finish(); err != nil {
			return err
		}
		rest = rest[1:]
	}
	switch {
	case len(rest) > 0:
		return fmt.Errorf("its section %d is out of order, or of a Wasm feature that this host does not have", rest[0].id)
	case w.code.n != w.definedCount():
		return errTruncated
	}
	return nil
}

// metering reports whether the rewriter works for Meter, and not for Extend.
func (w *rewriter) metering() bool { return w.extension == nil }

// definedCount returns how many functions the original module defines itself.
func (w *rewriter) definedCount() uint32 { return uint32(len(w.functions)) - w.importCount }

// readFunctionIndex reads a function's index, and returns its index in the new module.
func (w *rewriter) readFunctionIndex(r *reader) uint32 {
	return w.renumber(r.index(len(w.functions), "function"))
}

// renumber returns a function's index in the new module. For a slow import, it returns the index of the wrapper.
func (w *rewriter) renumber(index uint32) uint32 {
	if !w.metering() {
		return w.extension.renumber(w, index)
	}
	if index >= w.importCount {
		return index + 1 // Tick comes before it
	}
	if i, slow := slices.BinarySearch(w.slow, index); slow {
		return w.refuelFunction() + 1 + uint32(i)
	}
	return index
}

// addType adds a type to the new module, and returns its index.
func (w *rewriter) addType(s signature) uint32 {
	w.typeList.add().bytes(typeFunction).vector(s.params).vector(s.results)
	return w.typeList.n - 1
}

func (w *rewriter) addImport(i Import, typeIndex uint32) {
	w.imports.add().vector([]byte(i.Module)).vector([]byte(i.Name)).op(kindFunction, typeIndex)
}

// functionList returns the function section for the module's own functions.
func (w *rewriter) functionList() (functions list) {
	for _, typeIndex := range w.functions[w.importCount:] {
		functions.add().uint(typeIndex)
	}
	return functions
}

// assemble puts the sections of the new module together.
func (w *rewriter) assemble(functions list) *Module {
	sections := []section{
		{sectionType, w.typeList.encode()},
		{sectionImport, w.imports.encode()},
		{sectionFunction, functions.encode()},
		{sectionTable, w.tables.encode()},
		{sectionMemory, w.memories.encode()},
		{sectionGlobal, w.globals.encode()},
		{sectionExport, w.exports.encode()},
		{sectionStart, w.start},
		{sectionElement, w.elements.encode()},
		{sectionDataCount, w.dataCount},
		{sectionCode, w.code.encode()},
		{sectionData, w.data},
	}
	return &Module{slices.DeleteFunc(sections, func(s section) bool { return s.body == nil })}
}
