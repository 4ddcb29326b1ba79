package build

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// walkSources visits the files of a plugin's folder that go into its module.
func walkSources(dir string, visit func(path string, info fs.FileInfo)) {
	language, err := languageOf(dir)
	if err != nil {
		return
	}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, file fs.DirEntry, err error) error {
		switch {
		case err != nil, file.IsDir() && path != "." && (strings.ContainsAny(file.Name()[:1], "._") || path == language.outputFolder || path == sdkFolder):
			return fs.SkipDir
		case !file.IsDir() && language.isSource(file.Name()):
			if info, err := file.Info(); err == nil {
				visit(path, info)
			}
		}
		return nil
	})
}

// NewerSource names a source file in a plugin's folder that has changed since
// its module was built, or returns "".
func NewerSource(dir, entry string) (name string) {
	if module, err := os.Stat(filepath.Join(dir, entry)); err == nil {
		walkSources(dir, func(path string, info fs.FileInfo) {
			if info.ModTime().After(module.ModTime()) {
				name = path
			}
		})
	}
	return name
}

// SourceStamp changes when a folder's source does. It is empty if there is none.
func SourceStamp(dir string) string {
	var stamp strings.Builder
	walkSources(dir, func(path string, info fs.FileInfo) {
		fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
	})
	return stamp.String()
}
