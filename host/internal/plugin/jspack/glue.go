package jspack

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/wasmtext"
)

// The glue is Wasm, written here as text, that is added to the QuickJS engine to connect it to the ABI.
// JavaScript calls the host through one function, $host(index, value), and each of the plugin's exports
// evaluates $macp(index). The engine's values are pointers, which their owner must free.

// exports lists the plugin's exports, in the order of their handlers in the SDK's runtime/main.js.
var exports = []string{abi.ExportStart, abi.ExportMessages, abi.ExportTimer, abi.ExportRunEvents, abi.ExportTool, abi.ExportHook}

// stackBytes is how much of the engine's 1 MiB stack JavaScript may use before it gets a RangeError.
const stackBytes = 900 << 10

// hostCall is one case of $host. Its code finds the argument in $value, and leaves a JavaScript value on the stack.
type hostCall struct{ name, code string }

// hostCalls lists the cases of $host, in the order of their indexes.
func hostCalls(operations []abi.Operation) []hostCall {
	const valueToBlock = "local.get $value call $toBlock "
	const noResult = " i32.const 0 f64.convert_i32_u call $qjs_new_number"
	calls := []hostCall{
		{"input", "call $input_offset call $toText"},
		{"output", valueToBlock + "local.tee $block local.get $block call $length call $output_set" + noResult},
		{"fail", valueToBlock + "call $error_set" + noResult},
		{"runJobs", "loop call $qjs_is_job_pending if call $qjs_execute_pending_job drop br 1 end end" + noResult},
		{"random", `local.get $value call $qjs_get_float64 i32.trunc_f64_u local.tee $n call $allocate local.tee $at
			local.get $n call $random_get drop
			local.get $at local.get $n call $qjs_new_uint8_array local.get $at call $wasm_free`},
		{"encode", `local.get $value ` + scratch + ` call $qjs_get_string_len local.tee $at
			` + scratch + ` i32.load call $qjs_new_uint8_array local.get $at call $qjs_free_cstring`},
		{"decode", `local.get $value ` + scratch + ` call $qjs_get_array_buffer ` + scratch + ` i32.load call $qjs_new_string`},
	}
	for _, level := range logLevels {
		calls = append(calls, hostCall{level, valueToBlock + "call $" + level + noResult})
	}
	for _, op := range operations {
		calls = append(calls, hostCall{op.Name, valueToBlock + "local.tee $block call $" + op.Import + ` local.get $block call $free
			local.tee $block call $toText local.get $block call $free`})
	}
	return calls
}

var logLevels = []string{"log_debug", "log_info", "log_warn", "log_error"}

// The scratch area is 32 bytes at the far end of the engine's stack, which stackBytes keeps free.
// scratchAt is its address, and scratch is code that pushes the address.
const (
	scratchAt = 64
	scratch   = "i32.const 64"
)

// pushString returns code that writes up to 15 bytes and a NUL to the scratch area's second half, and pushes their address.
func pushString(s string) string {
	var padded [16]byte
	copy(padded[:], s)
	return fmt.Sprintf(" i32.const %d i64.const %d i64.store i32.const %d i64.const %d i64.store i32.const %[1]d ",
		scratchAt+16, binary.LittleEndian.Uint64(padded[:]), scratchAt+24, binary.LittleEndian.Uint64(padded[8:]))
}

// glueImports lists the imports that the glue adds to the engine.
func glueImports(operations []abi.Operation) (imports []wasmedit.TypedImport) {
	add := func(module, name, signature string) {
		imports = append(imports, wasmedit.TypedImport{Import: wasmedit.Import{Module: module, Name: name}, Type: signature})
	}
	const extism = "extism:host/env"
	for _, line := range []string{
		"input_offset -> i64", "output_set i64 i64 ->", "error_set i64 ->",
		"length i64 -> i64", "alloc i64 -> i64", "free i64 ->",
		"load_u64 i64 -> i64", "load_u8 i64 -> i32", "store_u64 i64 i64 ->", "store_u8 i64 i32 ->",
	} {
		name, signature, _ := strings.Cut(line, " ")
		add(extism, name, signature)
	}
	for _, level := range logLevels {
		add(extism, level, "i64 ->")
	}
	for _, op := range operations {
		add(abi.ImportModule, op.Import, "i64 -> i64")
	}
	return imports
}

// copyLoops returns code that copies $n bytes between $at and $block: by words, and then the rest by bytes.
// word and single copy one unit. In them, HERE stands for the address in the engine, and THERE for that in the block.
func copyLoops(word, single string) string {
	addresses := strings.NewReplacer(
		"HERE", "local.get $at local.get $i i32.add",
		"THERE", "local.get $block local.get $i i64.extend_i32_u i64.add",
	)
	loop := func(step int, body string) string {
		return fmt.Sprintf(` block loop local.get $n local.get $i i32.sub i32.const %d i32.lt_u br_if 1
			%s local.get $i i32.const %[1]d i32.add local.set $i br 0 end end `, step, addresses.Replace(body))
	}
	return loop(8, word) + loop(1, single)
}

// glueFuncs lists the functions that the glue adds to the engine.
func glueFuncs(operations []abi.Operation) []wasmtext.Func {
	return slices.Concat(engineImportFuncs(operations), helperFuncs(), buildFuncs(), exportFuncs())
}

