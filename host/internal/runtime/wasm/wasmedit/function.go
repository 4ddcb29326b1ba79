package wasmedit

const (
	maxFunctionBytes = 8 << 20
	maxLocals        = 50_000
	maxTotalLocals   = 20_000_000
	maxNesting       = 100_000
)

func (w *rewriter) readCode(r *reader) {
	if r.count(maxItems, "functions") != w.definedCount() {
		r.fail(errTruncated)
	}
	f := function{rewriter: w}
	for i := w.importCount; i < uint32(len(w.functions)) && r.err == nil; i++ {
		code := r.vector()
		if len(code) > maxFunctionBytes {
			r.failf("it has a function of %d bytes; the limit is %d", len(code), maxFunctionBytes)
			return
		}
		// Each function reuses the buffers of the last.
		f = function{rewriter: w, r: reader{data: code}, body: f.body[:0], open: f.open[:0]}
		if err := f.rewrite(w.functions[i]); err != nil {
			r.fail(err)
		}
	}
}

// function is the state of rewriting one function.
type function struct {
	*rewriter
	r    reader
	body writer
	// locals counts the parameters and the locals, and so is the index of the added scratch local.
	locals uint32
	// open holds the blocks that have not ended yet. The first is the function's own.
	open []block
	// innerLoopBytes is the size of the finished loops directly inside the innermost open loop, or else the function.
	// Those loops pay for their own code.
	innerLoopBytes int
	// calls says that the function calls another, and so must account for its stack frame.
	calls bool
}

// block is a block, a loop or an if that has not ended yet.
type block struct {
	opcode byte

	// The other fields are for a loop.

	// costAt is where in the body the loop's cost goes, once it is known.
	costAt int
	// inputLeft and innerLoopBytes are how much input was left, and the function's innerLoopBytes, at the loop's start.
	inputLeft, innerLoopBytes int
}

// rewrite reads the function, and adds its new form to the code section.
func (f *function) rewrite(typeIndex uint32) error {
	size := len(f.r.data)
	out := f.readLocals(typeIndex)
	f.open = append(f.open, block{})
	for len(f.open) > 0 && f.r.err == nil {
		f.instruction(f.r.byte())
	}
	if err := f.r.finish(); err != nil {
		return err
	}

	if f.metering() {
		f.writeMeteredBody(out, typeIndex, size)
	} else {
		out.bytes(f.body...)
	}
	f.code.add().vector(*out)
	return nil
}

// writeMeteredBody writes the body, with code that pays for the function's fuel and stack frame. size is its original size.
func (f *function) writeMeteredBody(out *writer, typeIndex uint32, size int) {
	f.spend(out, func() { out.i32(cost(size - f.innerLoopBytes)) })
	if !f.calls {
		f.checkFuel(out)
		out.bytes(f.body...)
		return
	}

	frame := int64(128 + 8*int(f.locals) + size/16) // an estimate
	f.adjustStack(out, opI32Sub, frame)
	// stack | fuel is negative if either is.
	out.op(opGlobalGet, f.stackGlobal()).op(opGlobalGet, f.fuelGlobal()).bytes(opI32Or)
	f.refuelIfNegative(out)

	// The body becomes a block, so that every way out of it gives the frame back.
	out.bytes(opBlock)
	f.writeResultType(out, typeIndex)
	out.bytes(f.body...)
	f.adjustStack(out, opI32Add, frame)
	out.bytes(opEnd)
}

// cost returns the ticks for one pass through some code.
func cost(codeBytes int) int64 { return int64(1 + codeBytes/codeBytesPerTick) }

// spend writes code that subtracts an amount from the fuel. pushAmount writes the code that yields the amount.
func (f *function) spend(out *writer, pushAmount func()) {
	out.op(opGlobalGet, f.fuelGlobal())
	pushAmount()
	out.bytes(opI32Sub).op(opGlobalSet, f.fuelGlobal())
}

// adjustStack writes code that adds a frame's size to the room on the stack, or subtracts it.
func (f *function) adjustStack(out *writer, addOrSub byte, frame int64) {
	out.op(opGlobalGet, f.stackGlobal()).i32(frame).bytes(addOrSub).op(opGlobalSet, f.stackGlobal())
}

// checkFuel writes code that calls the host if the fuel has run out.
func (f *function) checkFuel(out *writer) {
	out.op(opGlobalGet, f.fuelGlobal())
	f.refuelIfNegative(out)
}

// refuelIfNegative writes code that pops a number, and calls the host if the number is negative.
func (f *function) refuelIfNegative(out *writer) {
	out.i32(0).bytes(opI32LtS, opIf, typeEmpty).op(opCall, f.refuelFunction()).bytes(opEnd)
}

// readLocals returns the declarations of the locals, with one more local for scratch.
func (f *function) readLocals(typeIndex uint32) *writer {
	var groups list
	total := int64(len(f.types[typeIndex].params))
	for n := f.r.count(maxLocals, "groups of locals"); n > 0; n-- {
		size := f.r.uint()
		groups.add().uint(size).bytes(f.r.valueType())
		total += int64(size)
	}
	f.totalLocals += total
	if total > maxLocals || f.totalLocals > maxTotalLocals {
		f.r.failf("it has over %d locals in a function, or %d in all", maxLocals, maxTotalLocals)
	}
	f.locals = uint32(total)
	groups.add().uint(1).bytes(typeI32)
	return new(writer(groups.encode()))
}

