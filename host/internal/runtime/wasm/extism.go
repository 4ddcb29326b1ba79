package wasm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"

	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/jstext"

	"github.com/macp-host/macp-host/abi"
)

// The guest's imports from extism:host/env are served here, and not by the SDK.
// Its kernel is Wasm that nothing meters, and keeps its allocator's records in
// memory that a guest may write: one store makes it loop for ever.

// exchange is what passes through Extism's interface in one call.
type exchange struct {
	blocks
	input, output       []byte
	inputAt, outputAt   uint64
	failure             string
	failureAt, accesses uint64
	// response is that of the last http_request.
	response abi.HTTPReadResult
}

// envFunction has a type such as "Ii:I", with I for i64 and i for i32.
type envFunction struct {
	signature string
	call      func(i *Instance, a, b uint64) uint64
}

func procedure(signature string, call func(i *Instance, a, b uint64)) envFunction {
	return envFunction{signature, func(i *Instance, a, b uint64) uint64 {
		call(i, a, b)
		return 0
	}}
}

// accessors are called for every word, and so check the clock only now and then.
var accessors = map[string]envFunction{
	"load_u8":        {"I:i", func(i *Instance, at, _ uint64) uint64 { return uint64(i.access(i.rest(at), at)[0]) }},
	"load_u64":       {"I:I", func(i *Instance, at, _ uint64) uint64 { return word(i.access(i.rest(at), at)) }},
	"input_load_u8":  {"I:i", func(i *Instance, at, _ uint64) uint64 { return uint64(i.access(i.inputFrom(at), at)[0]) }},
	"input_load_u64": {"I:I", func(i *Instance, at, _ uint64) uint64 { return word(i.access(i.inputFrom(at), at)) }},
	"store_u8":       procedure("Ii:", func(i *Instance, at, value uint64) { i.access(i.rest(at), at)[0] = byte(value) }),
	"store_u64": procedure("II:", func(i *Instance, at, value uint64) {
		var encoded [8]byte
		binary.LittleEndian.PutUint64(encoded[:], value)
		copy(i.access(i.rest(at), at), encoded[:])
	}),
}

var envFunctions = map[string]envFunction{
	"alloc":         {"I:I", func(i *Instance, n, _ uint64) uint64 { return i.alloc(n) }},
	"free":          procedure("I:", func(i *Instance, at, _ uint64) { i.release(at) }),
	"length":        {"I:I", (*Instance).length},
	"length_unsafe": {"I:I", (*Instance).length},
	"memory_bytes":  {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(i.reserved) }},
	"reset":         procedure(":", func(i *Instance, _, _ uint64) { i.dropBlocks() }),

	"input_offset":  {":I", func(i *Instance, _, _ uint64) uint64 { return i.inputAt }},
	"input_length":  {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(len(i.input)) }},
	"input_set":     procedure("II:", func(i *Instance, at, n uint64) { i.inputAt, i.input = at, i.span(at, n) }),
	"output_offset": {":I", func(i *Instance, _, _ uint64) uint64 { return i.outputAt }},
	"output_length": {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(len(i.output)) }},
	"output_set":    procedure("II:", func(i *Instance, at, n uint64) { i.outputAt, i.output = at, jstext.WellFormedJSON(i.span(at, n)) }),
	"error_get":     {":I", func(i *Instance, _, _ uint64) uint64 { return i.failureAt }},
	"error_set":     procedure("I:", func(i *Instance, at, _ uint64) { i.failureAt, i.failure = at, runtime.Clip(i.block(at)) }),

	// Settings come in the input of on_start.
	"config_get": {"I:I", func(*Instance, uint64, uint64) uint64 { return 0 }},
	"var_get": {"I:I", func(i *Instance, key, _ uint64) uint64 {
		return i.give(bytes.Clone(i.vars.values[string(i.take(key))]))
	}},
	"var_set": procedure("II:", (*Instance).setVar),

	"http_request": {"II:I", func(i *Instance, request, body uint64) uint64 {
		return i.httpRequest(i.give(jstext.WellFormedJSON(i.take(request))), body)
	}},
	"http_status_code": {":i", func(i *Instance, _, _ uint64) uint64 { return uint64(i.response.Status) }},
	"http_headers":     {":I", (*Instance).httpHeaders},

	"get_log_level": {":i", (*Instance).logLevel},
	"log_trace":     logFunction(slog.LevelDebug),
	"log_debug":     logFunction(slog.LevelDebug),
	"log_info":      logFunction(slog.LevelInfo),
	"log_warn":      logFunction(slog.LevelWarn),
	"log_error":     logFunction(slog.LevelError),
}

