package wasmedit

import "math"

// Wazero allocates room for a list before it reads the items, so each kind of list has a limit.
// Most of the limits are those that browsers have.
const (
	maxItems    = 1_000_000
	maxElements = 10_000_000
	maxSegments = 100_000
	maxImports  = 1000
	maxParams   = 1000
	maxTables   = 16

	pageBytes = 64 << 10
	maxPages  = 1 << 16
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
		w.functions = append(w.functions, typeIndex)
		w.importCount++
		if !w.metering() {
			w.extension.keepOrReplace(w, i, typeIndex)
			continue
		}
		link, err := w.link(i)
		if err != nil {
			r.fail(err)
			return
		}
		if link.Slow {
			w.slow = append(w.slow, w.importCount-1)
		}
		w.addImport(Import{Module: link.Module, Name: i.Name}, typeIndex)
	}
}

func (w *rewriter) readFunctions(r *reader) {
	for n := r.count(maxItems, "functions"); n > 0; n-- {
		w.functions = append(w.functions, r.index(len(w.types), "type"))
	}
}

// limits reads the minimum and the maximum size of a memory or a table.
func (r *reader) limits(defaultMax uint32) (minimum, maximum uint32) {
	flags := r.byte()
	minimum = r.uint()
	switch flags {
	case limitsMinOnly:
	case limitsMinAndMax:
		return minimum, r.uint()
	default:
		r.failf("it has a shared or 64-bit memory or table, which this host does not have")
	}
	return minimum, defaultMax
}

func (w *rewriter) readTables(r *reader) {
	for n := r.count(maxTables, "tables"); n > 0; n-- {
		kind := r.referenceType()
		minimum, maximum := r.limits(math.MaxUint32)
		if minimum > maxElements {
			r.failf("it has a table of %d entries; the limit is %d", minimum, maxElements)
		}
		maximum = min(maximum, minimum+tableGrowth)
		w.tables.add().bytes(kind, limitsMinAndMax).uint(minimum).uint(maximum)
		w.footprint.Fixed += bytesPerSlot * int64(maximum)
	}
}

func (w *rewriter) readMemories(r *reader) {
	for n := r.count(1, "memories"); n > 0; n-- {
		minimum, maximum := r.limits(maxPages)
		w.memories.add().bytes(limitsMinAndMax).uint(minimum).uint(maximum)
		w.footprint.Memory = pageBytes * int64(minimum)
	}
}

func (w *rewriter) readGlobals(r *reader) {
	for n := r.count(maxItems, "globals"); n > 0 && r.err == nil; n-- {
		valueType := r.valueType()
		mutability := r.byte()
		w.copyConstant(r, w.globals.add().bytes(valueType, mutability))
	}
	w.globalCount = w.globals.n
}

// copyConstant copies a constant expression. It cannot name a global, since only an imported global would be allowed.
func (w *rewriter) copyConstant(r *reader, out *writer) {
	opcode := r.byte()
	out.bytes(opcode)
	switch {
	case opcode == opRefFunc:
		out.uint(w.readFunctionIndex(r))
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
		name := r.vector()
		kind := r.byte()
		var index uint32
		switch kind {
		case kindFunction:
			index = w.readFunctionIndex(r)
			if !w.metering() {
				w.extension.named[string(name)] = index
			}
		case kindGlobal:
			index = r.index(int(w.globalCount), "global")
		case kindTable, kindMemory:
			index = r.uint()
		default:
			r.unknown("kind of export", uint32(kind))
		}
		// Metering keeps the name Start for the module's start function.
		if string(name) != Start || !w.metering() {
			w.exports.add().vector(name).op(kind, index)
		}
	}
}

// readStart turns the start function into an export when metering, so that the host can run it under its limits.
func (w *rewriter) readStart(r *reader) {
	index := r.index(len(w.functions), "function")
	if r.err != nil {
		return
	}
	if s := w.types[w.functions[index]]; len(s.params)+len(s.results) > 0 {
		r.failf("its start function has parameters or results")
	}
	if w.metering() {
		w.exports.add().vector([]byte(Start)).op(kindFunction, w.renumber(index))
	} else {
		w.start = *new(writer).uint(w.renumber(index))
	}
}

func (w *rewriter) readElements(r *reader) {
	for n := r.count(maxSegments, "element segments"); n > 0 && r.err == nil; n-- {
		w.readElementSegment(r)
	}
}

func (w *rewriter) readElementSegment(r *reader) {
	const passive, namesTable, expressions = 1, 2, 4
	flags := r.index(8, "kind of element segment")
	out := w.elements.add().uint(flags)
	if flags&passive == 0 {
		if flags&namesTable != 0 {
			out.uint(r.uint())
		}
		w.copyConstant(r, out) // the offset in the table
	}
	switch {
	case flags&(passive|namesTable) == 0: // the type of the elements is implied
	case flags&expressions != 0:
		out.bytes(r.referenceType())
	default:
		out.uint(r.index(1, "kind of element"))
	}

	items := r.count(maxElements, "elements in a segment")
	out.uint(items)
	w.footprint.Fixed += bytesPerObject * int64(1+items)
	for n := items; n > 0 && r.err == nil; n-- {
		if flags&expressions != 0 {
			w.copyConstant(r, out)
		} else {
			out.uint(w.readFunctionIndex(r))
		}
	}
}

func (w *rewriter) readDataCount(r *reader) { w.dataCount = *new(writer).uint(r.uint()) }

func (w *rewriter) readData(r *reader) {
	w.data = r.data
	for n := r.count(maxSegments, "data segments"); n > 0 && r.err == nil; n-- {
		r.segment()
		if w.dataCount != nil { // without a data count, TakeData leaves the engine no segments
			w.footprint.Fixed += bytesPerObject
		}
	}
}
