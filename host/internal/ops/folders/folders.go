// Package folders serves a plugin the files of its read grant, and no others.
package folders

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/glob"
)

// Folder is a granted folder, for one operation.
type Folder struct {
	root    *os.Root
	include []glob.Path
	// private holds the host's own files and folders. They are known by
	// identity, which no other name or spelling gets around.
	private []fs.FileInfo
}

// Open opens a folder, and hides the private paths in it.
func Open(grant abi.Folder, private []string) (*Folder, error) {
	root, err := os.OpenRoot(grant.Path)
	if err != nil {
		return nil, fmt.Errorf("the folder cannot be read: %w", cause(err))
	}
	f := &Folder{root: root}
	for _, pattern := range grant.Include {
		f.include = append(f.include, glob.NewPath(pattern))
	}
	for _, name := range private {
		if info, err := os.Stat(name); err == nil {
			f.private = append(f.private, info)
		}
	}
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() }

// cause strips the host's path from an error.
func cause(err error) error {
	if bad, ok := errors.AsType[*fs.PathError](err); ok {
		return bad.Err
	}
	return err
}

// hiddenName reports whether a name is that of a dot file, or of any host's own files.
func hiddenName(name string) bool {
	// Windows has other ways to spell a name: short forms, streams, and endings that it ignores.
	if runtime.GOOS == "windows" && (strings.ContainsAny(name, `\:~`) || strings.TrimRight(name, ". ") != name) {
		return true
	}
	return strings.HasPrefix(name, ".") || !utf8.ValidString(name) ||
		strings.EqualFold(name, "macp.yaml") || strings.EqualFold(name, "macp.lock") || strings.Contains(strings.ToLower(name), ".macp.db")
}

// shows reports whether a plugin may see a file or folder. It may not see a link, which could lead to a dot file.
func (f *Folder) shows(info fs.FileInfo) bool {
	isPrivate := slices.ContainsFunc(f.private, func(private fs.FileInfo) bool { return os.SameFile(private, info) })
	return (info.IsDir() || info.Mode().IsRegular()) && !isPrivate
}

func (f *Folder) includes(name string) bool {
	return f.include == nil || slices.ContainsFunc(f.include, func(p glob.Path) bool { return p.Matches(name) })
}

// Read implements read_file.
func (f *Folder) Read(in *abi.ReadFileInput) (result abi.ReadFileResult, err error) {
	name := path.Clean(in.Path)
	segments := strings.Split(name, "/")
	if !filepath.IsLocal(name) || slices.ContainsFunc(segments, hiddenName) || !f.includes(name) {
		return result, notGranted(in.Path)
	}
	// Check before opening, because closing the database's file would drop this process's locks on it.
	var info fs.FileInfo
	for i := range segments {
		info, err = f.root.Lstat(path.Join(segments[:i+1]...))
		if err != nil {
			return result, unreadable(name, err)
		}
		if !f.shows(info) {
			return result, notGranted(in.Path)
		}
	}
	if info.IsDir() {
		return result, abi.Errorf(abi.ErrInvalid, "path %.200q is a folder; list_files lists it", name).With("field", "path")
	}
	// Another program may have put something else there since, even a pipe.
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return result, unreadable(name, err)
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(opened, info) {
		return result, abi.Errorf(abi.ErrUnavailable, "file %.200q was replaced while it was being opened", name)
	}
	if holdsBus(file) {
		return result, notGranted(in.Path)
	}
	result.Size = info.Size()
	result.Content = make([]byte, max(0, min(in.Length, result.Size-in.Offset)))
	n, err := file.ReadAt(result.Content, in.Offset)
	result.Content = result.Content[:n]
	if err != nil && !errors.Is(err, io.EOF) {
		return result, unreadable(name, err)
	}
	return result, nil
}

func notGranted(name string) error {
	const format = "path %.200q is not granted: permissions.read shows only regular files in its folder that match its include, " +
		"and no links, dot files or files of the host"
	return abi.Errorf(abi.ErrForbidden, format, name).With("grant", "read").With("field", "path")
}

func unreadable(name string, err error) error {
	return abi.Errorf(abi.ErrNotFound, "file %.200q cannot be read: %v", name, cause(err)).With("field", "path")
}
