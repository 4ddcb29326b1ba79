package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/sources"
)

// installIntl returns a folder with the source of the SDK's intl package. The folder's parent holds
// the package's dependencies. They are large, so all of a user's plugins share one copy in the cache.
func installIntl(ctx context.Context, project string, progress io.Writer) (string, error) {
	files, err := readTree(sources.SDKs, "js/intl")
	if err != nil {
		return "", err
	}
	cache, err := filepath.Abs(cmp.Or(config.DefaultCacheDir(), filepath.Join(project, "node_modules", ".cache")))
	if err != nil {
		return "", err
	}
	manifest := files["package.json"]
	packages := filepath.Join(cache, "intl", fmt.Sprintf("%.8x", sha256.Sum256(manifest)))
	if !exists(packages) {
		fmt.Fprintln(progress, "The plugin uses Intl. Installing its data in", packages,
			"for this and later builds; it can take a minute.")
		if err := installAtomically(ctx, packages, manifest, progress); err != nil {
			return "", fmt.Errorf("installing Intl: %w", err)
		}
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(digest, "%s %d %s", name, len(files[name]), files[name])
	}
	source := filepath.Join(packages, fmt.Sprintf("%.8x", digest.Sum(nil)))
	for name, content := range files {
		if err := refreshFile(filepath.Join(source, name), content); err != nil {
			return "", err
		}
	}
	return source, nil
}

// installAtomically installs a package.json's dependencies in a new folder, which
// appears whole or not at all, even when builds run side by side.
func installAtomically(ctx context.Context, dir string, manifest []byte, progress io.Writer) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := refreshFile(filepath.Join(scratch, "package.json"), manifest); err != nil {
		return err
	}
	if err := tool(ctx, scratch, progress, npmInstall()...).Run(); err != nil {
		return err
	}
	if err := os.Rename(scratch, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}
