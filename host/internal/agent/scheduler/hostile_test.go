package scheduler_test

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

// The names with an S are the traps of Extism and wazero that docs/security.md lists.

func doubling() (funcs []Func) {
	for i := range 60 {
		funcs = append(funcs, Func{Name: fmt.Sprint("f", i), Code: fmt.Sprintf("call $f%d call $f%[1]d", i+1)})
	}
	return append(funcs, Func{Name: "f60"})
}

func large(m Module) Module {
	m.Pages = 1025
	return m
}

func TestGuestThatNeverReturnsIsStoppedAndFreezesNothing(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	const poll = "i32.const 0 i32.const 0x3000000 i32.const 500000 i32.const 0x4000000 call $poll_oneoff drop"
	const divide = "i32.const 0 i32.const 0 i32.load i32.const 3 i32.div_s i32.store "
	for id, m := range map[string]Module{
		"s1-loop":      guest("loop br 0 end"),
		"s2-doubling":  guest("call $f0", doubling()...),
		"s16-random":   large(guest("loop i32.const 0 i32.const 0x4000000 call $random_get drop br 0 end")),
		"s16-iovecs":   large(guest("loop i32.const 1 i32.const 0 i32.const 0x800000 i32.const 0x4000000 call $fd_write drop br 0 end")),
		"s16-poll":     large(guest("loop " + poll + " br 0 end")),
		"s16-alloc":    guest("loop i64.const 0x4000000 call $alloc call $free br 0 end"),
		"fill":         large(guest("loop i32.const 0 i32.const 1 i32.const 0x4000000 memory.fill br 0 end")),
		"long-loop":    guest("loop " + strings.Repeat(divide, 2000) + "br 0 end"),
		"accesses":     guest("loop " + strings.Repeat("i64.const 0 call $input_load_u64 drop ", 100) + "br 0 end"),
		"s1-reference": guest("loop i32.const 0 ref.func $text table.set br 0 end"),
	} {
		m.Table = []string{"text"}
		assert.Contains(t, r.provoke(id, m, limits(abi.Limits{CPUMs: 60})), "CPU limit of 60ms (limits.cpuMs)", id)
		r.recorded(id, audit.Failure, "limits.cpuMs")

		// With no limit to speak of, it still lets the collector and others run.
		require.NoError(t, r.tryLoad(id+"-endless", m, limits(abi.Limits{CPUMs: 86_400_000, TimeoutMs: 86_400_000})))
		r.say(id+"-endless", "go")
		testenv.Until(t, "it has run a while", func() bool { return r.plugin(id+"-endless").BusyMs > 10 })
		runtime.GC()
		r.neighbourAnswers()
		require.Positive(t, r.plugin(id+"-endless").BusyMs)
		require.NoError(t, r.Plugins.Unload(t.Context(), id+"-endless"))
	}
}

// The timeout's check on every loop is what made guests slow. A limit on wall time must hold without it.
func TestS3_TimeLimitNeedsNoExtismTimeout(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	assert.Contains(t, r.provoke("p", guest("call $f0", doubling()...), limits(abi.Limits{TimeoutMs: 100})), "time limit of 100ms")
	r.recorded("p", audit.Failure, "limits.timeoutMs")
	r.neighbourAnswers()
}

func TestS4_StartSectionAndInitializerAreLimited(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	start := guest("", Func{Name: "spin", Code: "loop br 0 end"})
	start.Start = "spin"
	for id, m := range map[string]Module{
		"start":      start,
		"initialize": guest("", Func{Name: "on_start"}, Func{Name: "_initialize", Code: "loop br 0 end"}),
	} {
		require.ErrorContains(t, r.tryLoad(id, m, limits(abi.Limits{CPUMs: 50})), "limits.cpuMs")
		r.recorded(id, audit.Failure, "limits.cpuMs")
	}
	ordered := guest("global.get 0 i32.const 12 i32.eq if i32.const 0 call $proc_exit end unreachable",
		Func{Name: "first", Code: "i32.const 1 global.set 0"},
		Func{Name: "_initialize", Code: "global.get 0 i32.const 10 i32.mul i32.const 2 i32.add global.set 0"})
	ordered.Start = "first"
	assert.Contains(t, r.provoke("ordered", ordered, config.Entry{}), "it exited", "the start section runs once, before the initializer")
	r.neighbourAnswers()
}

