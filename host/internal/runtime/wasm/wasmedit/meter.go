package wasmedit

// MeterVersion changes whenever Meter's output or the way it is compiled does, so that no cached result outlives it.
const MeterVersion = 3

// Tick is the one import that Meter adds, of type (i32) -> i32. Its argument is
// the room left on the stack: if that is negative, Tick must not return. Its result
// is the guest's new fuel: the number of ticks that it may spend before it calls again.
var Tick = Import{Module: "macp:sandbox", Name: "tick"}

// Start is the export under which a metered module has its start function.
// Extism calls this name, and no other, without initialising the guest first.
const Start = "_start"

const (
	// Each entry into a function, and each round of a loop, costs one tick and one more per codeBytesPerTick of its code.
	codeBytesPerTick = 512
	// A bulk instruction costs one tick per 256 bytes of memory, or per 32 entries of a table.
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
	// Slow makes the guest call Tick after each call of the import. It is for a function whose cost the host cannot see.
	Slow bool
}

// Meter returns a module that computes the same as m, and that its host can stop.
// The result calls Tick when it is out of fuel or stack, its tables have a maximum
// size, and it runs nothing at instantiation. Custom sections are dropped.
//
// Meter decodes and re-encodes every instruction, and refuses any that it does not
// know, so that no engine can read the result differently. It checks every index
// against the original module, so that the guest cannot name what metering added.
// It leaves type checking to the engine.
func (m *Module) Meter(link func(Import) (Link, error)) (*Module, error) {
	w := &rewriter{link: link, blockTypes: map[uint32]uint32{}, references: map[uint32]uint32{}}
	if err := w.read(m); err != nil {
		return nil, err
	}
	return w.finishMetering(), nil
}

// finishMetering adds the import, the globals and the functions that metering needs, and returns the new module.
func (w *rewriter) finishMetering() *Module {
	w.addImport(Tick, w.addType(signature{params: []byte{typeI32}, results: []byte{typeI32}}))

	w.globals.add().bytes(typeI32, mutable).i32(0).bytes(opEnd)          // fuel
	w.globals.add().bytes(typeI32, mutable).i32(StackBytes).bytes(opEnd) // stack
	for _, function := range w.referenced {
		w.globals.add().bytes(typeFuncref, immutable).op(opRefFunc, function).bytes(opEnd)
	}

	functions := w.functionList()
	functions.add().uint(w.addType(signature{}))
	w.code.add().vector(w.refuelBody())
	for _, index := range w.slow {
		functions.add().uint(w.functions[index])
		w.code.add().vector(w.slowWrapperBody(index))
	}

	m := w.assemble(functions)
	w.footprint.Fixed += bytesPerObject * int64(w.globals.n+w.exports.n)
	m.setFootprint(w.footprint)
	return m
}

// The indexes of what metering adds. The comment on rewriter gives their order.

func (w *rewriter) tickFunction() uint32   { return w.importCount }
func (w *rewriter) refuelFunction() uint32 { return uint32(len(w.functions)) + 1 }
func (w *rewriter) fuelGlobal() uint32     { return w.globalCount }
func (w *rewriter) stackGlobal() uint32    { return w.globalCount + 1 }

// refuelBody returns the code for: fuel = Tick(stack).
func (w *rewriter) refuelBody() []byte {
	body := new(writer).uint(0) // no locals
	body.op(opGlobalGet, w.stackGlobal())
	body.op(opCall, w.tickFunction())
	body.op(opGlobalSet, w.fuelGlobal())
	return *body.bytes(opEnd)
}

// slowWrapperBody returns code that calls a slow import and then refuels.
func (w *rewriter) slowWrapperBody(index uint32) []byte {
	body := new(writer).uint(0) // no locals
	for param := range w.types[w.functions[index]].params {
		body.op(opLocalGet, uint32(param))
	}
	body.op(opCall, index)
	body.op(opCall, w.refuelFunction())
	return *body.bytes(opEnd)
}
