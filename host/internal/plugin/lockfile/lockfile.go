// Package lockfile reads and writes macp.lock: what is installed, what the
// operator has approved, and what is turned on or off.
package lockfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

// Name is the lock file's name in the project's folder.
const Name = config.LockFile

const (
	format       = 1
	maxFileBytes = 8 << 20
)

// Lock is the file's content.
type Lock struct {
	Format int `json:"lockVersion" check:"required,min=1"`
	// Installed holds the installed plugins, by id.
	Installed map[string]Installed `json:"installed,omitzero"`
	// Approved holds the approvals of plugins that are loaded from elsewhere, by id.
	Approved map[string]Approval `json:"approved,omitzero"`
	// Enabled says which entries were turned on or off, by the entry's name.
	Enabled map[string]bool `json:"enabled,omitzero"`
}

// Installed says where a plugin came from.
type Installed struct {
	Version string `json:"version,omitzero"`
	// Source is an HTTPS URL, or a path from the project's folder.
	Source string `json:"source" check:"required"`
	Approval
}

// Approval records the module that the operator approved, and what that module asked for.
type Approval struct {
	Digest string            `json:"digest" check:"required"`
	Asks   catalog.Requested `json:"asks"`
}

// Read reads a project's lock file. It returns an empty lock if there is no file.
func Read(project string) (*Lock, error) {
	path := filepath.Join(project, Name)
	l := &Lock{Format: format}
	text, err := textfile.Read(path, maxFileBytes)
	if err == nil {
		err = l.decode(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	l.Installed = orEmpty(l.Installed)
	l.Approved = orEmpty(l.Approved)
	l.Enabled = orEmpty(l.Enabled)
	return l, nil
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

func (l *Lock) decode(text []byte) error {
	var head struct {
		Format int `json:"lockVersion"`
	}
	if shape.DecodeKnown(text, &head) == nil && head.Format > format {
		return fmt.Errorf("a newer macp-host wrote it (format %d; this one reads up to %d); upgrade macp-host", head.Format, format)
	}
	if err := shape.Decode(text, l); err != nil {
		return fmt.Errorf("%w; fix it, or take it from version control", err)
	}
	for id := range l.Installed {
		// An id becomes a file's name.
		if err := shape.CheckSlug("an id under installed", id); err != nil {
			return err
		}
	}
	return nil
}

// Folder returns the folder that holds the installed modules.
func Folder(project string) string { return filepath.Join(project, ".macp", "plugins") }

// ModulePath returns the path of an installed plugin's module.
func ModulePath(project, id string) string { return filepath.Join(Folder(project), id+".wasm") }

// Update changes the lock file, and keeps other processes from changing it meanwhile. If change fails, it writes nothing.
func Update(project string, change func(*Lock) error) (err error) {
	// The modules can be fetched again, so they stay out of version control.
	if err := textfile.Replace(filepath.Join(Folder(project), ".gitignore"), []byte("*\n")); err != nil {
		return err
	}
	guard := flock.New(filepath.Join(Folder(project), ".flock"))
	if err := guard.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Unlock()) }()
	l, err := Read(project)
	if err != nil {
		return err
	}
	if err := change(l); err != nil {
		return err
	}
	return l.write(project)
}

// write saves the lock. It does not create a file that would record nothing.
func (l *Lock) write(project string) error {
	path := filepath.Join(project, Name)
	empty := len(l.Installed) == 0 && len(l.Approved) == 0 && len(l.Enabled) == 0
	if _, err := os.Stat(path); err != nil && empty {
		return nil
	}
	text := jsontext.Value(shape.Encode(l))
	if err := text.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	return textfile.Replace(path, append(text, '\n'))
}
