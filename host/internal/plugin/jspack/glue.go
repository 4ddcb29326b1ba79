package jspack

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/wasmtext"
)

// The glue joins the engine to the ABI. JavaScript sees one function,
// $host(index, value), and each export evaluates $macp(index). The engine's
// values are pointers, which their owner frees.

// exports are in the order in which runtime/main.js has their handlers.
var exports = []string{abi.ExportStart, abi.ExportMessages, abi.ExportTimer, abi.ExportRunEvents, abi.ExportTool, abi.ExportHook}

// stackBytes is how much of the engine's 1 MiB JavaScript may use before it gets a RangeError.
const stackBytes = 900 << 10

// hostCall is one thing that $host does. Its code has the argument in $value, and leaves a result.
type hostCall struct{ name, code string }

func hostCalls() []hostCall {
	const block, nothing = "local.get $value call $toBlock ", " i32.const 0 f64.convert_i32_u call $qjs_new_number"
	calls := []hostCall{
		{"input", "call $input_offset call $toText"},
		{"output", block + "local.tee $block local.get $block call $length call $output_set" + nothing},
		{"fail", block + "call $error_set" + nothing},
		{"runJobs", "loop call $qjs_is_job_pending if call $qjs_execute_pending_job drop br 1 end end" + nothing},
		{"random", `local.get $value call $qjs_get_float64 i32.trunc_f64_u local.tee $n call $allocate local.tee $at
			local.get $n call $random_get drop
			local.get $at local.get $n call $qjs_new_uint8_array local.get $at call $wasm_free`},
		{"encode", `local.get $value ` + cell + ` call $qjs_get_string_len local.tee $at
			` + cell + ` i32.load call $qjs_new_uint8_array local.get $at call $qjs_free_cstring`},
		{"decode", `local.get $value ` + cell + ` call $qjs_get_array_buffer ` + cell + ` i32.load call $qjs_new_string`},
	}
	for _, level := range logLevels {
		calls = append(calls, hostCall{level, block + "call $" + level + nothing})
	}
	for _, op := range abi.Operations() {
		calls = append(calls, hostCall{op.Name, block + "local.tee $block call $" + op.Import + ` local.get $block call $free
			local.tee $block call $toText local.get $block call $free`})
	}
	return calls
}

var logLevels = []string{"log_debug", "log_info", "log_warn", "log_error"}

// cell is 32 bytes of scratch at the far end of the engine's stack, which stackBytes keeps free.
const (
	cellAt = 64
	cell   = "i32.const 64"
)

// text writes up to 15 bytes and a NUL to the cell, and leaves its address.
func text(s string) string {
	var padded [16]byte
	copy(padded[:], s)
	return fmt.Sprintf(" i32.const %d i64.const %d i64.store i32.const %d i64.const %d i64.store i32.const %[1]d ",
		cellAt+16, binary.LittleEndian.Uint64(padded[:]), cellAt+24, binary.LittleEndian.Uint64(padded[8:]))
}

func glueImports() (imports []wasmedit.TypedImport) {
	add := func(module, name, signature string) {
		imports = append(imports, wasmedit.TypedImport{Import: wasmedit.Import{Module: module, Name: name}, Type: signature})
	}
	const extism = "extism:host/env"
	for _, line := range []string{
		"input_offset -> i64", "output_set i64 i64 ->", "error_set i64 ->", "length i64 -> i64", "alloc i64 -> i64", "free i64 ->",
		"load_u64 i64 -> i64", "load_u8 i64 -> i32", "store_u64 i64 i64 ->", "store_u8 i64 i32 ->",
	} {
		name, signature, _ := strings.Cut(line, " ")
		add(extism, name, signature)
	}
	for _, level := range logLevels {
		add(extism, level, "i64 ->")
	}
	for _, op := range abi.Operations() {
		add(abi.ImportModule, op.Import, "i64 -> i64")
	}
	return imports
}

// copying moves $n bytes between $at and $block: by words, and then the rest by bytes.
func copying(word, single string) string {
	places := strings.NewReplacer("HERE", "local.get $at local.get $i i32.add", "THERE", "local.get $block local.get $i i64.extend_i32_u i64.add")
	loop := func(step int, body string) string {
		return fmt.Sprintf(` block loop local.get $n local.get $i i32.sub i32.const %d i32.lt_u br_if 1
			%s local.get $i i32.const %[1]d i32.add local.set $i br 0 end end `, step, places.Replace(body))
	}
	return loop(8, word) + loop(1, single)
}

