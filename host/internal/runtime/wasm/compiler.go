package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	goruntime "runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/self"
)

// A few kilobytes of Wasm can take wazero minutes and gigabytes to compile, and
// it cannot be stopped inside a function. So a module is metered and compiled
// by a child process, which can be killed. The child is this program again: it
// leaves the machine code in the cache, prints the metered module, and ends
// before main.

const (
	// compilerVariable holds the child's limits. Its argument is the cache's folder.
	compilerVariable = "MACP_HOST_COMPILER"
	compilerFlag     = "--macp-compile="
	// verdictMark comes after whatever other packages print as they start.
	verdictMark = "\nmacp-host compiler\n"
)

func init() {
	var o config.Sandbox
	if _, err := fmt.Sscan(os.Getenv(compilerVariable), &o.CompileMs, &o.CompileMB); err != nil {
		return
	}
	folder, _ := strings.CutPrefix(os.Args[len(os.Args)-1], compilerFlag)
	// The host decides what a signal to the whole group means.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	var metered []byte
	verdict := make(chan error)
	go func() { verdict <- watchCompiler(o) }()
	go func() {
		var err error
		metered, err = compileInput(folder)
		verdict <- err
	}()
	if err := <-verdict; err != nil {
		fmt.Print(verdictMark, err)
		os.Exit(1)
	}
	if _, err := os.Stdout.Write(append([]byte(verdictMark), metered...)); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func compileInput(folder string) (metered []byte, err error) {
	wasm, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, err
	}
	module, err := wasmedit.Parse(wasm)
	if err == nil {
		module, err = module.Meter(link)
	}
	if err != nil {
		return nil, err
	}
	metered = module.Bytes()
	if _, err := module.TakeData(); err != nil { // as the host will, or it would not find the code in the cache
		return nil, err
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), goruntime.GOMAXPROCS(0))
	if _, err := withCode(ctx, folder, func(config wazero.RuntimeConfig) error {
		_, err := wazero.NewRuntimeWithConfig(ctx, config).CompileModule(ctx, module.Bytes())
		return err
	}); err != nil {
		return nil, fmt.Errorf("it does not compile: %w", err)
	}
	return metered, nil
}

// watchCompiler returns when the child is past a limit. It keeps the time too,
// so that it ends even if the host was killed.
func watchCompiler(o config.Sandbox) error {
	limit := int64(o.CompileMB) << 20
	debug.SetMemoryLimit(limit / 4 * 3)
	debug.SetGCPercent(400) // it is short-lived, and the limit above still holds
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for start := time.Now(); time.Since(start) < compileTime(o); time.Sleep(5 * time.Millisecond) {
		if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(limit) {
			return fmt.Errorf("compiling it takes over %d MB of memory (sandbox.compileMB)", o.CompileMB)
		}
	}
	return tooSlow(o)
}

func compileTime(o config.Sandbox) time.Duration {
	return time.Duration(o.CompileMs) * time.Millisecond
}

func tooSlow(o config.Sandbox) error {
	return fmt.Errorf("compiling it takes over %v (sandbox.compileMs)", compileTime(o))
}

// compileApart meters and compiles a module in a child process.
func (s *Runtime) compileApart(ctx context.Context, wasm []byte, folder string) (metered []byte, err error) {
	program, err := self.Program()
	if err != nil {
		return nil, fmt.Errorf("starting the compiler: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, compileTime(s.options))
	defer cancel()
	child := exec.CommandContext(limited, program, compilerFlag+folder)
	child.Env = []string{
		fmt.Sprintf("%s=%d %d", compilerVariable, s.options.CompileMs, s.options.CompileMB), fmt.Sprint("GOMAXPROCS=", goruntime.GOMAXPROCS(0)),
	}
	child.Stdin = bytes.NewReader(wasm)
	printed, err := child.Output()
	_, verdict, _ := bytes.Cut(printed, []byte(verdictMark))
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && len(verdict) > 0:
		return verdict, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, tooSlow(s.options)
	case ran && len(verdict) > 0:
		return nil, errors.New(runtime.Clip(string(verdict)))
	case ran:
		cause, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, fmt.Errorf("the compiler crashed on it (%w): %s", err, runtime.Clip(cause))
	}
	return nil, errors.Join(errors.New("the compiler did not start"), err)
}
