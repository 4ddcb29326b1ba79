package wasmedit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/internal/testwasm"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

type Func = testwasm.Func

func meter(wasm []byte) ([]byte, error) {
	m, err := Parse(wasm)
	if err == nil {
		m, err = m.Meter(func(i Import) (Link, error) {
			if i.Module != "env" {
				return Link{}, errors.New("foreign import")
			}
			return Link{Module: i.Module, Slow: i.Name == "slow"}, nil
		})
	}
	if err != nil {
		return nil, err
	}
	return m.Bytes(), nil
}

var errStopped = errors.New("stopped by the meter")

// engine gives a guest so many ticks, a few at a time.
type engine struct {
	wazero.Runtime
	refills, ticks int
}

func newEngine(t testing.TB, config wazero.RuntimeConfig) *engine {
	e := &engine{Runtime: wazero.NewRuntimeWithConfig(t.Context(), config.WithMemoryLimitPages(4))}
	t.Cleanup(func() { require.NoError(t, e.Close(context.Background())) })
	_, err := e.NewHostModuleBuilder(Tick.Module).NewFunctionBuilder().WithFunc(func(stack int32) int32 {
		e.ticks++
		if e.ticks > e.refills || stack < 0 {
			panic(errStopped)
		}
		return 10
	}).Export(Tick.Name).Instantiate(t.Context())
	require.NoError(t, err)
	_, err = e.NewHostModuleBuilder("env").
		NewFunctionBuilder().WithFunc(func(n int32) int32 { return n + 1 }).Export("fast").
		NewFunctionBuilder().WithFunc(func(n int32) int32 { return n * 3 }).Export("slow").Instantiate(t.Context())
	require.NoError(t, err)
	return e
}

func (e *engine) compiles(wasm []byte) bool {
	code, err := e.CompileModule(context.Background(), wasm)
	return err == nil && code.Close(context.Background()) == nil
}

// run calls main, and describes all that can be seen of it.
func (e *engine) run(wasm []byte, start ...string) (seen string, stopped bool) {
	ctx := context.Background()
	e.ticks = 0
	m, err := e.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions(start...))
	if err != nil {
		return "did not start", errors.Is(err, errStopped)
	}
	defer m.Close(ctx)
	if main := m.ExportedFunction("main"); main != nil {
		results, err := main.Call(ctx, make([]uint64, len(main.Definition().ParamTypes()))...)
		stopped = errors.Is(err, errStopped)
		if err != nil {
			seen, _, _ = strings.Cut(err.Error(), "\n")
		} else if !bytes.Contains(main.Definition().ResultTypes(), []byte{typeFuncref}) {
			seen = fmt.Sprint(results)
		}
	}
	if memory := m.ExportedMemory("memory"); memory != nil {
		content, _ := memory.Read(0, memory.Size())
		seen += fmt.Sprintf(" %x", sha256.Sum256(content))
	}
	return seen, stopped
}

var envImports = []string{"env fast i32 -> i32", "env slow i32 -> i32"}

// everything has each kind of instruction that Meter changes.
var everything = testwasm.Module{
	Imports: envImports, Table: []string{"slow", "half", "fast"}, Start: "begin", Data: "some data",
	Funcs: []Func{
		{Name: "begin", Code: "i32.const 7 global.set 0"},
		{Name: "half", Type: "i32 -> i32", Code: "local.get 0 i32.const 2 i32.div_s return"},
		{Name: "pair", Type: "i32 -> i32 i32", Code: "local.get 0 call $fast local.get 0 local.get 0 br_if 0 drop i32.const 9"},
		{Name: "main", Type: "-> i32 i32", Locals: "i32", Code: `
			i32.const 100 i32.const 0 i32.const 9 memory.copy  i32.const 200 i32.const 1 i32.const 4000 memory.fill
			i32.const 1 ref.func $fast table.set
			loop global.get 0 local.get 0 i32.const 1 i32.and call_indirect 0 0 call $half global.set 0
				local.get 0 i32.const 1 i32.add local.tee 0 i32.const 30 i32.lt_s br_if 0 end
			block block local.get 0 br_table 1 0 1 end unreachable end
			#fd0c000102030405060708090a0b0c0d0e0f #fda001 #fd1b01 global.get 0 i32.add call $pair`},
	},
}

