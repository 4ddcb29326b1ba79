package wasm

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	goruntime "runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// The compiler's child process runs and exits here, before main. So a program that embeds the host needs no code for it.
func init() {
	var options config.Sandbox
	if _, err := fmt.Sscan(os.Getenv(compilerVariable), &options.CompileMs, &options.CompileMB); err != nil {
		return
	}
	folder := strings.TrimPrefix(os.Args[len(os.Args)-1], compilerFlag)
	os.Exit(runCompiler(options, folder))
}

// runCompiler is the child's main function, and returns its exit code.
func runCompiler(options config.Sandbox, folder string) int {
	// The host decides what a signal to the whole process group means.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)

	var metered []byte
	done := make(chan error)
	go func() { done <- watchCompilerLimits(options) }()
	go func() {
		var err error
		metered, err = compileStdin(folder)
		done <- err
	}()
	if err := <-done; err != nil {
		fmt.Print(resultMarker, err)
		return 1
	}
	if _, err := os.Stdout.Write(append([]byte(resultMarker), metered...)); err != nil {
		return 1
	}
	return 0
}

// compileStdin meters the module on stdin, compiles it into folder, and returns the metered module.
func compileStdin(folder string) (metered []byte, err error) {
	wasm, err := io.ReadAll(os.Stdin)
	if err != nil {
		return nil, err
	}
	module, err := wasmedit.Parse(wasm)
	if err != nil {
		return nil, err
	}
	module, err = module.Meter(link)
	if err != nil {
		return nil, err
	}
	metered = module.Bytes()

	// The host takes the data out too. Only the same bytes let it find this machine code in the cache.
	if _, err := module.TakeData(); err != nil {
		return nil, err
	}
	ctx := experimental.WithCompilationWorkers(withGuestListener(context.Background()), goruntime.GOMAXPROCS(0))
	_, err = compileCached(ctx, folder, func(config wazero.RuntimeConfig) error {
		_, err := wazero.NewRuntimeWithConfig(ctx, config).CompileModule(ctx, module.Bytes())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("it does not compile: %w", err)
	}
	return metered, nil
}

// watchCompilerLimits returns an error once the child is past its limit on memory or time.
// The host enforces the time limit too, but the child must end even if the host was killed.
func watchCompilerLimits(options config.Sandbox) error {
	limit := int64(options.CompileMB) << 20
	debug.SetMemoryLimit(limit / 4 * 3)
	debug.SetGCPercent(400) // the child is short-lived, and the memory limit still holds
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	start := time.Now()
	for time.Since(start) < compileTimeout(options) {
		metrics.Read(samples)
		used := samples[0].Value.Uint64() - samples[1].Value.Uint64()
		if used > uint64(limit) {
			return fmt.Errorf("compiling it takes over %d MB of memory (sandbox.compileMB)", options.CompileMB)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return compileTimeoutError(options)
}
