package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// sdkFolder holds a plugin's copy of the SDK.
const sdkFolder = "macp-sdk"

// writeSDK writes files to a plugin's SDK folder. It leaves unchanged files alone, so that they cause no rebuild.
// It removes any other file under sourceFolder with the extension, since an older SDK's sources would clash with the new.
func writeSDK(dir string, files map[string][]byte, sourceFolder, extension string) error {
	dir = filepath.Join(dir, sdkFolder)
	err := fs.WalkDir(os.DirFS(dir), sourceFolder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasSuffix(path, extension) && files[path] == nil {
			return os.Remove(filepath.Join(dir, path))
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for path, content := range files {
		if err := refreshFile(filepath.Join(dir, path), content); err != nil {
			return err
		}
	}
	return nil
}
