package demo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/internal/textfile"
)

const (
	maxPaths = 500_000
	// maxFileBytes is the largest message, less the newline that is added.
	maxFileBytes = 1<<20 - 1
	// maxPathBytes is the longest source reference.
	maxPathBytes = 1024
)

// folder is what is under review. Paths are relative to its root, with slashes.
type folder struct {
	root string
	// tree lists everything, in the form of review.TypeTree.
	tree     []string
	markdown []string
	skipped  []review.Finding
}

func listFolder(root string) (*folder, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, fmt.Errorf("cannot review %s: %w", root, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("cannot review %s: it is not a folder", root)
	}
	f := &folder{root: root}
	return f, f.list(".")
}

func (f *folder) list(dir string) error {
	entries, err := os.ReadDir(filepath.Join(f.root, dir))
	if err != nil && dir == "." {
		return err
	}
	if err != nil {
		f.tree = append(f.tree, dir+"/")
		f.skip(dir, err)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		f.tree = append(f.tree, name)
		if len(f.tree) > maxPaths {
			return fmt.Errorf("%s holds over %d files; name a smaller folder", f.root, maxPaths)
		}
		switch extension := strings.ToLower(path.Ext(name)); {
		case entry.Type()&fs.ModeSymlink != 0, entry.IsDir() && slices.Contains([]string{".git", "node_modules"}, entry.Name()):
			f.tree = append(f.tree, name+"/")
		case entry.IsDir():
			if err := f.list(name); err != nil {
				return err
			}
		case extension == ".md" || extension == ".markdown":
			f.markdown = append(f.markdown, name)
		}
	}
	return nil
}

// read returns a file as a message's content, or notes why it cannot.
func (f *folder) read(name string) (content string, ok bool) {
	text, err := textfile.Read(filepath.Join(f.root, name), maxFileBytes)
	text = bytes.ToValidUTF8(text, []byte("?"))
	switch {
	case err != nil:
	case len(text) > maxFileBytes:
		err = fmt.Errorf("as UTF-8 it has over %d bytes", maxFileBytes)
	case len(name) > maxPathBytes:
		err = fmt.Errorf("its path has over %d bytes", maxPathBytes)
	default:
		return string(text) + "\n", true // a message cannot be empty
	}
	f.skip(name, err)
	return "", false
}

func (f *folder) skip(name string, cause error) {
	f.skipped = append(f.skipped, review.Finding{Path: name, Kind: review.NotReviewed, Detail: cause.Error()})
}
