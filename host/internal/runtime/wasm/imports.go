package wasm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	extism "github.com/extism/go-sdk"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	extismModule = "extism:host/env"
	// envModule is the host's replacement for extismModule. Metering points a guest's imports at it.
	envModule  = "macp:env"
	wasiModule = "wasi_snapshot_preview1"
)

// link decides what one of a guest's imports is bound to.
//
// It refuses unknown modules now, because at instantiation a guest could link to another instance by its name.
// It accepts any name from WASI, since wazero reports the functions that WASI lacks.
func link(i wasmedit.Import) (wasmedit.Link, error) {
	switch i.Module {
	case wasiModule:
		return wasmedit.Link{Module: wasiModule, Slow: true}, nil
	case extismModule:
		if accessors[i.Name].call != nil || envFunctions[i.Name].call != nil {
			return wasmedit.Link{Module: envModule}, nil
		}
	case abi.ImportModule:
		if slices.ContainsFunc(abi.Operations(), func(op abi.Operation) bool { return op.Import == i.Name }) {
			return wasmedit.Link{Module: abi.ImportModule}, nil
		}
	}
	return wasmedit.Link{}, fmt.Errorf("it imports %.200q, which this host does not have", i.String())
}

// hostFunction is an import that the host serves. It has at most two parameters and one result.
type hostFunction struct {
	// signature lists the parameters, a colon and the results, with I for i64 and i for i32, as in "Ii:I".
	signature string
	call      func(i *Instance, a, b uint64) uint64
}

// hostFunctions returns every import that the host serves, apart from WASI.
var hostFunctions = sync.OnceValue(func() []extism.HostFunction {
	tick := hostFunction{"i:i", func(i *Instance, stackLeft, _ uint64) uint64 {
		return uint64(i.tick(int32(stackLeft)))
	}}
	functions := []extism.HostFunction{tick.define(wasmedit.Tick.Module, wasmedit.Tick.Name)}
	for name, f := range accessors {
		functions = append(functions, f.define(envModule, name))
	}
	for name, f := range envFunctions {
		functions = append(functions, f.withTimeCheck().define(envModule, name))
	}
	for _, op := range abi.Operations() {
		f := hostFunction{"I:I", func(i *Instance, inputAt, _ uint64) uint64 {
			return i.serveOperation(op.Name, inputAt)
		}}
		functions = append(functions, f.withTimeCheck().define(abi.ImportModule, op.Import))
	}
	return functions
})

// procedure returns a host function that has no result.
func procedure(signature string, call func(i *Instance, a, b uint64)) hostFunction {
	return hostFunction{signature, func(i *Instance, a, b uint64) uint64 {
		call(i, a, b)
		return 0
	}}
}

// withTimeCheck makes each call of f check the time limits first, since metering does not see what f costs.
func (f hostFunction) withTimeCheck() hostFunction {
	return hostFunction{f.signature, func(i *Instance, a, b uint64) uint64 {
		i.checkTime()
		return f.call(i, a, b)
	}}
}

// define returns f in the form that the Extism SDK takes.
func (f hostFunction) define(module, name string) extism.HostFunction {
	params, results, _ := strings.Cut(f.signature, ":")
	callback := func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) {
		var args [2]uint64
		copy(args[:], stack)
		result := f.call(ctx.Value(instanceKey{}).(*Instance), args[0], args[1])
		if results != "" {
			stack[0] = result
		}
	}
	function := extism.NewHostFunctionWithStack(name, callback, valueTypes(params), valueTypes(results))
	function.SetNamespace(module)
	return function
}

// valueTypes decodes one side of a hostFunction's signature.
func valueTypes(letters string) (types []extism.ValueType) {
	for _, letter := range letters {
		if letter == 'i' {
			types = append(types, extism.ValueTypeI32)
		} else {
			types = append(types, extism.ValueTypeI64)
		}
	}
	return types
}

// serveOperation serves the import of one of the ABI's operations. It takes the address of the input in Extism's memory
// and returns the address of the reply, which is {"ok": result} or {"error": error}. The guest frees both blocks.
func (i *Instance) serveOperation(op string, inputAt uint64) (replyAt uint64) {
	var reply struct {
		OK    any        `json:"ok,omitzero"`
		Error *abi.Error `json:"error,omitzero"`
	}
	var err error
	if input := i.blockAt(inputAt); input == nil && inputAt != 0 {
		err = abi.Errorf(abi.ErrInvalid, "offset %d is not a block of Extism memory", inputAt)
	} else {
		reply.OK, err = i.callHost(op, jstext.WellFormedJSON(input))
	}
	// Only an *abi.Error is shown to the guest.
	if err != nil && !errors.As(err, &reply.Error) {
		i.abort(err)
	}

	data := shape.Encode(reply)
	if len(data) > abi.MaxPayloadBytes {
		// Only a row that was stored under other limits can be so large.
		reply.OK = nil
		reply.Error = abi.Errorf(abi.ErrTooLarge,
			"the result of %s is over the %d bytes that a plugin can be given", op, abi.MaxPayloadBytes)
		data = shape.Encode(reply)
	}
	return i.putBlock(data)
}

// callHost runs an operation. Its time does not count as the guest's.
func (i *Instance) callHost(op string, input []byte) (result any, err error) {
	i.wait(func() { result, err = i.host(i.ctx, op, input) })
	if err != nil {
		return nil, err
	}
	return result, nil
}
