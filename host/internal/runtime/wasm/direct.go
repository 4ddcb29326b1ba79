package wasm

import (
	"context"
	"errors"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"
)

// Around each call, the Extism SDK makes six calls to its kernel, which guests here cannot reach. Each allocates a stack,
// and together they cost a small plugin a tenth of its speed. So an export that is called again is called through wazero.

// direct holds what a call needs to go without the SDK.
type direct struct {
	// guest is nil until the guest has asked for its input.
	guest api.Module
	// checked is the export of the last successful call, for which the SDK has checked the type and started the guest's runtime.
	checked string
}

// withGuestListener adds a listener that gives each instance its wazero module, which the SDK keeps private.
// The host and the compiler's child process must both use the listener, since wazero's cache key depends on it.
func withGuestListener(ctx context.Context) context.Context {
	remember := experimental.FunctionListenerFunc(
		func(ctx context.Context, caller api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
			ctx.Value(instanceKey{}).(*Instance).guest = caller
		})
	return experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(
		func(f api.FunctionDefinition) experimental.FunctionListener {
			if f.GoFunction() == nil || f.ModuleName() != envModule || f.Name() != "input_length" {
				return nil
			}
			return remember
		}))
}

// callExport passes no input and gets no output, since those go through this package's blocks.
func (i *Instance) callExport(ctx context.Context, export string) (code uint32, err error) {
	if i.guest == nil || i.checked != export {
		code, _, err = i.plugin.CallWithContext(ctx, export, nil)
		if err == nil {
			i.checked = export
		}
		return code, err
	}
	ctx = context.WithValue(ctx, extism.PluginCtxKey("plugin"), i.plugin) // for the SDK's wrapper of each import
	// The function is not kept, since it would keep its stack, which no budget counts.
	results, err := i.guest.ExportedFunction(export).Call(ctx)
	if errors.Is(err, sys.NewExitError(0)) {
		return 0, nil // as the SDK has it
	}
	if len(results) > 0 {
		code = api.DecodeU32(results[0])
	}
	return code, err
}