func TestS5_SleepEndsWithTheCallAndCostsNoCPU(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	sleeper := func(d time.Duration) Module {
		return guest(fmt.Sprintf(`i32.const 16 i32.const 1 i32.store  i32.const 24 i64.const %d i64.store
			i32.const 0 i32.const 64 i32.const 1 i32.const 128 call $poll_oneoff drop`, d))
	}
	assert.Contains(t, r.provoke("napper", sleeper(600*time.Millisecond), limits(abi.Limits{CPUMs: 500})), "no outcome")
	assert.Contains(t, r.provoke("p", sleeper(time.Hour), limits(abi.Limits{TimeoutMs: 100})), "time limit of 100ms")
	r.recorded("p", audit.Failure, "limits.timeoutMs")
	r.neighbourAnswers()
}

// allocated is how much Go's heap was asked for while fn ran.
func allocated(fn func()) uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	before := samples[0].Value.Uint64()
	fn()
	metrics.Read(samples)
	return samples[0].Value.Uint64() - before
}

func TestS6_MemoryAndBlocksAndVariablesShareOneLimit(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	const grow = "i32.const 80 memory.grow i32.const -1 i32.eq if unreachable end "
	const alloc = "i64.const 0x500000 call $alloc i64.eqz if unreachable end "
	const setVariables = "loop i32.const 0 local.get 0 i32.const 1 i32.add local.tee 0 i32.store " +
		"i32.const 0 i32.const 4 call $text i64.const 9 call $alloc call $var_set br 0 end"
	for id, c := range map[string]struct{ code, want string }{
		"grow":        {grow, "no outcome"},
		"alloc":       {alloc, "no outcome"},
		"grow-alloc":  {grow + alloc, "its 8 MB of memory"},
		"alloc-grow":  {alloc + grow, "its 8 MB of memory"},
		"freed":       {"i64.const 0x500000 call $alloc call $free " + grow, "no outcome"},
		"tiny-blocks": {"loop i64.const 1 call $alloc i64.eqz i32.eqz br_if 0 end unreachable", "65536 blocks"},
		"variables":   {setVariables, "variables hold over"},
	} {
		assert.Contains(t, r.provoke(id, guest(c.code), limits(abi.Limits{MemoryMB: 8})), c.want, id)
		r.recorded(id, audit.Failure, c.want)
	}
	require.ErrorContains(t, r.tryLoad("born-large", large(guest("")), limits(abi.Limits{MemoryMB: 64})), "more memory than its 64 MB")
	r.neighbourAnswers()
}

func TestS7_TablesStopGrowing(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	const refused = " table.grow i32.const -1 i32.eq if unreachable end"
	assert.Contains(t, r.provoke("modest", guest("ref.null i32.const 4000"+refused), config.Entry{}), "no outcome")
	assert.Less(t, allocated(func() {
		assert.Contains(t, r.provoke("p", guest("ref.null i32.const 50000000"+refused), config.Entry{}), "unreachable")
	}), uint64(64<<20))
	r.recorded("p", audit.Failure, "unreachable")
	full := guest("")
	full.Table = strings.Fields(strings.Repeat("text ", 40_000))
	require.ErrorContains(t, r.tryLoad("full", full, limits(abi.Limits{MemoryMB: 2})), "more memory than its 2 MB")
	r.neighbourAnswers()
}

func TestS8_RecursionIsStoppedEarly(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	var load, use string
	for i := range 500 {
		load += fmt.Sprintf("i32.const %d i64.load local.set %d ", 8*i, i)
		use += fmt.Sprintf("i32.const 0 local.get %d i64.store ", i)
	}
	for id, f := range map[string]Func{
		"narrow": {Name: "f", Code: "call $f"},
		"wide":   {Name: "f", Locals: strings.Repeat("i64 ", 500), Code: load + "call $f " + use},
	} {
		require.NoError(t, r.tryLoad(id, guest("call $f", f), config.Entry{}))
		assert.Less(t, allocated(func() {
			r.say(id, "go", notify)
			assert.Contains(t, r.failure().Error, "nested too deeply")
		}), uint64(64<<20), id)
		r.recorded(id, audit.Failure, "nested too deeply")
	}
	deep := guest("i32.const 50000 call $f",
		Func{Name: "f", Type: "i32", Code: "local.get 0 if local.get 0 i32.const 1 i32.sub call $f end"})
	assert.Contains(t, r.provoke("deep", deep, config.Entry{}), "no outcome")
	r.neighbourAnswers()
}

func TestS9_EachInstanceHasTheTimeAndRandomnessOfItsOwn(t *testing.T) {
	teststore.SkipRepeat(t)
	r := newRig(t)
	a, b := r.puppet("a"), r.puppet("b")
	assert.NotEqual(t, a.Instance, b.Instance)
	assert.InDelta(t, time.Now().UnixMilli(), b.UnixMs, float64(testenv.Timeout.Milliseconds()))
}

