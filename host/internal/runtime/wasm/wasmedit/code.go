package wasmedit

const (
	maxFunctionBytes = 8 << 20
	maxLocals        = 50_000
	maxTotalLocals   = 20_000_000
	maxNesting       = 100_000
)

func (w *rewriter) readCode(r *reader) {
	if r.count(maxItems, "functions") != w.defined() {
		r.fail(errTruncated)
	}
	f := function{rewriter: w}
	for i := w.imported; i < uint32(len(w.functions)) && r.err == nil; i++ {
		code := r.vector()
		if len(code) > maxFunctionBytes {
			r.failf("it has a function of %d bytes; the limit is %d", len(code), maxFunctionBytes)
			return
		}
		f = function{rewriter: w, r: reader{data: code}, body: f.body[:0], open: f.open[:0]}
		if err := f.rewrite(w.functions[i]); err != nil {
			r.fail(err)
		}
	}
}

// function is one that is being rewritten.
type function struct {
	*rewriter
	r    reader
	body writer
	// locals counts the parameters too, and so is the index of the scratch local.
	locals uint32
	// open holds the blocks that have not ended, the function's own first.
	open []block
	// charged is the bytes of the loops that have ended, directly in the innermost open one.
	charged int
	calls   bool
}

type block struct {
	opcode byte
	// For a loop: where its cost goes in the body, how much input was left at
	// its start, and what charged was then.
	costAt, left, charged int
}

func (f *function) rewrite(typeIndex uint32) error {
	size := len(f.r.data)
	out := f.readLocals(typeIndex)
	for f.open = append(f.open, block{}); len(f.open) > 0 && f.r.err == nil; {
		f.instruction(f.r.byte())
	}
	if err := f.r.finish(); err != nil {
		return err
	}

	if !f.metered() {
		f.code.add().vector(*out.bytes(f.body...))
		return nil
	}
	f.spend(out, func() { out.i32(cost(size - f.charged)) })
	if !f.calls {
		f.check(out.op(opGlobalGet, f.fuel()))
		f.code.add().vector(*out.bytes(f.body...))
		return nil
	}
	// The body becomes a block, so that every way out gives its frame back.
	frame := int64(128 + 8*int(f.locals) + size/16)
	out.op(opGlobalGet, f.stack()).i32(frame).bytes(opI32Sub).op(opGlobalSet, f.stack())
	f.check(out.op(opGlobalGet, f.stack()).op(opGlobalGet, f.fuel()).bytes(opI32Or))
	f.resultType(out.bytes(opBlock), typeIndex).bytes(f.body...)
	f.code.add().vector(*out.op(opGlobalGet, f.stack()).i32(frame).bytes(opI32Add).op(opGlobalSet, f.stack()).bytes(opEnd))
	return nil
}

func cost(codeBytes int) int64 { return int64(1 + codeBytes/codeBytesPerTick) }

// spend takes from the fuel the amount that push leaves on the stack.
func (f *function) spend(out *writer, push func()) {
	out.op(opGlobalGet, f.fuel())
	push()
	out.bytes(opI32Sub).op(opGlobalSet, f.fuel())
}

// check calls the host if the number on the stack is negative.
func (f *function) check(out *writer) {
	out.i32(0).bytes(opI32LtS, opIf, typeEmpty).op(opCall, f.refuel()).bytes(opEnd)
}

// readLocals returns the declarations, with one more for scratch.
func (f *function) readLocals(typeIndex uint32) *writer {
	var groups list
	total := int64(len(f.types[typeIndex].params))
	for n := f.r.count(maxLocals, "groups of locals"); n > 0; n-- {
		size := f.r.uint()
		groups.add().uint(size).bytes(f.r.valueType())
		total += int64(size)
	}
	if f.totalLocals += total; total > maxLocals || f.totalLocals > maxTotalLocals {
		f.r.failf("it has over %d locals in a function, or %d in all", maxLocals, maxTotalLocals)
	}
	f.locals = uint32(total)
	groups.add().uint(1).bytes(typeI32)
	return new(writer(groups.encode()))
}

