package wasm

import (
	"encoding/binary"
	"log/slog"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/jstext"
)

// This package, and not the Extism SDK, serves a guest's imports from extism:host/env. The SDK's implementation,
// its "kernel", is Wasm that nothing meters. It also keeps its allocator's records in memory that a guest may
// write, so one store can make it loop for ever.

// extismState is what passes through Extism's interface in one call.
type extismState struct {
	blocks
	// accesses counts the reads and writes of blocks.
	accesses uint64

	// Each of these comes with the address of its block.
	input     []byte
	inputAt   uint64
	output    []byte
	outputAt  uint64
	errorText string
	errorAt   uint64

	// response is the result of the last http_request.
	response abi.HTTPReadResult
}

// accessors are the imports that a guest calls for every word. They check the time limits only now and then.
var accessors = map[string]hostFunction{
	"load_u8": {"I:i", func(i *Instance, at, _ uint64) uint64 {
		return uint64(i.checkAccess(i.bytesFrom(at), at)[0])
	}},
	"load_u64": {"I:I", func(i *Instance, at, _ uint64) uint64 {
		return readWord(i.checkAccess(i.bytesFrom(at), at))
	}},
	"input_load_u8": {"I:i", func(i *Instance, at, _ uint64) uint64 {
		return uint64(i.checkAccess(i.inputFrom(at), at)[0])
	}},
	"input_load_u64": {"I:I", func(i *Instance, at, _ uint64) uint64 {
		return readWord(i.checkAccess(i.inputFrom(at), at))
	}},
	"store_u8": procedure("Ii:", func(i *Instance, at, value uint64) {
		i.checkAccess(i.bytesFrom(at), at)[0] = byte(value)
	}),
	"store_u64": procedure("II:", func(i *Instance, at, value uint64) {
		var encoded [8]byte
		binary.LittleEndian.PutUint64(encoded[:], value)
		copy(i.checkAccess(i.bytesFrom(at), at), encoded[:])
	}),
}

// envFunctions are the other imports from extism:host/env. Each call checks the time limits.
var envFunctions = map[string]hostFunction{
	"alloc":         {"I:I", func(i *Instance, n, _ uint64) uint64 { return i.allocBlock(n) }},
	"free":          procedure("I:", func(i *Instance, at, _ uint64) { i.freeBlock(at) }),
	"length":        {"I:I", (*Instance).blockLength},
	"length_unsafe": {"I:I", (*Instance).blockLength},
	"memory_bytes":  {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(i.reserved) }},
	"reset":         procedure(":", func(i *Instance, _, _ uint64) { i.freeAllBlocks() }),

	"input_offset":  {":I", func(i *Instance, _, _ uint64) uint64 { return i.inputAt }},
	"input_length":  {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(len(i.input)) }},
	"input_set":     procedure("II:", (*Instance).replaceInput),
	"output_offset": {":I", func(i *Instance, _, _ uint64) uint64 { return i.outputAt }},
	"output_length": {":I", func(i *Instance, _, _ uint64) uint64 { return uint64(len(i.output)) }},
	"output_set":    procedure("II:", (*Instance).setOutput),
	"error_get":     {":I", func(i *Instance, _, _ uint64) uint64 { return i.errorAt }},
	"error_set":     procedure("I:", (*Instance).setError),

	// Extism's config is always empty. A plugin's settings come in the input of on_start.
	"config_get": {"I:I", func(*Instance, uint64, uint64) uint64 { return 0 }},
	"var_get":    {"I:I", (*Instance).getVar},
	"var_set":    procedure("II:", (*Instance).setVar),

	"http_request":     {"II:I", (*Instance).httpRequest},
	"http_status_code": {":i", func(i *Instance, _, _ uint64) uint64 { return uint64(i.response.Status) }},
	"http_headers":     {":I", (*Instance).httpHeaders},

	"get_log_level": {":i", (*Instance).logLevel},
	"log_trace":     logFunction(slog.LevelDebug),
	"log_debug":     logFunction(slog.LevelDebug),
	"log_info":      logFunction(slog.LevelInfo),
	"log_warn":      logFunction(slog.LevelWarn),
	"log_error":     logFunction(slog.LevelError),
}

// setInput makes a block of a call's input, and reports whether there was room.
func (i *Instance) setInput(input []byte) bool {
	i.input = input
	i.inputAt = i.addBlock(uint64(len(input)), func() []byte { return input })
	return i.inputAt != 0 || len(input) == 0
}

func (i *Instance) replaceInput(at, n uint64) {
	i.input = i.readRange(at, n)
	i.inputAt = at
}

func (i *Instance) setOutput(at, n uint64) {
	i.output = jstext.WellFormedJSON(i.readRange(at, n))
	i.outputAt = at
}

func (i *Instance) setError(at, _ uint64) {
	i.errorText = runtime.Clip(i.readBlock(at))
	i.errorAt = at
}

// inputFrom returns the input from an offset on. It is empty if the offset is past the end.
func (i *Instance) inputFrom(offset uint64) []byte {
	return i.input[min(offset, uint64(len(i.input))):]
}

func (i *Instance) blockLength(at, _ uint64) uint64 { return uint64(len(i.blockAt(at))) }

// readWord decodes the first 8 bytes of data. Bytes past the end read as zeros.
func readWord(data []byte) uint64 {
	var encoded [8]byte
	copy(encoded[:], data)
	return binary.LittleEndian.Uint64(encoded[:])
}

func logFunction(level slog.Level) hostFunction {
	return procedure("I:", func(i *Instance, at, _ uint64) { i.log.Record(level, i.takeBlock(at)) })
}

// logLevel returns the lowest level that is logged, in Extism's numbers. It never returns 0, which is trace.
func (i *Instance) logLevel(_, _ uint64) uint64 {
	switch {
	case i.log.Enabled(slog.LevelDebug):
		return 1
	case i.log.Enabled(slog.LevelInfo):
		return 2
	case i.log.Enabled(slog.LevelWarn):
		return 3
	}
	return 4
}