func glueFuncs() []wasmtext.Func {
	var dispatch strings.Builder
	for i, call := range hostCalls() {
		fmt.Fprintf(&dispatch, " local.get $index i32.const %d i32.eq if %s return end", i, call.code)
	}
	funcs := []wasmtext.Func{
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

		// Out of memory, the glue traps, and the host names the limit.
		{Name: "need", Type: "at:i32 -> i32", Code: "local.get $at i32.eqz if unreachable end local.get $at"},
		{Name: "allocate", Type: "n:i32 -> i32", Code: "local.get $n i32.const 1 i32.add call $wasm_malloc call $need"},
		{
			Name: "copyIn", Type: "block:i64 n:i32 -> i32", Locals: "at:i32 i:i32",
			Code: "local.get $n call $allocate local.set $at" +
				copying("HERE THERE call $load_u64 i64.store", "HERE THERE call $load_u8 i32.store8") +
				"local.get $at local.get $n i32.add i32.const 0 i32.store8 local.get $at",
		},
		{
			Name: "copyOut", Type: "at:i32 n:i32 -> i64", Locals: "block:i64 i:i32",
			Code: "local.get $n i64.extend_i32_u call $alloc local.set $block" +
				copying("THERE HERE i64.load call $store_u64", "THERE HERE i32.load8_u call $store_u8") + "local.get $block",
		},
		{
			Name: "toText", Type: "block:i64 -> i32", Locals: "at:i32 n:i32",
			Code: `local.get $block local.get $block call $length i32.wrap_i64 local.tee $n call $copyIn local.tee $at
				local.get $n call $qjs_new_string local.get $at call $wasm_free`,
		},
		{
			Name: "toBlock", Type: "value:i32 -> i64", Locals: "at:i32",
			Code: "local.get $value " + cell + " call $qjs_get_string_len call $need local.tee $at " +
				cell + " i32.load call $copyOut local.get $at call $qjs_free_cstring",
		},
		{Name: "thrown", Type: "-> i32", Code: "call $qjs_get_exception call $toBlock call $error_set i32.const 1"},
		{
			Name: "finish", Type: "value:i32 -> i32",
			Code: `local.get $value call $qjs_is_exception if call $thrown return end
				local.get $value call $qjs_free_value i32.const 0`,
		},

		// These two are for the build. Compile leaves in the cell where its bytecode is, and how long.
		{
			Name: exportCompile, Type: "-> i32", Locals: "n:i32 at:i32",
			Code: `call $qjs_init drop
				call $input_offset call $input_offset call $length i32.wrap_i64 local.tee $n call $copyIn local.get $n` +
				text(bundleName) + fmt.Sprintf("i32.const 0 i32.const %d i32.const %d call $qjs_compile", stripSource, cellAt+4) + `
				local.tee $at i32.eqz if call $thrown return end
				` + cell + ` local.get $at i32.store i32.const 0`,
		},
		{
			Name: exportLoad, Type: "-> i32", Locals: "n:i32 at:i32",
			Code: fmt.Sprintf("call $qjs_init drop i32.const %d call $qjs_set_max_stack_size call $qjs_get_global", stackBytes) +
				text("$host") + text("$host") + `i32.const 5 i32.const 2 call $qjs_new_host_function call $qjs_set_prop_string drop
				call $input_offset call $input_offset call $length i32.wrap_i64 local.tee $n call $copyIn local.tee $at
				local.get $n call $qjs_eval_bytecode call $finish
				local.get $at i32.const 0 local.get $n memory.fill local.get $at call $wasm_free call $qjs_run_gc`,
		},
	}
	for i, name := range exports {
		source := fmt.Sprintf("$macp(%d)", i)
		funcs = append(funcs, wasmtext.Func{
			Name: name, Type: "-> i32",
			Code: text(source) + fmt.Sprintf("i32.const %d i32.const %d i32.const 0 call $qjs_eval call $finish", len(source), cellAt+16+len(source)),
		})
	}
	return funcs
}

const (
	exportCompile = "compile"
	exportLoad    = "load"
	// stripSource is QuickJS's JS_WRITE_OBJ_STRIP_SOURCE.
	stripSource = 1 << 4
)
