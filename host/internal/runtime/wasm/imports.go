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
	// envModule stands in for it.
	envModule  = "macp:env"
	wasiModule = "wasi_snapshot_preview1"
)

// link refuses foreign modules here, and not at instantiation, where a guest
// could link to another instance by its name. Wazero names any function that
// WASI lacks.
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

var hostFunctions = sync.OnceValue(func() []extism.HostFunction {
	functions := []extism.HostFunction{define(wasmedit.Tick, envFunction{"i:i", func(i *Instance, stackLeft, _ uint64) uint64 {
		return uint64(i.tick(int32(stackLeft)))
	}})}
	for name, f := range accessors {
		functions = append(functions, define(wasmedit.Import{Module: envModule, Name: name}, f))
	}
	for name, f := range envFunctions {
		functions = append(functions, define(wasmedit.Import{Module: envModule, Name: name}, checked(f)))
	}
	for _, op := range abi.Operations() {
		f := envFunction{"I:I", func(i *Instance, input, _ uint64) uint64 { return i.serve(op.Name, input) }}
		functions = append(functions, define(wasmedit.Import{Module: abi.ImportModule, Name: op.Import}, checked(f)))
	}
	return functions
})

// checked is for a function whose cost the meter does not see.
func checked(f envFunction) envFunction {
	return envFunction{f.signature, func(i *Instance, a, b uint64) uint64 {
		i.check()
		return f.call(i, a, b)
	}}
}

func define(name wasmedit.Import, f envFunction) extism.HostFunction {
	types := func(letters string) (types []extism.ValueType) {
		for _, letter := range letters {
			types = append(types, map[rune]extism.ValueType{'i': extism.ValueTypeI32, 'I': extism.ValueTypeI64}[letter])
		}
		return types
	}
	params, results, _ := strings.Cut(f.signature, ":")
	function := extism.NewHostFunctionWithStack(name.Name, func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) {
		var args [2]uint64
		copy(args[:], stack)
		if result := f.call(ctx.Value(instanceKey{}).(*Instance), args[0], args[1]); results != "" {
			stack[0] = result
		}
	}, types(params), types(results))
	function.SetNamespace(name.Module)
	return function
}

// serve is each operation's import. It takes the offset of the input in
// Extism's memory and returns that of the reply, which is {"ok": result} or
// {"error": error}. The guest frees both.
func (i *Instance) serve(op string, inputAt uint64) (replyAt uint64) {
	var reply struct {
		OK    any        `json:"ok,omitzero"`
		Error *abi.Error `json:"error,omitzero"`
	}
	var err error
	if input := i.whole(inputAt); input == nil && inputAt != 0 {
		err = abi.Errorf(abi.ErrInvalid, "offset %d is not a block of Extism memory", inputAt)
	} else {
		reply.OK, err = i.operate(op, jstext.WellFormedJSON(input))
	}
	if err != nil && !errors.As(err, &reply.Error) {
		i.stop(err)
	}
	data := shape.Encode(reply)
	if len(data) > abi.MaxPayloadBytes {
		// Only a row that was stored under other limits can be so large.
		reply.OK, reply.Error = nil, abi.Errorf(abi.ErrTooLarge, "the result of %s is over the %d bytes that a plugin can be given", op, abi.MaxPayloadBytes)
		data = shape.Encode(reply)
	}
	return i.give(data)
}

func (i *Instance) operate(op string, input []byte) (result any, err error) {
	i.offClock(func() { result, err = i.host(i.ctx, op, input) })
	if err != nil {
		return nil, err
	}
	return result, nil
}