func TestOutputIsThatOfItsVersion(t *testing.T) {
	metered, err := meter(everything.Bytes())
	require.NoError(t, err)
	got := fmt.Sprintf("%d %.8x", MeterVersion, sha256.Sum256(metered))
	assert.Equal(t, "3 c83802f89acf1399", got, "raise MeterVersion, so that caches are dropped")
}

// program draws statements over two locals, the global and memory. Its loops end.
func program(t *rapid.T, depth int, callees []string) string {
	var code []string
	for range rapid.IntRange(1, 4).Draw(t, "statements") {
		choices := []string{
			"local.get 0 i32.const 31 i32.mul global.get 0 i32.xor local.set 0",
			"local.get 0 global.get 0 i32.add global.set 0",
			"local.get 0 i32.const 1023 i32.and global.get 0 i32.store",
			"local.get 0 i32.const 255 i32.and i32.const 3 global.get 0 i32.const 4095 i32.and memory.copy",
			"local.get 0 local.get 0 i32.const 1 i32.and call_indirect 0 0 local.set 0",
			"local.get 0 call " + rapid.SampledFrom(callees).Draw(t, "callee") + " local.set 0",
			"local.get 0 i32.const 7 i32.and i32.eqz if global.get 0 return end",
			fmt.Sprintf("local.get 0 global.get 0 i32.const 7 i32.and i32.eqz br_if %d drop", depth),
			"i32.const 1 local.get 0 i32.const 63 i32.and i32.div_s drop",
			"if", "loop",
		}
		statement := rapid.SampledFrom(choices[:len(choices)-depth/3*2]).Draw(t, "statement")
		switch statement {
		case "if":
			statement = "local.get 0 i32.const 2 i32.and if " + program(t, depth+1, callees) +
				" else " + program(t, depth+1, callees) + " end"
		case "loop":
			statement = "loop " + program(t, depth+1, callees) +
				" local.get 1 i32.const 1 i32.add local.tee 1 i32.const 6 i32.lt_s br_if 0 end"
		}
		code = append(code, statement)
	}
	return strings.Join(code, " ")
}

func TestMeteredModulesComputeTheSame(t *testing.T) {
	e := newEngine(t, wazero.NewRuntimeConfig())
	e.refills = 1 << 30
	same := func(t require.TestingT, wasm []byte) string {
		metered, err := meter(wasm)
		require.NoError(t, err)
		want, _ := e.run(wasm)
		got, _ := e.run(metered, Start)
		require.Equal(t, want, got)
		require.Positive(t, e.ticks)
		return got
	}
	assert.Regexp(t, `^\[\d+ \d+\]`, same(t, everything.Bytes()))
	rapid.Check(t, func(t *rapid.T) {
		m := testwasm.Module{Imports: envImports, Table: []string{"slow", "fast"}, Data: "seed"}
		callees := []string{"$fast", "$slow"}
		for _, name := range []string{"a", "b", "main"} {
			code := "local.get 0 i32.const 11 i32.add local.set 0 " + program(t, 0, callees) + " local.get 0"
			m.Funcs = append(m.Funcs, Func{Name: name, Type: "i32 -> i32", Locals: "i32", Code: code})
			callees = append(callees, "$"+name)
		}
		same(t, m.Bytes())
	})
}

func main(code string) []byte {
	funcs := []Func{{Name: "main", Locals: "i32", Code: code}}
	return testwasm.Module{Imports: envImports, Pages: 4, Table: []string{"slow"}, Funcs: funcs}.Bytes()
}

