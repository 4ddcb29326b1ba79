// Package vault reads a folder's text files, to be copied into the workspace.
package vault

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Extensions lists the extensions of the files that are read. Case is ignored.
var Extensions = []string{".md", ".mdx", ".rst", ".txt"}

// Folder is what was read.
type Folder struct {
	// Path is absolute.
	Path    string
	Docs    []store.Doc
	Skipped []abi.SkippedFile
}

// Read takes a relative path from the working folder. A caller that is not
// trusted cannot name a folder that a walk would skip, and does not learn what
// exists outside the roots. The error is an *abi.Error or ctx's.
func Read(ctx context.Context, path string, rules config.Vault, trusted bool) (*Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, invalid("%v", err)
	}
	dir, err := open(rules, path, trusted)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	w := walk{
		Folder: Folder{Path: path}, files: dir.FS(), maxFileMB: cmp.Or(rules.MaxFileMB, 1),
		maxFiles: cmp.Or(rules.MaxFiles, 10_000), maxTotalMB: cmp.Or(rules.MaxTotalMB, 64),
	}
	return &w.Folder, w.run(ctx)
}

func open(r config.Vault, path string, trusted bool) (*os.Root, error) {
	resolved, unresolved := resolveLinks(path)
	if unresolved != nil && trusted {
		return nil, unusable(path, unresolved)
	}
	for _, root := range r.Roots {
		root, err := filepath.EvalSymlinks(root)
		if err != nil {
			continue
		}
		rel, err := filepath.Rel(root, resolved)
		if err != nil || !filepath.IsLocal(rel) {
			continue
		}
		if !trusted && slices.ContainsFunc(strings.Split(filepath.ToSlash(rel), "/"), isPrivate) {
			continue
		}
		return openInRoot(root, rel, path, unresolved)
	}
	const refusal = "path %q is not in a folder that the vault may read; the operator sets those under vault.roots"
	return nil, abi.Errorf(abi.ErrForbidden, refusal, path).With("field", "path")
}

// openInRoot opens the folder rel through its root, so that a link made since the check cannot lead outside.
// Unresolved is the error, if any, from resolving the links of path.
func openInRoot(root, rel, path string, unresolved error) (*os.Root, error) {
	top, err := os.OpenRoot(root)
	if err != nil {
		return nil, unusable(path, err)
	}
	defer top.Close()
	if info, err := top.Stat(rel); err == nil && !info.IsDir() {
		return nil, invalid("%q is a file; name a folder", path)
	}
	if unresolved != nil {
		return nil, unusable(path, unresolved)
	}
	dir, err := top.OpenRoot(rel)
	return dir, unusable(path, err)
}

// resolveLinks resolves as much of the path as exists.
func resolveLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		resolved, _ = resolveLinks(parent)
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

// isPrivate reports whether a folder holds a tool's files rather than the project's.
func isPrivate(name string) bool {
	return name != "." && strings.HasPrefix(name, ".") || name == "node_modules"
}

func unusable(path string, err error) error {
	if err == nil {
		return nil
	}
	return invalid("%q cannot be read: %s", path, cause(err))
}

// cause leaves out the path, which may be where a link leads.
func cause(err error) string {
	if bad, ok := errors.AsType[*fs.PathError](err); ok {
		err = bad.Err
	}
	return err.Error()
}

func invalid(format string, args ...any) error {
	return abi.Errorf(abi.ErrInvalid, "path "+format, args...).With("field", "path")
}
