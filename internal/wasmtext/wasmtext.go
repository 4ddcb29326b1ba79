// Package wasmtext assembles functions from a small subset of the Wasm text format, without folded expressions.
// That text is the host's own, so a mistake in it is a panic.
package wasmtext

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
)

// Func is a function in text form.
type Func struct {
	Name string
	// Type is like "i32 i32 -> i64", and Locals like "i32 i64". Written as
	// at:i64, a parameter or a local can be named $at.
	Type, Locals string
	// Code is instructions, with no final end. A function is $name, a block's
	// result is a type after a colon, as in block:i32, and #fd0c is raw bytes.
	// Loads and stores take no immediates.
	Code string
}

// types has the encoding of each value type. The empty name stands for a block with no result.
var types = map[string]byte{"": 0x40, "i32": 0x7f, "i64": 0x7e, "f32": 0x7d, "f64": 0x7c, "v128": 0x7b, "funcref": 0x70}

// opcodes has each instruction in hexadecimal, with the immediates that never vary here.
var opcodes = map[string]string{
	"unreachable": "00", "nop": "01", "block": "02", "loop": "03", "if": "04", "else": "05", "end": "0b",
	"br": "0c", "br_if": "0d", "br_table": "0e", "return": "0f", "call": "10", "call_indirect": "11",
	"drop": "1a", "select": "1b",
	"local.get": "20", "local.set": "21", "local.tee": "22", "global.get": "23", "global.set": "24",
	"i32.load": "280000", "i64.load": "290000", "i32.load8_u": "2d0000",
	"i32.store": "360000", "i64.store": "370000", "i32.store8": "3a0000",
	"memory.size": "3f00", "memory.grow": "4000", "memory.copy": "fc0a0000", "memory.fill": "fc0b00",
	"i32.const": "41", "i64.const": "42",
	"i32.eqz": "45", "i32.eq": "46", "i32.lt_s": "48", "i32.lt_u": "49", "i64.eqz": "50", "i64.lt_u": "54",
	"i32.add": "6a", "i32.sub": "6b", "i32.mul": "6c", "i32.div_s": "6d", "i32.and": "71", "i32.xor": "73", "i64.add": "7c",
	"i32.wrap_i64": "a7", "i32.trunc_f64_u": "ab", "i64.extend_i32_u": "ad", "f64.convert_i32_u": "b8",
	"ref.null": "d070", "ref.func": "d2",
	"table.set": "2600", "table.grow": "fc0f00", "table.size": "fc1000", "table.fill": "fc1100",
}

// Signature encodes the parameters and the results of a type.
func Signature(text string) (params, results []byte) {
	before, after, _ := strings.Cut(text, "->")
	return valueTypes(before), valueTypes(after)
}

func valueTypes(words string) (out []byte) {
	for word := range strings.FieldsSeq(words) {
		if _, typeName, named := strings.Cut(word, ":"); named {
			word = typeName
		}
		out = append(out, types[word])
	}
	return out
}

// Body encodes the locals and the code, given the index of each function.
func (f Func) Body(functions map[string]uint32) []byte {
	params, _, _ := strings.Cut(f.Type, "->")
	locals := map[string]uint32{}
	for i, word := range strings.Fields(params + " " + f.Locals) {
		name, _, _ := strings.Cut(word, ":")
		locals[name] = uint32(i)
	}
	declared := valueTypes(f.Locals)
	out := binary.AppendUvarint(nil, uint64(len(declared)))
	for _, t := range declared {
		out = append(out, 1, t) // a run of one local
	}

	var previous string
	for word := range strings.FieldsSeq(f.Code + " end") {
		names := functions
		if strings.HasPrefix(previous, "local.") {
			names = locals
		}
		out = f.appendWord(out, word, previous, names)
		previous = word
	}
	return out
}

// appendWord encodes an instruction, or an immediate of the previous word. A $name is looked up in names.
func (f Func) appendWord(out []byte, word, previous string, names map[string]uint32) []byte {
	instruction, result, _ := strings.Cut(word, ":")
	if digits, known := opcodes[instruction]; known {
		out = appendHex(out, digits)
		if instruction == "block" || instruction == "loop" || instruction == "if" {
			out = append(out, types[result])
		}
		return out
	}
	if word[0] == '#' {
		return appendHex(out, word[1:])
	}
	if index, named := names[word[1:]]; named && word[0] == '$' {
		return binary.AppendUvarint(out, uint64(index))
	}
	n, err := strconv.ParseInt(word, 0, 64)
	if err != nil {
		panic("wasmtext: unknown word " + word + " in " + f.Name)
	}
	if strings.HasSuffix(previous, ".const") {
		return AppendSigned(out, n)
	}
	return binary.AppendUvarint(out, uint64(n))
}

func appendHex(out []byte, digits string) []byte {
	out, err := hex.AppendDecode(out, []byte(digits))
	if err != nil {
		panic(err)
	}
	return out
}

// AppendSigned appends a signed LEB128.
func AppendSigned(out []byte, n int64) []byte {
	for ; n < -64 || n > 63; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7f)
}