func TestTicksFollowTheWork(t *testing.T) {
	e := newEngine(t, wazero.NewRuntimeConfig())
	e.refills = 1 << 30
	ticks := func(step string) int {
		metered, err := meter(main("loop " + step + " local.get 0 i32.const 1 i32.add local.tee 0 i32.const 110 i32.lt_s br_if 0 end"))
		require.NoError(t, err)
		seen, _ := e.run(metered)
		require.True(t, strings.HasPrefix(seen, "[]"), seen)
		return e.ticks
	}
	assert.Equal(t, 11, ticks(""))
	assert.Equal(t, 11, ticks("i32.const 0 call $fast drop"))
	long := strings.Repeat("nop ", 11*codeBytesPerTick)
	assert.Equal(t, 11, ticks("i32.const 0 if loop "+long+" end end"), "an inner loop pays for itself")
	for _, step := range []string{
		long, "i32.const 0 i32.const 0 i32.const 4096 memory.fill", "i32.const 0 i32.const 1 i32.const 4096 memory.copy",
		"ref.null i32.const 4096 table.grow drop", "i32.const 0 call $slow drop", "i32.const 0 i32.const 0 call_indirect 0 0 drop",
	} {
		assert.GreaterOrEqual(t, ticks(step), 110, "%.50s", step)
	}
}

func TestEveryWayOutGivesTheFrameBack(t *testing.T) {
	e := newEngine(t, wazero.NewRuntimeConfig())
	e.refills = 1 << 30
	const loop = "loop call $f local.get 0 i32.const 1 i32.add local.tee 0 i32.const 200000 i32.lt_s br_if 0 end"
	for _, exit := range []string{"", "return", "br 0", "block block i32.const 5 br_table 1 0 2 end end", "i32.const 1 if return end"} {
		metered, err := meter(testwasm.Module{Funcs: []Func{
			{Name: "leaf"}, {Name: "f", Code: "call $leaf " + exit},
			{Name: "main", Locals: "i32", Code: loop},
		}}.Bytes())
		require.NoError(t, err)
		seen, _ := e.run(metered)
		assert.True(t, strings.HasPrefix(seen, "[]"), "%s: %s", exit, seen)
	}
}

func TestGuestCannotNameWhatWasAdded(t *testing.T) {
	for code, want := range map[string]string{
		"i32.const 9 global.set 1":           "global 1",
		"call 3":                             "function 3",
		"ref.func 3 drop":                    "function 3",
		"i32.const 0 local.set 1":            "local 1",
		"call $main br 1":                    "label 1",
		"i32.const 0 call_indirect 3 0":      "type 3",
		"#0203 end":                          "block type",
		"call $main end loop br 0 end block": "damaged",
		"#1202":                              "instruction 0x12",
		"#0640 end":                          "instruction 0x6",
		"#fe0300":                            "instruction 0xfe",
		"#fd8002":                            "vector instruction 0x100",
	} {
		_, err := meter(main(code))
		assert.ErrorContains(t, err, want, code)
	}
	_, err := meter([]byte(testwasm.Header + testwasm.Section(7, "\x01g\x03\x00")))
	assert.ErrorContains(t, err, "global 0")
}

// Wazero reads one byte of a vector opcode, so it would run this constant's bytes as a loop.
func TestPaddedOpcodeCannotHideCode(t *testing.T) {
	metered, err := meter(main("#fd8c00 loop br 0 end #0101010101010101010101 drop"))
	require.NoError(t, err)
	assert.Contains(t, string(metered), "\xfd\x0c\x03\x40\x0c\x00\x0b")
}

func TestInstructionsAreAsLongAsTheEngineReadsThem(t *testing.T) {
	e := newEngine(t, wazero.NewRuntimeConfigInterpreter())
	var opcodes []string
	for n := range uint32(256) {
		encoded := *new(writer).uint(n)
		opcodes = append(opcodes, fmt.Sprintf("%02x", n), fmt.Sprintf("fc%x", encoded), fmt.Sprintf("fd%x", encoded))
	}
	known := 0
	for _, opcode := range opcodes {
		// After unreachable any operands will do. With too few zeros, the blocks no longer balance.
		with := func(zeros int) []byte {
			blocks := strings.Repeat(" block", 9) + strings.Repeat(" end", 9)
			return main("unreachable #" + opcode + strings.Repeat("00", zeros) + blocks + " unreachable")
		}
		if len(opcode) == 2 && opcode >= "fc" || !e.compiles(with(16)) {
			continue
		}
		known++
		for _, zeros := range []int{0, 1, 2, 3, 4, 7, 8, 15, 16} {
			_, err := meter(with(zeros))
			assert.Equal(t, e.compiles(with(zeros)), err == nil, "%s with %d zeros: %v", opcode, zeros, err)
		}
	}
	assert.Greater(t, known, 420)
}

