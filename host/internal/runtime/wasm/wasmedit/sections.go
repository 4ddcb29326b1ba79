package wasmedit

import "math"

// Wazero allocates for a count before it reads the items, so each has a limit.
// Most are those that browsers have.
const (
	maxItems    = 1_000_000
	maxElements = 10_000_000
	maxSegments = 100_000
	maxImports  = 1000
	maxParams   = 1000
	maxTables   = 16

	pageBytes = 64 << 10
)

func (w *rewriter) readTypes(r *reader) {
	valueTypes := func() (types []byte) {
		for n := r.count(maxParams, "parameters or results in a type"); n > 0; n-- {
			types = append(types, r.valueType())
		}
		return types
	}
	for n := r.count(maxItems, "types"); n > 0 && r.err == nil; n-- {
		if form := r.byte(); form != typeFunction {
			r.unknown("type", uint32(form))
		}
		s := signature{params: valueTypes(), results: valueTypes()}
		w.types = append(w.types, s)
		w.addType(s)
	}
}

func (w *rewriter) readImports(r *reader) {
	for n := r.count(maxImports, "imports"); n > 0; n-- {
		i := Import{Module: string(r.vector()), Name: string(r.vector())}
		if r.byte() != kindFunction {
			r.failf("it imports %.200q, which is not a function", i)
		}
		typeIndex := r.index(len(w.types), "type")
		if r.err != nil {
			return
		}
		w.functions, w.imported = append(w.functions, typeIndex), w.imported+1
		if w.extension != nil {
			w.extension.keepOrReplace(w, i, typeIndex)
			continue
		}
		link, err := w.link(i)
		if err != nil {
			r.fail(err)
			return
		}
		if link.Slow {
			w.slow = append(w.slow, w.imported-1)
		}
		w.imports.add().vector([]byte(link.Module)).vector([]byte(i.Name)).op(kindFunction, typeIndex)
	}
}

func (w *rewriter) readFunctions(r *reader) {
	for n := r.count(maxItems, "functions"); n > 0; n-- {
		w.functions = append(w.functions, r.index(len(w.types), "type"))
	}
}

// limits gives most as the maximum if there is none.
func (r *reader) limits(most uint32) (uint32, uint32) {
	flags, least := r.byte(), r.uint()
	if flags == 1 {
		most = r.uint()
	} else if flags > 1 {
		r.failf("it has a shared or 64-bit memory or table, which this host does not have")
	}
	return least, most
}

func (w *rewriter) readTables(r *reader) {
	for n := r.count(maxTables, "tables"); n > 0; n-- {
		kind := r.referenceType()
		least, most := r.limits(math.MaxUint32)
		if least > maxElements {
			r.failf("it has a table of %d entries; the limit is %d", least, maxElements)
		}
		most = min(most, least+tableGrowth)
		w.tables.add().bytes(kind, 1).uint(least).uint(most)
		w.footprint.Fixed += bytesPerSlot * int64(most)
	}
}

func (w *rewriter) readMemories(r *reader) {
	for n := r.count(1, "memories"); n > 0; n-- {
		least, most := r.limits(1 << 16)
		w.memories.add().bytes(1).uint(least).uint(most)
		w.footprint.Memory = pageBytes * int64(least)
	}
}

func (w *rewriter) readGlobals(r *reader) {
	for n := r.count(maxItems, "globals"); n > 0 && r.err == nil; n-- {
		w.constant(r, w.globals.add().bytes(r.valueType(), r.byte()))
	}
	w.globalCount = w.globals.n
}

// constant copies an initial value. None can name a global, since none is imported.
func (w *rewriter) constant(r *reader, out *writer) {
	opcode := r.byte()
	switch out.bytes(opcode); {
	case opcode == opRefFunc:
		out.uint(w.function(r))
	case opcode >= opI32Const && opcode <= opF64Const, opcode == opRefNull:
		copyImmediates(r, out, opcode)
	case opcode == opVector && r.uint() == vectorConst:
		out.uint(vectorConst).bytes(r.take(16)...)
	default:
		r.unknown("constant", uint32(opcode))
	}
	if end := r.byte(); end != opEnd {
		r.unknown("constant", uint32(end))
	}
	out.bytes(opEnd)
}

func (w *rewriter) readExports(r *reader) {
	for n := r.count(maxSegments, "exports"); n > 0 && r.err == nil; n-- {
		name, kind := r.vector(), r.byte()
		var index uint32
		switch kind {
		case kindFunction:
			if index = w.function(r); w.extension != nil {
				w.extension.named[string(name)] = index
			}
		case kindGlobal:
			index = r.index(int(w.globalCount), "global")
		case kindTable, kindMemory:
			index = r.uint()
		default:
			r.unknown("kind of export", uint32(kind))
		}
		if string(name) != Start || !w.metered() {
			w.exports.add().vector(name).op(kind, index)
		}
	}
}

func (w *rewriter) readStart(r *reader) {
	index := r.index(len(w.functions), "function")
	if r.err != nil {
		return
	}
	if s := w.types[w.functions[index]]; len(s.params)+len(s.results) > 0 {
		r.failf("its start function has parameters or results")
	}
	if w.metered() {
		w.exports.add().vector([]byte(Start)).op(kindFunction, w.renumber(index))
	} else {
		w.start = *new(writer).uint(w.renumber(index))
	}
}

func (w *rewriter) readElements(r *reader) {
	const passive, namesTable, expressions = 1, 2, 4
	for n := r.count(maxSegments, "element segments"); n > 0 && r.err == nil; n-- {
		flags := r.index(8, "kind of element segment")
		out := w.elements.add().uint(flags)
		if flags&passive == 0 {
			if flags&namesTable != 0 {
				out.uint(r.uint())
			}
			w.constant(r, out)
		}
		switch {
		case flags&(passive|namesTable) == 0:
		case flags&expressions != 0:
			out.bytes(r.referenceType())
		default:
			out.uint(r.index(1, "kind of element"))
		}
		items := r.count(maxElements, "elements in a segment")
		w.footprint.Fixed += bytesPerObject * int64(1+items)
		for out.uint(items); items > 0 && r.err == nil; items-- {
			if flags&expressions != 0 {
				w.constant(r, out)
			} else {
				out.uint(w.function(r))
			}
		}
	}
}

func (w *rewriter) readDataCount(r *reader) { w.dataCount = *new(writer).uint(r.uint()) }

func (w *rewriter) readData(r *reader) {
	w.data = r.data
	for n := r.count(maxSegments, "data segments"); n > 0 && r.err == nil; n-- {
		if r.segment(); w.dataCount != nil { // or else TakeData leaves none
			w.footprint.Fixed += bytesPerObject
		}
	}
}