func (i *Instance) setInput(input []byte) bool {
	i.input, i.inputAt = input, i.place(uint64(len(input)), func() []byte { return input })
	return i.inputAt != 0 || len(input) == 0
}

func (i *Instance) inputFrom(at uint64) []byte { return i.input[min(at, uint64(len(i.input))):] }

func (i *Instance) access(rest []byte, at uint64) []byte {
	if len(rest) == 0 {
		i.stop(fmt.Errorf("it used offset %d, which is in no block of Extism's memory", at))
	}
	if i.accesses++; i.accesses%1024 == 0 {
		i.check()
	}
	return rest
}

// word reads zeros past the end of a block.
func word(rest []byte) uint64 {
	var encoded [8]byte
	copy(encoded[:], rest)
	return binary.LittleEndian.Uint64(encoded[:])
}

func (i *Instance) length(at, _ uint64) uint64 { return uint64(len(i.whole(at))) }

// block takes offset 0 for the empty block.
func (i *Instance) block(at uint64) []byte {
	if at == 0 {
		return nil
	}
	return i.access(i.whole(at), at)
}

// take is block, for the functions that free their arguments.
func (i *Instance) take(at uint64) []byte {
	defer i.release(at)
	return i.block(at)
}

func (i *Instance) span(at, n uint64) []byte {
	rest := i.rest(at)
	switch {
	case n > uint64(len(rest)):
		i.stop(fmt.Errorf("it used %d bytes at offset %d, which are in no block of Extism's memory", n, at))
	case n > abi.MaxPayloadBytes:
		i.stop(fmt.Errorf("bad output: it has %d bytes; the limit is %d", n, abi.MaxPayloadBytes))
	case n > 0 && len(i.live[i.recent].bytes) > abi.MaxPayloadBytes:
		return bytes.Clone(rest[:n]) // or it would keep a large block alive, uncounted, after free
	}
	return rest[:n]
}

// vars are Extism's variables, which last as long as the instance.
type vars struct {
	values map[string][]byte
	size   int
}

const maxVarBytes = 1 << 20

func (i *Instance) setVar(keyAt, valueAt uint64) {
	key, value := string(i.take(keyAt)), i.take(valueAt)
	size := func(value []byte) int { return min(len(value), 1) * (len(key) + len(value) + blockGap) }
	growth := size(value) - size(i.vars.values[key])
	if i.vars.size += growth; i.vars.size > maxVarBytes || !i.reserve(int64(growth)) {
		i.stop(cmp.Or(i.shortage, fmt.Errorf("its Extism variables hold over %d bytes", maxVarBytes)))
	}
	if i.vars.values == nil {
		i.vars.values = map[string][]byte{}
	}
	if i.vars.values[key] = value; value == nil {
		delete(i.vars.values, key)
	}
}

func logFunction(level slog.Level) envFunction {
	return procedure("I:", func(i *Instance, at, _ uint64) { i.log.Record(level, i.take(at)) })
}

// logLevel counts from 0 for trace to 4 for error.
func (i *Instance) logLevel(_, _ uint64) (level uint64) {
	for level = 1; level < 4 && !i.log.Enabled(slog.LevelDebug+4*slog.Level(level-1)); {
		level++
	}
	return level
}
