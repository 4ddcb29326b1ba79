package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	goruntime "runtime"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/self"
)

// A few kilobytes of Wasm can take wazero minutes and gigabytes to compile, and wazero cannot be stopped inside
// a function. So a child process, which can be killed, meters and compiles each module. The child is this same
// program (see compiler_child.go). It reads the module from stdin, leaves the machine code in the cache, and prints
// the metered module or an error.

const (
	// compilerVariable makes a process the child, and holds its limits.
	compilerVariable = "MACP_HOST_COMPILER"
	// compilerFlag gives the child the module's folder in the cache.
	compilerFlag = "--macp-compile="
	// resultMarker separates the child's result from whatever other packages print as they start.
	resultMarker = "\nmacp-host compiler\n"
)

// compileInChild meters and compiles a module in a child process, and returns the metered module.
func (rt *Runtime) compileInChild(ctx context.Context, wasm []byte, folder string) (metered []byte, err error) {
	program, err := self.Program()
	if err != nil {
		return nil, fmt.Errorf("starting the compiler: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, compileTimeout(rt.options))
	defer cancel()
	child := exec.CommandContext(limited, program, compilerFlag+folder)
	child.Env = []string{
		fmt.Sprintf("%s=%d %d", compilerVariable, rt.options.CompileMs, rt.options.CompileMB),
		fmt.Sprint("GOMAXPROCS=", goruntime.GOMAXPROCS(0)),
	}
	child.Stdin = bytes.NewReader(wasm)

	printed, err := child.Output()
	_, result, _ := bytes.Cut(printed, []byte(resultMarker))
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && len(result) > 0:
		return result, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, compileTimeoutError(rt.options)
	case failed && len(result) > 0:
		return nil, errors.New(runtime.Clip(string(result)))
	case failed:
		cause, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, fmt.Errorf("the compiler crashed on it (%w): %s", err, runtime.Clip(cause))
	}
	return nil, errors.Join(errors.New("the compiler did not start"), err)
}

func compileTimeout(options config.Sandbox) time.Duration {
	return time.Duration(options.CompileMs) * time.Millisecond
}

func compileTimeoutError(options config.Sandbox) error {
	return fmt.Errorf("compiling it takes over %v (sandbox.compileMs)", compileTimeout(options))
}
