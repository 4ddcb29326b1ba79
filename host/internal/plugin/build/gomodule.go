package build

import (
	"os"
	"path/filepath"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// ensureGoModule gives a plugin that is in no Go module, such as a copy of an example, the go.mod of a new plugin.
func ensureGoModule(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	for folder := dir; ; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return nil
		}
		if folder == filepath.Dir(folder) {
			break
		}
	}
	manifest, _, err := catalog.ReadManifest(dir)
	if err != nil {
		return err
	}
	return setUpGo(dir, manifest.ID)
}