func (f *function) resultType(out *writer, typeIndex uint32) *writer {
	results := f.types[typeIndex].results
	switch len(results) {
	case 0:
		return out.bytes(typeEmpty)
	case 1:
		return out.bytes(results[0])
	}
	if _, added := f.blockTypes[typeIndex]; !added {
		f.blockTypes[typeIndex] = f.addType(signature{results: results})
	}
	return out.int(int64(f.blockTypes[typeIndex]))
}

func (f *function) instruction(opcode byte) {
	r, out := &f.r, &f.body
	switch opcode {
	case opBlock, opLoop, opIf:
		f.begin(opcode)
	case opElse:
		if innermost := &f.open[len(f.open)-1]; innermost.opcode == opIf {
			innermost.opcode = opElse
		} else {
			r.fail(errTruncated)
		}
		out.bytes(opElse)
	case opEnd:
		f.end()
	case opBr, opBrIf:
		out.op(opcode, r.index(len(f.open), "label"))
	case opBrTable:
		n := r.count(maxItems, "labels in a branch")
		out.op(opcode, n)
		for range n + 1 {
			out.uint(r.index(len(f.open), "label"))
		}
	case opReturn:
		out.op(opBr, uint32(len(f.open)-1))
	case opCall:
		f.calls = true
		out.op(opcode, f.function(r))
	case opCallIndirect:
		f.calls = true
		out.op(opcode, r.index(len(f.types), "type")).uint(r.uint())
	case opLocalGet, opLocalSet, opLocalTee:
		out.op(opcode, r.index(int(f.locals), "local"))
	case opGlobalGet, opGlobalSet:
		out.op(opcode, r.index(int(f.globalCount), "global"))
	case opRefFunc:
		if f.metered() {
			out.op(opGlobalGet, f.reference(f.function(r)))
		} else {
			out.op(opcode, f.function(r))
		}
	case opBulk:
		f.bulk()
	default:
		copyImmediates(r, out.bytes(opcode), opcode)
	}
}

func (f *function) begin(opcode byte) {
	r, out := &f.r, f.body.bytes(opcode)
	if len(r.data) > 0 && (r.data[0] == typeEmpty || isValueType(r.data[0])) {
		out.bytes(r.byte())
	} else if index := r.int(33); index >= 0 && index < int64(len(f.types)) {
		out.int(index)
	} else {
		r.unknown("block type", uint32(index))
	}
	if len(f.open) == maxNesting {
		r.failf("it has blocks nested over %d deep", maxNesting)
	}
	b := block{opcode: opcode}
	if opcode == opLoop && f.metered() {
		f.spend(out, func() { b.costAt = len(*out.bytes(opI32Const, 0, 0, 0)) - 3 })
		f.check(out.op(opGlobalGet, f.fuel()))
		b.left, b.charged, f.charged = len(r.data), f.charged, 0
	}
	f.open = append(f.open, b)
}

// end fills in a loop's cost: that of its own code, since those inside pay for theirs.
func (f *function) end() {
	f.body.bytes(opEnd)
	b := f.open[len(f.open)-1]
	if f.open = f.open[:len(f.open)-1]; b.opcode == opLoop && f.metered() {
		size := b.left - len(f.r.data)
		n := cost(size - f.charged)
		copy(f.body[b.costAt:], []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n >> 14)})
		f.charged = b.charged + size
	}
}

// reference returns a global that refers to a function. Wazero keeps an object
// for each ref.func that runs, so a loop of them would fill the host's heap.
func (f *function) reference(function uint32) uint32 {
	if _, added := f.references[function]; !added {
		f.references[function] = f.stack() + 1 + uint32(len(f.referred))
		f.referred = append(f.referred, function)
	}
	return f.references[function]
}

func (f *function) bulk() {
	r, out := &f.r, &f.body
	opcode := r.uint()
	if opcode >= uint32(len(bulk)) {
		r.unknown("bulk instruction", opcode)
		return
	}
	if shift := bulk[opcode].log2PerTick; shift > 0 && f.metered() {
		f.spend(out.op(opLocalTee, f.locals), func() { out.op(opLocalGet, f.locals).i32(shift).bytes(opI32ShrU) })
		f.check(out.op(opGlobalGet, f.fuel()))
	}
	out.op(opBulk, opcode)
	for range bulk[opcode].indexes {
		out.uint(r.uint())
	}
}