func TestS11_GuestHasNoFilesSocketsOrVariables(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a": "kept"})
	const errBadFile = " i32.const 8 i32.eq i32.eqz if unreachable end "
	m := guest("i32.const 3 i32.const 64 call $fd_prestat_get" + errBadFile +
		"i32.const 3 i32.const 0 i32.const 0 i32.const 1 i32.const 8 i64.const -1 i64.const -1 i32.const 0 i32.const 64 " +
		"call $path_open" + errBadFile +
		"i32.const 3 i32.const 0 i32.const 64 call $sock_accept" + errBadFile +
		"i32.const 64 i32.const 68 call $environ_sizes_get drop i32.const 64 i32.load if unreachable end")
	m.Data = "a"
	entry := config.Entry{Env: map[string]string{"A": "b"}, Permissions: &abi.Permissions{Read: map[string]abi.Folder{"repo": {Path: dir}}}}
	assert.Contains(t, r.provoke("p", m, entry), "no outcome")
	r.neighbourAnswers()
}

func TestS12_LogFloodIsDroppedAndStdoutStaysClean(t *testing.T) {
	teststore.SkipRepeat(t)
	t.Setenv("EXTISM_ENABLE_WASI_OUTPUT", "0")
	stdout, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer func(own *os.File) { os.Stdout = own; require.NoError(t, stdout.Close()) }(os.Stdout)
	os.Stdout = stdout

	r := withNeighbour(t)
	m := guest(`loop i32.const 1 i32.const 0 i32.const 1 i32.const 64 call $fd_write drop
		i32.const 8 i32.const 6 call $text call $log_error
		local.get 0 i32.const 1 i32.add local.tee 0 i32.const 50000 i32.lt_u br_if 0 end`)
	m.Data = "\x08\x00\x00\x00\x06\x00\x00\x00flood\n"
	r.provoke("p", m, config.Entry{})
	dropped := r.recorded("p", audit.Limit, "log lines were dropped").Count
	assert.Greater(t, dropped, int64(80_000))
	assert.Equal(t, int64(100_000), dropped+int64(r.log.Count("flood")))
	r.neighbourAnswers()
	printed, err := os.ReadFile(stdout.Name())
	require.NoError(t, err)
	assert.Empty(t, printed)
}

func TestS13_DeadInstanceIsDiscarded(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	for id, c := range map[string]struct{ code, want string }{
		"exit": {"i32.const 0 call $proc_exit", "it exited"},
		"trap": {"unreachable", "unreachable"},
	} {
		// An instance that was used again would return quietly.
		failsIfFresh := guest("global.get 0 br_if 0 i32.const 1 global.set 0 " + c.code)
		assert.Contains(t, r.provoke(id, failsIfFresh, limits(abi.Limits{MaxAttempts: 3})), c.want)
		assert.Equal(t, int64(3), r.recorded(id, audit.Failure, c.want).Count)
	}
	r.neighbourAnswers()
}

func liveHeap() int64 {
	// The second collection frees what the first one's finalizers let go.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestS14_InstancesKeepTheirMemoryOffTheHeap(t *testing.T) {
	teststore.SkipRepeat(t)
	if runtime.GOOS == "windows" {
		t.Skip("it has no mmap")
	}
	const replicas = 200
	r := withNeighbour(t)
	m := guest("")
	m.Funcs[0].Name, m.Pages = "on_start", 16
	require.NoError(t, r.tryLoad("p", m, config.Entry{Replicas: replicas}))
	before := liveHeap()
	for i := range replicas {
		r.say(fmt.Sprint("p-", i+1), "wake")
	}
	testenv.Until(t, "all are resident", func() bool {
		return !slices.ContainsFunc(r.Plugins.Agents(), func(p lifecycle.AgentStatus) bool { return !p.Resident })
	})
	assert.Less(t, liveHeap()-before, int64(replicas<<20/4), "each has 2 MiB")
	r.neighbourAnswers()
}

func TestS15_InstanceIsUnmappedOnlyAfterItsCall(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	writer := guest("loop i32.const 0 i32.const 1 i32.const 65536 memory.fill br 0 end")
	for range 20 {
		require.NoError(t, r.tryLoad("p", writer, config.Entry{}))
		r.say("p", "go")
		testenv.Until(t, "it is in its call", func() bool { return r.plugin("p").BusyMs > 0 })
		require.NoError(t, r.Plugins.Unload(t.Context(), "p"))
	}
	assert.Equal(t, "20", r.pending("p"), "no abandoned call was charged")
	r.neighbourAnswers()
}

