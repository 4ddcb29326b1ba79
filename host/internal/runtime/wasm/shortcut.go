package wasm

import (
	"context"
	"errors"
	"reflect"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"
)

// shortcut repeats the last call without the Extism SDK. Around each call, the SDK makes six
// to a kernel that guests here cannot reach, and all seven allocate a stack of their own.
type shortcut struct {
	export string
	guest  api.Module
}

// call leaves an export's first call to the SDK, which checks its type and starts the guest's runtime.
func (s *shortcut) call(ctx context.Context, plugin *extism.Plugin, export string) (code uint32, err error) {
	if s.export != export {
		code, _, err = plugin.CallWithContext(ctx, export, nil)
		if guest := guestOf(plugin); guest != nil && err == nil {
			*s = shortcut{export, guest}
		}
		return code, err
	}
	ctx = context.WithValue(ctx, extism.PluginCtxKey("plugin"), plugin) // for the SDK's wrapper of each import
	// The function is not kept, since it would keep its stack, which no budget counts.
	results, err := s.guest.ExportedFunction(export).Call(ctx)
	if errors.Is(err, sys.NewExitError(0)) {
		return 0, nil // as the SDK has it
	}
	if len(results) > 0 {
		code = api.DecodeU32(results[0])
	}
	return code, err
}

// guestOf returns what the SDK keeps to itself, or nil if an embedder's version keeps it elsewhere.
func guestOf(plugin *extism.Plugin) api.Module {
	field := reflect.ValueOf(plugin.Module()).Elem().FieldByName("inner")
	if !field.IsValid() {
		return nil
	}
	guest, _ := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(api.Module)
	return guest
}
