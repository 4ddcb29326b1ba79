package wasm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
)

// cacheLifetime is how long unused code is kept. Compiled code is several times
// the size of its module, and every rebuild of a plugin adds another copy.
const cacheLifetime = 14 * 24 * time.Hour

var meteredName = fmt.Sprintf("metered-%d.wasm", wasmedit.MeterVersion)

// cache has a folder for each module, with its metered form and its machine
// code. It only saves time, so a failure is logged and is not an error.
type cache struct {
	// dir is empty if there is no cache. The path of every module's folder is then empty too.
	dir string
	log *slog.Logger
}

// open returns a module's folder, and marks it as used. It also returns the metered module if that has compiled before.
func (c cache) open(digest [sha256.Size]byte) (folder string, metered []byte) {
	if c.dir == "" {
		return "", nil
	}
	folder = filepath.Join(c.dir, hex.EncodeToString(digest[:]))
	if err := touchFolder(folder); err != nil {
		c.log.Warn("compiled code cannot be cached", "error", err)
		return "", nil
	}
	metered, _ = os.ReadFile(filepath.Join(folder, meteredName))
	return folder, metered
}

// touchFolder creates a folder if it is missing, and sets its modification time to now.
func touchFolder(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return os.Chtimes(folder, time.Time{}, time.Now())
}

// store saves a metered module, whose presence records that the module compiles within the limits.
func (c cache) store(folder string, metered []byte) {
	if folder == "" {
		return
	}
	if err := writeAtomically(filepath.Join(folder, meteredName), metered); err != nil {
		c.log.Warn("compiled code cannot be cached", "error", err)
	}
	c.sweep()
}

func writeAtomically(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, writeErr := temp.Write(content)
	if err := errors.Join(writeErr, temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// sweep removes the folders that have not been used for a long time.
func (c cache) sweep() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		isModuleFolder := len(entry.Name()) == hex.EncodedLen(sha256.Size)
		if err == nil && isModuleFolder && time.Since(info.ModTime()) > cacheLifetime {
			_ = os.RemoveAll(filepath.Join(c.dir, entry.Name()))
		}
	}
}

// compileCached calls compile with a configuration that keeps machine code in folder. It returns wazero's cache,
// which the caller closes to free the code. If the disk fails or the stored code is damaged, it compiles in memory.
func compileCached(ctx context.Context, folder string, compile compileFunc) (wazero.CompilationCache, error) {
	if folder == "" {
		return compileInto(ctx, wazero.NewCompilationCache(), compile)
	}
	onDisk, err := wazero.NewCompilationCacheWithDir(folder)
	if err != nil {
		return compileInto(ctx, wazero.NewCompilationCache(), compile)
	}
	code, err := compileInto(ctx, onDisk, compile)
	if err != nil && isCacheError(err) {
		_ = os.RemoveAll(folder)
		return compileInto(ctx, wazero.NewCompilationCache(), compile)
	}
	return code, err
}

// compileFunc compiles a module in a wazero runtime that has the given configuration.
type compileFunc func(wazero.RuntimeConfig) error

// compileInto calls compile and returns code. After an error, it closes code.
func compileInto(ctx context.Context, code wazero.CompilationCache, compile compileFunc) (wazero.CompilationCache, error) {
	if err := compile(wazero.NewRuntimeConfig().WithCompilationCache(code)); err != nil {
		_ = code.Close(ctx)
		return nil, err
	}
	return code, nil
}

// isCacheError reports whether a compilation failed because of the disk or the stored code, and not the module.
func isCacheError(err error) bool {
	_, isDiskError := errors.AsType[*fs.PathError](err)
	return isDiskError || strings.Contains(err.Error(), "compilationcache")
}
