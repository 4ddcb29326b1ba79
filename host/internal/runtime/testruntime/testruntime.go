// Package testruntime is a runtime whose guests are Go functions. It has no threads, files or clock of its own,
// so a test can run it under testing/synctest. It confines nothing.
package testruntime

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// Name is the runtime's name in a plugin's package.
const Name = "test"

// Runtime maps a plugin's code, which is only a name, to its guest.
type Runtime map[string]*Guest

// Guest is a plugin's handlers, by export.
type Guest struct {
	Exports map[string]Handler
	// Calls lists the operations that the module reports as imported.
	Calls []string
	// Instances counts the instances that are open.
	Instances atomic.Int64
}

// Handler runs an export. An error stands for a crash.
type Handler func(ctx context.Context, input []byte, host runtime.Operations) (output any, err error)

// Handle returns a Handler that decodes its input.
func Handle[In, Out any](handle func(context.Context, In, runtime.Operations) (Out, error)) Handler {
	return func(ctx context.Context, input []byte, host runtime.Operations) (any, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, err
		}
		return handle(ctx, in, host)
	}
}

// Load implements runtime.Runtime.
func (r Runtime) Load(_ context.Context, _ string, code []byte, limits runtime.Limits) (runtime.Module, error) {
	guest := r[string(code)]
	if guest == nil {
		return nil, fmt.Errorf("there is no guest named %q", code)
	}
	return module{guest, limits}, nil
}

type module struct {
	guest  *Guest
	limits runtime.Limits
}

func (m module) Instantiate(context.Context, *runtime.Log, runtime.Operations) (runtime.Instance, error) {
	m.guest.Instances.Add(1)
	return &instance{module: m}, nil
}

func (m module) Calls(op string) bool { return slices.Contains(m.guest.Calls, op) }

func (module) Close() error { return nil }

type instance struct {
	module module
	closed atomic.Bool
}

func (i *instance) Exports(name string) bool { return i.module.guest.Exports[name] != nil }

func (i *instance) Call(ctx context.Context, export string, input []byte, host runtime.Operations) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, i.module.limits.Timeout)
	defer cancel()
	output, err := i.module.guest.Exports[export](ctx, input, host)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(output)
}

func (*instance) LastCPU() time.Duration { return 0 }
func (*instance) Work() time.Duration    { return 0 }
func (*instance) MemoryBytes() int64     { return 0 }
func (*instance) Release()               {}
func (i *instance) Acquire() bool        { return i.Resident() }
func (i *instance) Resident() bool       { return !i.closed.Load() }

func (i *instance) Close() {
	if !i.closed.Swap(true) {
		i.module.guest.Instances.Add(-1)
	}
}
