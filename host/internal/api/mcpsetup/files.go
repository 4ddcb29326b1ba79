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
	// Skipped is for a symbolic link that leads out of the project. A repository must not be able to redirect a write.
	Skipped = "skipped"
)

// File reports what Run did with one file.
type File struct {
	Name, Outcome string

	// path is the absolute path, with symbolic links resolved.
	path    string
	mode    fs.FileMode
	existed bool
	// bom is the byte-order mark, if the file has one. The texts before and after the edits leave it out.
	bom           []byte
	before, after []byte
}

// Run sets a project up for some assistants. If any file cannot be edited, Run reports every such file and changes none.
func Run(p Project, assistants []string) ([]*File, error) {
	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return nil, err
	}
	plan := changePlan{root: root}
	var problems []error
	seen := map[string]bool{}
	for _, e := range p.edits(assistants) {
		if seen[e.name] {
			continue
		}
		seen[e.name] = true
		if err := plan.add(e); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", e.name, err))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(append(problems, errUntouched)...)
	}
	var changed []*File
	for _, f := range plan.files {
		if f.Outcome == Created || f.Outcome == Updated {
			changed = append(changed, f)
		}
	}
	return plan.files, writeAll(changed)
}

var errUntouched = errors.New("no file was changed")

// changePlan holds the new text of each file, before anything is written.
type changePlan struct {
	root  string
	files []*File
}

// add applies an edit in memory.
func (c *changePlan) add(e edit) error {
	path := resolveLinks(filepath.Join(c.root, e.name), 0)
	if rel, err := filepath.Rel(c.root, path); err != nil || !filepath.IsLocal(rel) {
		c.files = append(c.files, &File{Name: e.name, Outcome: Skipped, path: path})
		return nil
	}
	for _, f := range c.files {
		if f.path == path { // CLAUDE.md is often a link to AGENTS.md
			return f.edit(e)
		}
	}
	f := &File{Name: e.name, path: path, mode: 0o644}
	c.files = append(c.files, f)
	if err := f.read(); err != nil {
		return err
	}
	return f.edit(e)
}

// maxLinkHops stops resolveLinks in a cycle of links.
const maxLinkHops = 8

// resolveLinks is like filepath.EvalSymlinks, but also follows links to files that do not exist yet.
func resolveLinks(path string, hops int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	path = filepath.Join(resolveLinks(filepath.Dir(path), hops), filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || hops > maxLinkHops {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return resolveLinks(target, hops+1)
}

// read loads the file. A missing file is not an error.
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
	f.after = f.before
	f.bom = data[:len(data)-len(f.before)]
	f.mode = info.Mode().Perm()
	f.existed = true
	return nil
}

// edit applies an edit to the text in memory, and sets the outcome.
func (f *File) edit(e edit) (err error) {
	f.after, err = e.apply(f.after)
	if err != nil {
		return err
	}
	switch {
	case !f.existed:
		f.Outcome = Created
	case bytes.Equal(f.before, f.after):
		f.Outcome = Unchanged
	case f.mode&0o200 == 0:
		return errors.New("it is read-only")
	default:
		f.Outcome = Updated
	}
	return nil
}

// writeAll first writes every file to a temporary file beside it, and only then renames them all into place.
func writeAll(files []*File) error {
	var drafts []string
	defer func() {
		for _, draft := range drafts {
			_ = os.Remove(draft)
		}
	}()
	for _, f := range files {
		draft, err := textfile.Draft(f.path, slices.Concat(f.bom, f.after), f.mode)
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
