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
		case err != nil, file.IsDir() && language.skipsFolder(path, file.Name()):
			return fs.SkipDir
		case !file.IsDir() && language.isSource(file.Name()):
			if info, err := file.Info(); err == nil {
				visit(path, info)
			}
		}
		return nil
	})
}

// skipsFolder reports whether a folder holds none of the plugin's own source. path is relative to the plugin's folder.
func (l language) skipsFolder(path, name string) bool {
	if path == "." {
		return false
	}
	hidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
	return hidden || path == l.outputFolder || path == sdkFolder
}

// NewerSource returns a source file in a plugin's folder that has changed since its module was built, or "".
func NewerSource(dir, entry string) (name string) {
	module, err := os.Stat(filepath.Join(dir, entry))
	if err != nil {
		return ""
	}
	walkSources(dir, func(path string, info fs.FileInfo) {
		if info.ModTime().After(module.ModTime()) {
			name = path
		}
	})
	return name
}

// SourceStamp returns text that changes whenever a plugin's source files do. It is empty if there are none.
func SourceStamp(dir string) string {
	var stamp strings.Builder
	walkSources(dir, func(path string, info fs.FileInfo) {
		fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
	})
	return stamp.String()
}