// engineImportFuncs take the place of the engine's own imports.
func engineImportFuncs(operations []abi.Operation) []wasmtext.Func {
	var dispatch strings.Builder
	for i, call := range hostCalls(operations) {
		fmt.Fprintf(&dispatch, " local.get $index i32.const %d i32.eq if %s return end", i, call.code)
	}
	return []wasmtext.Func{
		// The time zone is UTC, the sandbox does the interrupting, and the bundle has no modules.
		{Name: "env.host_get_timezone_offset", Type: "i32 i32 -> i32", Code: "i32.const 0"},
		{Name: "env.host_interrupt", Type: "-> i32", Code: "i32.const 0"},
		{Name: "env.host_promise_rejection", Type: "i32 i32 i32 ->"},
		{Name: "env.host_module_normalize", Type: "i32 i32 -> i32", Code: "i32.const 0"},
		{Name: "env.host_module_load", Type: "i32 i32 -> i32", Code: "i32.const 0"},
		{
			Name: "env.host_call", Type: "i32 i32 i32 i32 argv:i32 -> i32", Locals: "index:i32 value:i32 at:i32 n:i32 block:i64",
			Code: `local.get $argv i32.load call $qjs_get_float64 i32.trunc_f64_u local.set $index
				local.get $argv i32.const 4 i32.add i32.load local.set $value` + dispatch.String() + " unreachable",
		},
	}
}

// helperFuncs allocate, copy between the engine and Extism's memory, and turn exceptions into errors.
func helperFuncs() []wasmtext.Func {
	return []wasmtext.Func{
		// If an allocation fails, the glue traps, and the host's error names the limit.
		{Name: "need", Type: "at:i32 -> i32", Code: "local.get $at i32.eqz if unreachable end local.get $at"},
		{Name: "allocate", Type: "n:i32 -> i32", Code: "local.get $n i32.const 1 i32.add call $wasm_malloc call $need"},
		{
			Name: "copyIn", Type: "block:i64 n:i32 -> i32", Locals: "at:i32 i:i32",
			Code: "local.get $n call $allocate local.set $at" +
				copyLoops("HERE THERE call $load_u64 i64.store", "HERE THERE call $load_u8 i32.store8") +
				"local.get $at local.get $n i32.add i32.const 0 i32.store8 local.get $at",
		},
		{
			Name: "copyOut", Type: "at:i32 n:i32 -> i64", Locals: "block:i64 i:i32",
			Code: "local.get $n i64.extend_i32_u call $alloc local.set $block" +
				copyLoops("THERE HERE i64.load call $store_u64", "THERE HERE i32.load8_u call $store_u8") + "local.get $block",
		},
		{
			Name: "toText", Type: "block:i64 -> i32", Locals: "at:i32 n:i32",
			Code: `local.get $block local.get $block call $length i32.wrap_i64 local.tee $n call $copyIn local.tee $at
				local.get $n call $qjs_new_string local.get $at call $wasm_free`,
		},
		{
			Name: "toBlock", Type: "value:i32 -> i64", Locals: "at:i32",
			Code: "local.get $value " + scratch + " call $qjs_get_string_len call $need local.tee $at " +
				scratch + " i32.load call $copyOut local.get $at call $qjs_free_cstring",
		},
		{Name: "thrown", Type: "-> i32", Code: "call $qjs_get_exception call $toBlock call $error_set i32.const 1"},
		{
			Name: "finish", Type: "value:i32 -> i32",
			Code: `local.get $value call $qjs_is_exception if call $thrown return end
				local.get $value call $qjs_free_value i32.const 0`,
		},
	}
}

// buildFuncs are the exports that only Pack calls.
func buildFuncs() []wasmtext.Func {
	return []wasmtext.Func{
		{
			Name: exportCompile, Type: "-> i32", Locals: "n:i32 at:i32",
			Code: `call $qjs_init drop
				call $input_offset call $input_offset call $length i32.wrap_i64 local.tee $n call $copyIn local.get $n` +
				pushString(bundleName) +
				fmt.Sprintf("i32.const 0 i32.const %d i32.const %d call $qjs_compile", stripSource, scratchAt+4) + `
				local.tee $at i32.eqz if call $thrown return end
				` + scratch + ` local.get $at i32.store i32.const 0`,
		},
		{
			Name: exportLoad, Type: "-> i32", Locals: "n:i32 at:i32",
			Code: fmt.Sprintf("call $qjs_init drop i32.const %d call $qjs_set_max_stack_size call $qjs_get_global", stackBytes) +
				pushString("$host") + pushString("$host") +
				`i32.const 5 i32.const 2 call $qjs_new_host_function call $qjs_set_prop_string drop
				call $input_offset call $input_offset call $length i32.wrap_i64 local.tee $n call $copyIn local.tee $at
				local.get $n call $qjs_eval_bytecode call $finish
				local.get $at i32.const 0 local.get $n memory.fill local.get $at call $wasm_free call $qjs_run_gc`,
		},
	}
}

// exportFuncs are the exports of the finished plugin.
func exportFuncs() (funcs []wasmtext.Func) {
	for i, name := range exports {
		source := fmt.Sprintf("$macp(%d)", i)
		emptyString := scratchAt + 16 + len(source) // the NUL after the source serves as the file's name
		eval := fmt.Sprintf("i32.const %d i32.const %d i32.const 0 call $qjs_eval call $finish", len(source), emptyString)
		funcs = append(funcs, wasmtext.Func{Name: name, Type: "-> i32", Code: pushString(source) + eval})
	}
	return funcs
}

const (
	// exportCompile compiles its input, and leaves the address and the length of the bytecode in the scratch area.
	exportCompile = "compile"
	// exportLoad evaluates the bytecode in its input.
	exportLoad = "load"
	// stripSource is QuickJS's JS_WRITE_OBJ_STRIP_SOURCE.
	stripSource = 1 << 4
)
