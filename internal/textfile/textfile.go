// Package textfile reads text as editors save it, and writes files atomically.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text without its byte-order mark, and as UTF-8 if the
// mark says UTF-16.
func Read(path string, limit int64) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// ReadBytes reads a regular file of at most limit bytes. It refuses other kinds
// of file, because opening a pipe would block.
func ReadBytes(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s has %d bytes; the limit is %d", path, info.Size(), limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Replace writes a file atomically, so that no reader sees half of it. It creates missing folders.
func Replace(path string, data []byte) error {
	draft, err := Draft(path, data, 0o644)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	return os.Rename(draft, path)
}

// Draft writes a synced temporary file in the same folder as path, for the caller to rename to path.
func Draft(path string, data []byte, mode os.FileMode) (draft string, err error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".writing-*")
	if err != nil {
		return "", err
	}
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return "", errors.Join(err, os.Remove(temp.Name()))
	}
	return temp.Name(), nil
}

// makeFolder creates a folder and its parents. A new .macp folder is private, because the bus and its tokens go there.
func makeFolder(path string) error {
	for folder := path; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if filepath.Base(folder) == ".macp" {
			if err := os.MkdirAll(folder, 0o700); err != nil {
				return err
			}
			break
		}
	}
	return os.MkdirAll(path, 0o755)
}
