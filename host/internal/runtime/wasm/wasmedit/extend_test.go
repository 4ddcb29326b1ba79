package wasmedit

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/internal/testwasm"
)

func TestExtendKeepsEveryReferenceToAFunction(t *testing.T) {
	e := newEngine(t, wazero.NewRuntimeConfigInterpreter())
	want, _ := e.run(everything.Bytes())
	m, err := Parse(everything.Bytes())
	require.NoError(t, err)

	// The import env.fast adds 1, and the module calls it directly, through its table and by ref.func.
	for step, same := range map[string]bool{"1": true, "2": false} {
		extended, err := m.Extend(
			[]TypedImport{{Import{Module: Tick.Module, Name: Tick.Name}, "i32 -> i32"}},
			[]Func{
				{Name: "env.fast", Type: "i32 -> i32", Code: "local.get 0 i32.const " + step + " i32.add"},
				{Name: "added", Type: "-> i32", Code: "i32.const 0 call $" + Tick.Name + " call $slow call $half"},
			})
		require.NoError(t, err)
		got, _ := e.run(extended.Bytes())
		assert.Equal(t, same, got == want, "%s, and before %s", got, want)

		e.refills = 1
		instance, err := e.InstantiateWithConfig(t.Context(), extended.Bytes(), wazero.NewModuleConfig().WithName(""))
		require.NoError(t, err)
		results, err := instance.ExportedFunction("added").Call(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []uint64{10 * 3 / 2}, results)
	}
}

func TestASnapshotStartsWithTheMemory(t *testing.T) {
	m, err := Parse(testwasm.Module{Data: "overwritten", Funcs: []Func{{Name: "kept"}, {Name: "dropped"}}}.Bytes())
	require.NoError(t, err)
	memory := make([]byte, 3*pageBytes)
	for _, at := range []int{3, 4, 4 + segmentGap, 5 + 2*segmentGap, 7 + 3*segmentGap, pageBytes, len(memory) - 1} {
		memory[at] = byte(at) | 1
	}
	snapshot, err := m.Snapshot(memory, []string{"kept"})
	require.NoError(t, err)
	assert.Less(t, len(snapshot.Bytes()), 2*segmentGap, "long runs of zeros are left out")

	instance, err := newEngine(t, wazero.NewRuntimeConfigInterpreter()).Instantiate(t.Context(), snapshot.Bytes())
	require.NoError(t, err)
	got, _ := instance.Memory().Read(0, instance.Memory().Size())
	assert.True(t, slices.Equal(memory, got))
	assert.Equal(t, []string{"kept"}, slices.Collect(maps.Keys(instance.ExportedFunctionDefinitions())))
}
