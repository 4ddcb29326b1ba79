// Package testguest gives tests real plugins, built from source.
package testguest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/internal/testenv"
)

var built sync.Map // folder → func() (string, error)

// Wasm returns the path of a guest under testdata: puppet, counter, poller, fetcher, extender, adder, busy or reader.
func Wasm(t testing.TB, name string) string {
	t.Helper()
	return Build(t, "host/internal/plugin/testguest/testdata/"+name)
}

// Build builds the plugin in a folder of the module, once for all of a package's tests.
func Build(t testing.TB, folder string) string {
	t.Helper()
	dir := testenv.Path(t, folder)
	once, _ := built.LoadOrStore(dir, sync.OnceValues(func() (string, error) {
		output := outputPath(dir)
		var messages strings.Builder
		if _, err := build.Plugin(context.Background(), dir, output, &messages); err != nil {
			return "", fmt.Errorf("%w\n%s", err, &messages)
		}
		return output, nil
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// outputPath returns a fixed place for a plugin's module, which each run overwrites.
// A temporary folder would not do, since no test outlives the others to remove it.
func outputPath(dir string) string {
	cache := cmp.Or(config.DefaultCacheDir(), filepath.Join(os.TempDir(), "macp-host"))
	digest := fmt.Sprintf("%.4x", sha256.Sum256([]byte(dir)))
	return filepath.Join(cache, "test", digest, filepath.Base(dir)+".wasm")
}
