package mcpsetup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/macp-host/macp-host/internal/textfile"
)

const maxFileBytes = 4 << 20

// The outcomes for a file.
const (
	Created   = "created"
	Updated   = "updated"
	Unchanged = "unchanged"
	// Skipped is for a link out of the project: a repository must not choose what else is written to.
	Skipped = "skipped"
)

// File is one that Run has seen to.
type File struct {
	Name, Outcome string

	// path is where its links lead.
	path          string
	mode          fs.FileMode
	existed       bool
	mark          []byte
	before, after []byte
}

// Run sets a project up for some assistants. If any file cannot be edited, it names them all and changes none.
func Run(p Project, assistants []string) (files []*File, err error) {
	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return nil, err
	}
	var problems []error
	seen := map[string]bool{}
	for _, e := range p.edits(assistants) {
		if seen[e.name] {
			continue
		}
		seen[e.name] = true
		f := &File{Name: e.name, path: follow(filepath.Join(root, e.name), 0), mode: 0o644}
		if rel, err := filepath.Rel(root, f.path); err != nil || !filepath.IsLocal(rel) {
			f.Outcome, files = Skipped, append(files, f)
			continue
		}
		var err error
		if i := slices.IndexFunc(files, func(other *File) bool { return other.path == f.path }); i >= 0 {
			f = files[i] // CLAUDE.md is often a link to AGENTS.md
		} else {
			files, err = append(files, f), f.read()
		}
		if err == nil {
			err = f.edit(e)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", e.name, err))
		}
	}
	if problems != nil {
		return nil, errors.Join(append(problems, errUntouched)...)
	}
	return files, write(slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.Outcome != Created && f.Outcome != Updated }))
}

var errUntouched = errors.New("no file was changed")

// follow resolves links, also to what does not exist yet.
func follow(path string, hops int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	path = filepath.Join(follow(filepath.Dir(path), hops), filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || hops > 8 {
		return path
	} else if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return follow(target, hops+1)
}

func (f *File) read() error {
	data, err := textfile.ReadBytes(f.path, maxFileBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case bytes.IndexByte(data, 0) >= 0:
		return errors.New("it is UTF-16, or no text; save it as UTF-8")
	}
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	f.before = bytes.TrimPrefix(data, []byte("\uFEFF"))
	f.after, f.mark, f.mode, f.existed = f.before, data[:len(data)-len(f.before)], info.Mode().Perm(), true
	return nil
}

func (f *File) edit(e edit) (err error) {
	switch f.after, err = e.apply(f.after); {
	case err != nil:
	case !f.existed:
		f.Outcome = Created
	case bytes.Equal(f.before, f.after):
		f.Outcome = Unchanged
	case f.mode&0o200 == 0:
		err = errors.New("it is read-only")
	default:
		f.Outcome = Updated
	}
	return err
}

// write has every file ready beside its place before it moves the first.
func write(files []*File) error {
	var drafts []string
	defer func() {
		for _, draft := range drafts {
			_ = os.Remove(draft)
		}
	}()
	for _, f := range files {
		draft, err := textfile.Draft(f.path, slices.Concat(f.mark, f.after), f.mode)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", f.Name, err), errUntouched)
		}
		drafts = append(drafts, draft)
	}
	for i, f := range files {
		if err := os.Rename(drafts[i], f.path); err != nil {
			return err
		}
	}
	return nil
}