func TestMemoryBudgetDropsIdleInstancesAndChargesNobody(t *testing.T) {
	teststore.SkipRepeat(t)
	r := newRig(t)
	r.options.Sandbox = config.Sandbox{MemoryMB: 40}
	r.restart()
	// Each holds 24 MB, and waits in its call until it gets an interrupt.
	var data texts
	m := data.guest(data.block(`{"timeoutMs":3600000,"minPriority":3}`) + "call $macp_wait drop" +
		data.block(`{"outcomes":[]}`) + "drop unreachable")
	m.Pages = 24 * 16
	entry := limits(abi.Limits{MemoryMB: 32, Batch: 1})
	require.NoError(t, r.tryLoad("a", m, entry))
	require.NoError(t, r.tryLoad("b", m, entry))
	assert.Equal(t, []bool{false, true}, []bool{r.plugin("a").Resident, r.plugin("b").Resident})

	r.Start()
	r.say("a", "go", notify)
	testenv.Until(t, "a has taken b's place", func() bool { return r.plugin("a").Resident && !r.plugin("b").Resident })
	r.say("b", "go", notify)
	testenv.Until(t, "b has tried again and again", func() bool { return r.recorded("b", audit.Limit, "sandbox.memoryMB").Count > 3 })
	assert.Empty(t, r.deadLetters())
	require.NoError(t, r.Plugins.Unload(t.Context(), "a"))
	testenv.Until(t, "b has its turn", func() bool { return r.plugin("b").Resident })
	require.ErrorContains(t, r.tryLoad("c", m, config.Entry{}), "above the 40 that all plugins share")
}

func TestBadOffsetsAndLengthsHarmOnlyTheGuest(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	offsets := []string{"-1", "-8", "0x7fffffffffffffff", "0x100000040", "0xffffffff", "1"}
	var code string
	for _, op := range abi.Operations() {
		for _, offset := range offsets {
			// The reply must start {"error"
			code += fmt.Sprintf(" i64.const %s call $%s local.tee 1 "+
				"call $load_u64 i64.const 0x22726f727265227b #52 if unreachable end local.get 1 call $free", offset, op.Import)
		}
	}
	for _, offset := range offsets {
		code += strings.ReplaceAll(` N call $free
			N call $length N call $length_unsafe i64.add N call $config_get i64.add i64.eqz i32.eqz if unreachable end
			`, "N", "i64.const "+offset)
	}
	code += "i64.const -1 call $alloc i64.eqz i32.eqz if unreachable end"
	// WASI answers with a code that is not 0.
	for _, name := range slices.Sorted(maps.Keys(wasiTypes)) {
		signature := wasiTypes[name]
		if params, _, returns := strings.Cut(signature, "->"); returns {
			args := strings.NewReplacer("i32", " i32.const -2", "i64", " i64.const -2").Replace(params)
			code += args + " call $" + name + " i32.eqz if unreachable end"
		}
	}
	assert.Contains(t, r.provoke("errors", guest(code), config.Entry{}), "no outcome", "it ran to its end")

	// The rest of Extism has no way to answer, so the call ends.
	const block = "i64.const 8 call $alloc "
	for i, code := range []string{
		"N call $load_u8 drop", "N call $load_u64 drop", "N i32.const 1 call $store_u8", "N i64.const 1 call $store_u64",
		"N call $input_load_u8 drop", "N call $input_load_u64 drop", "N i64.const 2 call $output_set", block + "N call $output_set",
		"N i64.const 2 call $input_set", block + "N call $input_set", "N call $error_set",
		"N call $var_get drop", "N N call $var_set", block + "N call $var_set", "N N call $http_request drop",
		"N call $log_trace", "N call $log_debug", "N call $log_info", "N call $log_warn", "N call $log_error",
		// Where Extism's own kernel keeps a block's size, and loops for ever on a wrong one.
		block + "i64.const -12 i64.add i64.const -51539607551 call $store_u64",
		block + "local.tee 1 call $free local.get 1 call $load_u8 drop",
	} {
		id := fmt.Sprint("p", i)
		offset := "i64.const " + offsets[i%5]
		failure := r.provoke(id, guest(strings.ReplaceAll(code, "N", offset)), config.Entry{})
		assert.Contains(t, failure, "in no block of Extism's memory", code)
		r.recorded(id, audit.Failure, "in no block")
	}
	r.neighbourAnswers()
}

