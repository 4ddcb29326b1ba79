package jspack

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

func TestTheLangGraphAdapterIsNotBuiltWithoutItsHook(t *testing.T) {
	const declared, assigned = "function interrupt() {}\nexport { interrupt };", "export const interrupt = () => {};"
	for name, c := range map[string]struct {
		entry, file, source string
		hooked, fails       bool
	}{
		"KnownVersion":   {entry: "langgraph.js", file: "interrupt.js", source: declared, hooked: true},
		"ChangedModule":  {entry: "langgraph.js", file: "interrupt.js", source: assigned, fails: true},
		"MovedModule":    {entry: "langgraph.js", file: "moved.js", source: declared, fails: true},
		"AnotherAdapter": {entry: "kaiban.js", file: "interrupt.js", source: assigned},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := realPath(t.TempDir())
			require.NoError(t, err)
			adapter := `import { interrupt } from "@langchain/langgraph/dist/` + c.file + `"; interrupt();`
			testenv.WriteFiles(t, dir, map[string]string{
				"node_modules/quickjs-wasi/quickjs.wasm":           "",
				"node_modules/@langchain/langgraph/dist/" + c.file: c.source,
				"sdk/adapters/" + c.entry:                          adapter,
			})
			result, _ := bundleAll(dir, filepath.Join(dir, "sdk"), `import "./sdk/adapters/`+c.entry+`"`)
			if c.fails {
				assert.EqualError(t, explain(result.Errors), errInterruptNotHooked.Error())
				return
			}
			require.Empty(t, result.Errors)
			assert.Equal(t, c.hooked, bytes.Contains(result.OutputFiles[1].Contents, []byte("macp.interrupt")))
		})
	}
}
