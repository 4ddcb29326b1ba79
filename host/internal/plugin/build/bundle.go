package build

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/internal/sources"
	"github.com/macp-host/macp-host/internal/textfile"
	_ "github.com/macp-host/macp-host/plugins"   // fills in sources
	_ "github.com/macp-host/macp-host/sdk-guest" // likewise
)

// Bundle is Go plugins whose source is in this binary, each in a folder.
type Bundle struct {
	Source fs.FS
	// Module is the import path of Source.
	Module string
}

// Bundled is the plugins that an entry can turn on.
var Bundled = Bundle{Source: sources.Plugins, Module: Module + "/plugins"}

// prebuilt has every bundle's modules in a release, and none in a checkout.
//
//go:embed prebuilt
var prebuilt embed.FS

// Build returns the modules of some of the plugins. It needs Go only if they are neither in the binary nor in the cache.
func (b Bundle) Build(ctx context.Context, cacheDir string, progress io.Writer, names ...string) (modules [][]byte, err error) {
	for _, name := range names {
		wasm, err := prebuilt.ReadFile("prebuilt/" + name + ".wasm")
		if err != nil {
			return b.compile(ctx, cacheDir, progress, names)
		}
		modules = append(modules, wasm)
	}
	return modules, nil
}

func (b Bundle) compile(ctx context.Context, cacheDir string, progress io.Writer, names []string) (modules [][]byte, err error) {
	digest := sha256.New()
	for _, files := range []fs.FS{b.Source, sources.SDKs} {
		if err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.HasSuffix(path, "_test.go") {
				content, _ := fs.ReadFile(files, path)
				fmt.Fprintf(digest, "%s %d %s", path, len(content), content)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	scratch, err := os.MkdirTemp("", "macp-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	built := filepath.Join(cacheDir, "bundled", fmt.Sprintf("%.8x", digest.Sum(nil)))
	if cacheDir == "" || os.MkdirAll(built, 0o755) != nil {
		built = scratch
	}
	unpack := sync.OnceValue(func() error {
		fmt.Fprintln(progress, "Building bundled Go source into Wasm. Only the first run does this; it can take a minute.")
		return errors.Join(os.CopyFS(scratch, b.Source), textfile.Replace(filepath.Join(scratch, "go.mod"), goMod(b.Module)), writeGoSDK(scratch))
	})
	// One at a time: the first compiles the standard library for all of them.
	for _, name := range names {
		path := filepath.Join(built, name+".wasm")
		if _, err := os.Stat(path); err != nil {
			if err = unpack(); err == nil {
				fmt.Fprintf(progress, "  building %s\n", name)
				_, err = Plugin(ctx, filepath.Join(scratch, name), path, progress)
			}
			if err != nil {
				return nil, err
			}
		}
		wasm, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		modules = append(modules, wasm)
	}
	return modules, nil
}
