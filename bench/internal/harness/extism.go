package harness

import (
	"context"

	extism "github.com/extism/go-sdk"

	"github.com/macp-host/macp-host/abi"
)

// UnusedImports returns a stub for each operation, so that a plugin that calls none can run under the Extism SDK alone.
func UnusedImports() (imports []extism.HostFunction) {
	offset := []extism.ValueType{extism.ValueTypePTR}
	for _, op := range abi.Operations() {
		imports = append(imports, extism.NewHostFunctionWithStack(op.Import, func(context.Context, *extism.CurrentPlugin, []uint64) {
			panic("the plugin called " + op.Name)
		}, offset, offset))
	}
	return imports
}
