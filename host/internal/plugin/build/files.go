package build

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/internal/textfile"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// filesMatching returns the names of the visible files in dir that match a glob.
// Unlike filepath.Glob, it does not treat dir as a pattern.
func filesMatching(dir, pattern string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name()[0] != '.' && matches(pattern, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func matches(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name)
	return ok
}

// refreshFile writes a file, unless it has that content already.
func refreshFile(path string, content []byte) error {
	if have, _ := os.ReadFile(path); bytes.Equal(have, content) {
		return nil
	}
	return textfile.Replace(path, content)
}

// readTree returns the files under root, by their paths relative to root.
func readTree(from fs.FS, root string) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(from, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files[strings.TrimPrefix(path, root+"/")], err = fs.ReadFile(from, path)
		return err
	})
	return files, err
}
