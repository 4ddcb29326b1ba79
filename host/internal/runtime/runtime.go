package runtime

import (
	"context"
	"errors"
	"time"
)

// Runtime loads the code of one kind of plugin.
type Runtime interface {
	// Load checks and prepares a plugin's code, and runs none of it. name is for the log.
	Load(ctx context.Context, name string, code []byte, limits Limits) (Module, error)
}

// Limits bounds each instance of a module.
type Limits struct {
	MemoryMB int
	// CPU is how long the guest may run in one call. Waits for the host do not count.
	CPU time.Duration
	// Timeout is how long one call may take, waits included.
	Timeout time.Duration
	// RenewCPU and RenewTimeout make those limits count from the call's last [Progress], and not from its start.
	RenewCPU, RenewTimeout bool
}

// Module is loaded code, from which any number of instances can be made. It is safe for concurrent use.
type Module interface {
	// Instantiate starts an instance, and returns it already acquired. What the guest prints goes to log,
	// and the operations that it calls while it starts go to host.
	Instantiate(ctx context.Context, log *Log, host Operations) (Instance, error)
	// Calls reports whether the code can call an operation.
	Calls(op string) bool
	// Close frees the code. The module's instances must be closed first.
	Close() error
}

// Instance is a running guest with memory of its own. It takes one call at a time, and after any error it must be closed.
type Instance interface {
	// Exports reports whether the guest has one of the exports that package abi names.
	Exports(name string) bool
	// Call runs an export, with JSON in and out. If ctx ends first, the error is ctx's.
	Call(ctx context.Context, export string, input []byte, host Operations) (output []byte, err error)
	// LastCPU returns the time that the last Call counted toward Limits.CPU.
	LastCPU() time.Duration
	// Work estimates how long the guest has computed since it was started. It does not depend on the machine or its load.
	Work() time.Duration

	// Release lets the runtime evict the instance when other instances need its memory.
	Release()
	// Acquire protects the instance from eviction until Release. It returns false if the instance was already evicted.
	Acquire() bool
	// Resident reports that the instance is neither evicted nor closed. Any goroutine may call it.
	Resident() bool
	// MemoryBytes returns the memory that the instance holds. Any goroutine may call it.
	MemoryBytes() int64

	// Close frees the instance, which must not be in a call.
	Close()
}

// Operations answers the operations that a guest calls. The error is shown to the
// guest if it is an *abi.Error, and otherwise ends the call.
type Operations func(ctx context.Context, op string, input []byte) (result any, err error)

// ErrNoMemory says that calls in progress hold all the memory that plugins share.
// It is not the fault of the plugin that meets it.
var ErrNoMemory = errors.New("the memory that all plugins share is in use (sandbox.memoryMB)")

// ErrTimeLimit says that a call has passed Limits.Timeout.
var ErrTimeLimit = errors.New("it ran past its time limit")
