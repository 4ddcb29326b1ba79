package wasm

import (
	"context"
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

// Compiled code is several times the size of its module, and every rebuild of
// a plugin adds another copy.
const cacheLifetime = 14 * 24 * time.Hour

// cache has a folder for each module, with its metered form and its machine
// code. It only saves time, so trouble with it is logged and is no error.
type cache struct {
	// dir is empty for no cache, and then so is every folder.
	dir string
	log *slog.Logger
}

// open returns a module's folder, and its metered form if that has compiled before.
func (c cache) open(digest [32]byte) (folder string, metered []byte) {
	if c.dir == "" {
		return "", nil
	}
	folder = filepath.Join(c.dir, hex.EncodeToString(digest[:]))
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.Chtimes(folder, time.Time{}, time.Now())); err != nil {
		c.log.Warn("compiled code cannot be cached", "error", err)
		return "", nil
	}
	metered, _ = os.ReadFile(filepath.Join(folder, meteredName))
	return folder, metered
}

var meteredName = fmt.Sprintf("metered-%d.wasm", wasmedit.MeterVersion)

// keep vouches that the module compiles within the limits.
func (c cache) keep(folder string, metered []byte) {
	if folder == "" {
		return
	}
	temp, err := os.CreateTemp(folder, "")
	if err == nil {
		defer os.Remove(temp.Name())
		_, err = temp.Write(metered)
		if err = errors.Join(err, temp.Close()); err == nil {
			err = os.Rename(temp.Name(), filepath.Join(folder, meteredName))
		}
	}
	if err != nil {
		c.log.Warn("compiled code cannot be cached", "error", err)
	}
	c.sweep()
}

// sweep removes the folders that have not been used for a long time.
func (c cache) sweep() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && len(entry.Name()) == hex.EncodedLen(32) && time.Since(info.ModTime()) > cacheLifetime {
			_ = os.RemoveAll(filepath.Join(c.dir, entry.Name()))
		}
	}
}

// withCode has compile use the machine code in a folder, and returns the cache
// to close with it. If the disk fails or the code is damaged, it does without.
func withCode(ctx context.Context, folder string, compile func(wazero.RuntimeConfig) error) (code wazero.CompilationCache, err error) {
	if code = wazero.NewCompilationCache(); folder != "" {
		if code, err = wazero.NewCompilationCacheWithDir(folder); err != nil {
			return withCode(ctx, "", compile)
		}
	}
	if err = compile(wazero.NewRuntimeConfig().WithCompilationCache(code)); err == nil {
		return code, nil
	}
	_ = code.Close(ctx)
	if _, disk := errors.AsType[*fs.PathError](err); folder != "" && (disk || strings.Contains(err.Error(), "compilationcache")) {
		_ = os.RemoveAll(folder)
		return withCode(ctx, "", compile)
	}
	return nil, err
}