// writeResultType writes the type of a block that has the same results as a function's type.
func (f *function) writeResultType(out *writer, typeIndex uint32) {
	results := f.types[typeIndex].results
	switch len(results) {
	case 0:
		out.bytes(typeEmpty)
	case 1:
		out.bytes(results[0])
	default:
		if _, added := f.blockTypes[typeIndex]; !added {
			f.blockTypes[typeIndex] = f.addType(signature{results: results})
		}
		out.int(int64(f.blockTypes[typeIndex]))
	}
}

// instruction rewrites the instruction that starts with opcode.
func (f *function) instruction(opcode byte) {
	r, out := &f.r, &f.body
	switch opcode {
	case opBlock, opLoop, opIf:
		f.beginBlock(opcode)
	case opElse:
		if innermost := &f.open[len(f.open)-1]; innermost.opcode == opIf {
			innermost.opcode = opElse
		} else {
			r.fail(errTruncated)
		}
		out.bytes(opElse)
	case opEnd:
		f.endBlock()
	case opBr, opBrIf:
		out.op(opcode, r.index(len(f.open), "label"))
	case opBrTable:
		n := r.count(maxItems, "labels in a branch")
		out.op(opcode, n)
		for range n + 1 {
			out.uint(r.index(len(f.open), "label"))
		}
	case opReturn:
		// A branch out of the body, unlike a return, passes the code that gives the stack frame back.
		out.op(opBr, uint32(len(f.open)-1))
	case opCall:
		f.calls = true
		out.op(opcode, f.readFunctionIndex(r))
	case opCallIndirect:
		f.calls = true
		out.op(opcode, r.index(len(f.types), "type")).uint(r.uint())
	case opLocalGet, opLocalSet, opLocalTee:
		out.op(opcode, r.index(int(f.locals), "local"))
	case opGlobalGet, opGlobalSet:
		out.op(opcode, r.index(int(f.globalCount), "global"))
	case opRefFunc:
		if f.metering() {
			out.op(opGlobalGet, f.referenceGlobal(f.readFunctionIndex(r)))
		} else {
			out.op(opcode, f.readFunctionIndex(r))
		}
	case opBulk:
		f.bulkInstruction()
	default:
		copyImmediates(r, out.bytes(opcode), opcode)
	}
}

// beginBlock rewrites the start of a block, a loop or an if. A metered loop pays at the start of each round.
func (f *function) beginBlock(opcode byte) {
	r, out := &f.r, &f.body
	out.bytes(opcode)
	f.copyBlockType()
	if len(f.open) == maxNesting {
		r.failf("it has blocks nested over %d deep", maxNesting)
	}
	b := block{opcode: opcode}
	if opcode == opLoop && f.metering() {
		f.spend(out, func() {
			out.bytes(opI32Const)
			b.costAt = len(*out)
			out.bytes(0, 0, 0) // endBlock fills in the cost
		})
		f.checkFuel(out)
		b.inputLeft = len(r.data)
		b.innerLoopBytes = f.innerLoopBytes
		f.innerLoopBytes = 0
	}
	f.open = append(f.open, b)
}

// copyBlockType copies a block's type, which is empty, one value type, or the index of a function type.
func (f *function) copyBlockType() {
	r, out := &f.r, &f.body
	if len(r.data) > 0 && (r.data[0] == typeEmpty || isValueType(r.data[0])) {
		out.bytes(r.byte())
		return
	}
	index := r.int(33)
	if index < 0 || index >= int64(len(f.types)) {
		r.unknown("block type", uint32(index))
		return
	}
	out.int(index)
}

// endBlock ends the innermost block. For a metered loop, it fills in the cost of the code outside any inner loop.
func (f *function) endBlock() {
	f.body.bytes(opEnd)
	b := f.open[len(f.open)-1]
	f.open = f.open[:len(f.open)-1]
	if b.opcode != opLoop || !f.metering() {
		return
	}
	size := b.inputLeft - len(f.r.data)
	n := cost(size - f.innerLoopBytes)
	copy(f.body[b.costAt:], []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n >> 14)}) // a LEB128 padded to 3 bytes
	f.innerLoopBytes = b.innerLoopBytes + size
}

// referenceGlobal returns a global that refers to a function, to use in place of ref.func. Wazero keeps
// an object for each ref.func that runs, so a loop of them would fill the host's heap.
func (f *function) referenceGlobal(function uint32) uint32 {
	if _, added := f.references[function]; !added {
		f.references[function] = f.stackGlobal() + 1 + uint32(len(f.referenced))
		f.referenced = append(f.referenced, function)
	}
	return f.references[function]
}

// bulkInstruction rewrites an instruction that starts with opBulk. Metered code pays for its length in advance.
func (f *function) bulkInstruction() {
	r, out := &f.r, &f.body
	opcode := r.uint()
	if opcode >= uint32(len(bulkInstructions)) {
		r.unknown("bulk instruction", opcode)
		return
	}
	if shift := bulkInstructions[opcode].log2PerTick; shift > 0 && f.metering() {
		out.op(opLocalTee, f.locals) // copies the length to the scratch local
		f.spend(out, func() { out.op(opLocalGet, f.locals).i32(shift).bytes(opI32ShrU) })
		f.checkFuel(out)
	}
	out.op(opBulk, opcode)
	for range bulkInstructions[opcode].indexes {
		out.uint(r.uint())
	}
}
