// Package jspack turns a folder of JavaScript or TypeScript into one Wasm
// module: the QuickJS engine, with its memory as it is once the plugin's
// packages have been evaluated.
package jspack

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// The engine's exports are not a stable interface, so the glue fits only this one build of the engine.
const (
	engineVersion = "3.7.1"
	engineDigest  = "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21"
)

// buildLimits confine the packages, which run at build time and are as untrusted as any plugin.
var buildLimits = runtime.Limits{MemoryMB: 1024, CPU: time.Minute, Timeout: 3 * time.Minute}

// Pack builds the plugin in dir, whose dependencies are installed. What its
// packages print goes to log.
func Pack(ctx context.Context, dir string, intl IntlOptions, rt *wasm.Runtime, log *runtime.Log) ([]byte, error) {
	bundled, err := bundle(dir, intl)
	if err != nil {
		return nil, err
	}
	engine, err := readEngine(bundled.enginePath, bundled.operations)
	if err != nil {
		return nil, err
	}
	module, err := rt.Compile(ctx, "the JavaScript engine", engine.Bytes(), buildLimits)
	if err != nil {
		return nil, err
	}
	defer module.Close()

	// Compiling has an instance of its own, so that the parser's garbage stays out of the snapshot.
	memory, err := runExport(ctx, module, log, exportCompile, bundled.script)
	if err != nil {
		return nil, fmt.Errorf("the engine cannot compile the bundle: %w", err)
	}
	memory, err = runExport(ctx, module, log, exportLoad, bytecodeIn(memory))
	if err != nil {
		return nil, fmt.Errorf("a package failed as it was imported: %w", err)
	}
	plugin, err := engine.Snapshot(memory, exports)
	if err != nil {
		return nil, err
	}
	return plugin.Bytes(), nil
}

// runExport calls an export in a new instance, and returns the instance's memory as the call left it.
func runExport(ctx context.Context, module *wasm.Module, log *runtime.Log, export string, input []byte) ([]byte, error) {
	instance, err := module.NewInstance(ctx, log, noOperations)
	if err != nil {
		return nil, err
	}
	defer instance.Close()
	if _, err := instance.Call(ctx, export, input, noOperations); err != nil {
		return nil, err
	}
	return instance.CopyMemory(), nil
}

// bytecodeIn returns the bytecode that exportCompile has left in an instance's memory.
func bytecodeIn(memory []byte) []byte {
	address := binary.LittleEndian.Uint32(memory[scratchAt:])
	length := binary.LittleEndian.Uint32(memory[scratchAt+4:])
	return memory[address:][:length]
}

func noOperations(_ context.Context, op string, _ []byte) (any, error) {
	return nil, abi.Errorf(abi.ErrUnavailable, "%s cannot be called while the plugin is being built", op)
}

// readEngine reads the QuickJS engine, checks that it is the expected build, and adds the glue.
func readEngine(path string, operations []abi.Operation) (*wasmedit.Module, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if digest := sha256.Sum256(wasm); hex.EncodeToString(digest[:]) != engineDigest {
		return nil, fmt.Errorf("%s is not the engine of quickjs-wasi %s; delete node_modules and build again", path, engineVersion)
	}
	engine, err := wasmedit.Parse(wasm)
	if err != nil {
		return nil, err
	}
	return engine.Extend(glueImports(operations), glueFuncs(operations))
}
