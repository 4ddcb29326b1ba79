package build

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/internal/textfile"
)

// sdkFolder holds a plugin's copy of the SDK.
const sdkFolder = "macp-sdk"

// writeSDK makes a plugin's SDK folder hold the files. It leaves alone those
// that are right already, so that nothing is rebuilt for their sake.
func writeSDK(dir string, files map[string][]byte, sourceFolder, extension string) error {
	dir = filepath.Join(dir, sdkFolder)
	// An older SDK's sources would clash with the new ones.
	if err := fs.WalkDir(os.DirFS(dir), sourceFolder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, extension) && files[path] == nil {
			err = os.Remove(filepath.Join(dir, path))
		}
		return err
	}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for path, content := range files {
		if err := refreshFile(filepath.Join(dir, path), content); err != nil {
			return err
		}
	}
	return nil
}

func refreshFile(path string, content []byte) error {
	if have, _ := os.ReadFile(path); bytes.Equal(have, content) {
		return nil
	}
	return textfile.Replace(path, content)
}

// readTree returns the files under root, by their paths from it.
func readTree(from fs.FS, root string) (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, fs.WalkDir(from, root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, root+"/")], err = fs.ReadFile(from, path)
		}
		return err
	})
}