func TestCountsAreBounded(t *testing.T) {
	const huge = "\xff\xff\xff\xff\x0f"
	oneFunction := testwasm.Section(1, "\x60\x00\x00") + testwasm.Section(3, "\x00")
	for sections, want := range map[string]string{
		oneFunction + testwasm.Section(10, testwasm.Sized("\x01"+huge+"\x7f\x0b")):                      "50000 locals",
		oneFunction + testwasm.Section(10, testwasm.Sized("\x00"+strings.Repeat("\x02\x40", 200_000))):  "nested",
		oneFunction + testwasm.Section(10, testwasm.Sized("\x00"+strings.Repeat("\x01", 9<<20)+"\x0b")): "a function of",
		oneFunction:                               "damaged",
		testwasm.Section(4, "\x70\x00"+huge):      "a table of",
		testwasm.Section(5, "\x03\x01\x01"):       "shared",
		testwasm.Section(9, "\x01\x00"+huge):      "damaged",
		testwasm.Section(11, "\x01"+huge):         "damaged",
		testwasm.Section(13):                      "section 13",
		testwasm.Section(3) + testwasm.Section(1): "out of order",
	} {
		_, err := meter([]byte(testwasm.Header + sections))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzMeter(f *testing.F) {
	f.Add(everything.Bytes())
	f.Add(main("loop br 0 end"))
	f.Add(main("call $main ref.null i32.const 9 table.grow memory.grow drop"))
	f.Add([]byte(testwasm.Header + testwasm.Section(1, "\x60\x00\x00") + testwasm.Section(3, "\x00") +
		testwasm.Section(4, "\x70\x01\x02\x09") +
		testwasm.Section(5, "\x01\x01\x02") + testwasm.Section(6, "\x70\x00\xd2\x00\x0b") + testwasm.Section(7, "\x04main\x00\x00") +
		testwasm.Section(9, "\x05\x70\x02\xd2\x00\x0b\xd0\x70\x0b", "\x02\x00\x41\x00\x0b\x00\x01\x00") + "\x0c\x01\x01" +
		testwasm.Section(10, testwasm.Sized("\x00\x41\x00\x41\x00\x41\x01\xfc\x08\x00\x00\x41\x00\x41\x00\x41\x02\xfc\x0c\x00\x00\x0b")) +
		testwasm.Section(11, "\x01\x02hi")))
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, err := meter(wasm)
		if err != nil {
			return
		}
		result, err := Parse(metered)
		require.NoError(t, err)
		footprint, err := result.Footprint()
		require.NoError(t, err)
		if footprint.Fixed > 1<<20 {
			return
		}
		e := newEngine(t, wazero.NewRuntimeConfigInterpreter())
		e.refills = 100
		if !e.compiles(metered) {
			require.False(t, e.compiles(withoutCustom(wasm)), "metering broke a valid module")
			return
		}
		// A guest that the meter misses hangs here, which the fuzzer reports.
		got, stopped := e.run(metered, Start)
		// Tables stop growing sooner, and a reference needs no declaration, by design.
		if original := withoutCustom(wasm); !stopped && !bytes.Contains(metered, []byte{opBulk, 15}) && e.compiles(original) {
			want, _ := e.run(original)
			require.Equal(t, want, got)
		}
	})
}

func withoutCustom(wasm []byte) []byte {
	m, _ := Parse(wasm)
	m.sections = slices.DeleteFunc(m.sections, func(s section) bool { return s.id == sectionCustom })
	return m.Bytes()
}