func TestOversizedAndDeeplyNestedOutput(t *testing.T) {
	teststore.SkipRepeat(t)
	r := withNeighbour(t)
	output := func(s string) Module {
		var data texts
		return data.guest(data.block(s) + fmt.Sprintf("i64.const %d call $output_set", len(s)))
	}
	for id, c := range map[string]struct {
		Module
		want string
	}{
		"oversized": {guest("i64.const 0x800001 call $alloc i64.const 0x800001 call $output_set"), "8388609 bytes; the limit is 8388608"},
		"nested":    {output(`{"x":` + strings.Repeat("[", 1_000_000)), "nested more than 64 levels"},
		"effects": {
			output(`{"outcomes":[{"deliveryId":"x","effects":[` + strings.Repeat(`{"op":"x"},`, 1001) + `]}]}`),
			"more than 1000 items",
		},
		"outcomes": {output(`{"outcomes":[` + strings.Repeat(`{"deliveryId":"x"},`, 300_000) + `]}`), "more than"},
	} {
		assert.Contains(t, r.provoke(id, c.Module, config.Entry{}), c.want)
		r.recorded(id, audit.Failure, c.want)
	}
	var data texts
	input := data.guest("i64.const 0x800001 call $alloc call $macp_state_set drop" +
		data.block(strings.Repeat("[", 100)) + "call $macp_state_set drop")
	r.provoke("input", input, config.Entry{})
	r.recorded("input", audit.Refusal, "8388609 bytes")
	r.recorded("input", audit.Refusal, "nested more than 64 levels")
	r.neighbourAnswers()
}

func TestModuleThatIsSlowOrHugeToCompile(t *testing.T) {
	teststore.SkipRepeat(t)
	// 28 KB, in which each of many locals is live through each of many loops.
	code := strings.Repeat("loop ", 3000)
	for i := range 1000 {
		code += fmt.Sprintf("local.get %d global.set 0 ", i)
	}
	code += strings.Repeat("global.get 0 br_if 0 end ", 3000)
	bomb := Module{Funcs: []Func{{Name: "f", Locals: strings.Repeat("i32 ", 1000), Code: code}}}
	// Metering makes this eight times as large.
	swelling := Module{Funcs: []Func{{Name: "f", Code: "#" + strings.Repeat("03400b", 2_500_000)}}}.Bytes()
	r := withNeighbour(t) // which leaves its code in the cache
	for want, options := range map[string]config.Sandbox{
		"over 500ms (sandbox.compileMs)":           {CompileMs: 500},
		"over 64 MB of memory (sandbox.compileMB)": {CompileMB: 64},
	} {
		r.options.Sandbox = options
		r.restart()
		r.addNeighbour()
		for _, wasm := range [][]byte{bomb.Bytes(), swelling} {
			loaded := make(chan error)
			assert.Less(t, allocated(func() {
				go func() { loaded <- r.loadBytes("p", wasm, config.Entry{}) }()
				r.neighbourAnswers()
				require.ErrorContains(t, <-loaded, want)
			}), uint64(32<<20))
			r.recorded("p", audit.Failure, want)
		}
	}
}

func TestLoadCallAndUnloadLeaveNothingBehind(t *testing.T) {
	teststore.SkipRepeat(t)
	r := newRig(t)
	r.Start()
	var data texts
	m := data.guest("i32.const 16 memory.grow drop i32.const 0x20000 i32.const 1 i32.const 0x100000 memory.fill" +
		data.block(`{"root":"repo","path":"a"}`) + "call $macp_read_file call $error_set")
	m.Imports = slices.DeleteFunc(m.Imports, func(i string) bool {
		return strings.Contains(i, "macp_") && !strings.Contains(i, "read_file")
	})
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a": "text"})
	entry := config.Entry{Permissions: &abi.Permissions{Read: map[string]abi.Folder{"repo": {Path: dir}}}}
	type usage struct{ heap, goroutines, files, mappings int }
	rounds := func(n int) usage {
		for range n {
			require.Contains(t, r.provoke("p", m, entry), `"size":4`)
			require.NoError(t, r.Plugins.Unload(t.Context(), "p"))
		}
		r.entries("p")
		heap := int(liveHeap()) - len(r.log.String())
		return usage{heap, runtime.NumGoroutine(), procCount(t, "fd"), procCount(t, "maps")}
	}
	before, after := rounds(50), rounds(400)
	t.Logf("before %+v, after %+v", before, after)
	assert.Less(t, after.heap-before.heap, 256<<10)
	assert.InDelta(t, before.goroutines, after.goroutines, 3)
	assert.InDelta(t, before.files, after.files, 8, "the store opens readers as it needs them")
	assert.Less(t, after.mappings-before.mappings, 100)
}
