// Package jspack turns a folder of JavaScript or TypeScript into one Wasm
// module: the QuickJS engine, with its memory as it is once the plugin's
// packages have been evaluated.
package jspack

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// The engine's exports are no stable interface, so the glue fits one build of it.
const (
	engineVersion = "3.7.1"
	engineDigest  = "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21"
)

// Packages run at build time, and are a stranger's code like any other.
var buildLimits = runtime.Limits{MemoryMB: 1024, CPU: time.Minute, Timeout: 3 * time.Minute}

// Pack builds the plugin in dir, whose dependencies are installed. What its
// packages print goes to log.
func Pack(ctx context.Context, dir string, intl IntlOptions, box *wasm.Runtime, log *runtime.Log) ([]byte, error) {
	script, enginePath, err := bundle(dir, intl)
	if err != nil {
		return nil, err
	}
	engine, err := readEngine(enginePath)
	if err != nil {
		return nil, err
	}
	module, err := box.Compile(ctx, "the JavaScript engine", engine.Bytes(), buildLimits)
	if err != nil {
		return nil, err
	}
	defer module.Close()
	run := func(export string, input []byte) (memory []byte, err error) {
		instance, err := module.NewInstance(ctx, log, noOperations)
		if err != nil {
			return nil, err
		}
		defer instance.Close()
		_, err = instance.Call(ctx, export, input, noOperations)
		return instance.CopyMemory(), err
	}

	// The parser's garbage stays behind in an instance of its own.
	memory, err := run(exportCompile, script)
	if err != nil {
		return nil, fmt.Errorf("the engine cannot compile the bundle: %w", err)
	}
	place := memory[cellAt:]
	bytecode := memory[binary.LittleEndian.Uint32(place):][:binary.LittleEndian.Uint32(place[4:])]
	if memory, err = run(exportLoad, bytecode); err != nil {
		return nil, fmt.Errorf("a package failed as it was imported: %w", err)
	}
	plugin, err := engine.Snapshot(memory, exports)
	if err != nil {
		return nil, err
	}
	return plugin.Bytes(), nil
}

func noOperations(_ context.Context, op string, _ []byte) (any, error) {
	return nil, abi.Errorf(abi.ErrUnavailable, "%s cannot be called while the plugin is being built", op)
}

func readEngine(path string) (*wasmedit.Module, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if digest := sha256.Sum256(wasm); hex.EncodeToString(digest[:]) != engineDigest {
		return nil, errors.New(path + " is not the engine of quickjs-wasi " + engineVersion + "; delete node_modules and build again")
	}
	engine, err := wasmedit.Parse(wasm)
	if err != nil {
		return nil, err
	}
	return engine.Extend(glueImports(), glueFuncs())
}
