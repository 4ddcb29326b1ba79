package build

import (
	"context"
	"crypto/sha256"
	"embed"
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

// Bundle is a set of Go plugins whose source is in this binary, each in a folder of its own.
type Bundle struct {
	Source fs.FS
	// Module is the import path of Source.
	Module string
}

// Bundled holds the plugins that come with the host, which an entry can turn on.
var Bundled = Bundle{Source: sources.Plugins, Module: Module + "/plugins"}

// prebuilt holds every bundle's modules in a release build. In a build from a checkout, it holds none.
//
//go:embed prebuilt
var prebuilt embed.FS

// Build returns the modules of the named plugins. It needs Go only if they are neither in the binary nor in the cache.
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

// compile returns the modules from the cache, and builds those that it lacks.
func (b Bundle) compile(ctx context.Context, cacheDir string, progress io.Writer, names []string) (modules [][]byte, err error) {
	digest, err := sourceDigest(b.Source, sources.SDKs)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "macp-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	outputDir := filepath.Join(cacheDir, "bundled", digest)
	if cacheDir == "" || os.MkdirAll(outputDir, 0o755) != nil {
		outputDir = scratch
	}
	unpack := sync.OnceValue(func() error {
		fmt.Fprintln(progress, "Building bundled Go source into Wasm. Only the first run does this; it can take a minute.")
		return b.unpack(scratch)
	})

	// The builds run one at a time, since the first compiles the standard library for all of them.
	for _, name := range names {
		path := filepath.Join(outputDir, name+".wasm")
		if !exists(path) {
			if err := unpack(); err != nil {
				return nil, err
			}
			fmt.Fprintf(progress, "  building %s\n", name)
			if _, err := Plugin(ctx, filepath.Join(scratch, name), path, progress); err != nil {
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

// unpack writes the bundle's source to dir, as a Go module with its own copy of the SDK.
func (b Bundle) unpack(dir string) error {
	if err := os.CopyFS(dir, b.Source); err != nil {
		return err
	}
	if err := textfile.Replace(filepath.Join(dir, "go.mod"), goMod(b.Module)); err != nil {
		return err
	}
	return writeGoSDK(dir)
}

// sourceDigest returns a short hash of all the files in some trees, apart from Go tests.
func sourceDigest(trees ...fs.FS) (string, error) {
	digest := sha256.New()
	for _, tree := range trees {
		err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
				return err
			}
			content, err := fs.ReadFile(tree, path)
			if err != nil {
				return err
			}
			fmt.Fprintf(digest, "%s %d %s", path, len(content), content)
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil)), nil
}
