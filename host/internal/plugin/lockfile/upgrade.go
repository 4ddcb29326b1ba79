package lockfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

// An update replaces a module and its lines in the lock, and then has to find that the new version starts. An undo
// file makes those steps one: if the process dies before it removes that file, the next reader puts the old version back.

// undo is the content of the undo file. The old module is kept beside it.
type undo struct {
	ID  string    `json:"id"`
	Old Installed `json:"old"`
	// NewDigest is what the lock has once the update has written it.
	NewDigest string `json:"newDigest"`
}

func undoPath(project string) string { return filepath.Join(Folder(project), ".undo.json") }

func oldModulePath(project string) string { return filepath.Join(Folder(project), ".undo.module") }

// updating is held from the start of an update to its end.
func updating(project string) *flock.Flock {
	return flock.New(filepath.Join(Folder(project), ".update.flock"))
}

// Install writes a module and its lines in the lock.
func Install(project, id string, installed Installed, wasm []byte) error {
	return Update(project, func(l *Lock) error {
		l.Installed[id] = installed
		return textfile.Replace(ModulePath(project, id), wasm)
	})
}

// Upgrade installs a new version in place of an old one, and keeps it only if try returns nil.
func Upgrade(project, id string, old, next Installed, wasm []byte, try func() error) (err error) {
	previous, err := os.ReadFile(ModulePath(project, id))
	if errors.Is(err, fs.ErrNotExist) {
		// There is no version on this machine to go back to.
		if err := Install(project, id, next, wasm); err != nil {
			return err
		}
		return try()
	} else if err != nil {
		return err
	}
	held := updating(project)
	if err := held.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Unlock()) }()

	if err := textfile.Replace(oldModulePath(project), previous); err != nil {
		return err
	}
	if err := textfile.Replace(undoPath(project), shape.Encode(undo{id, old, next.Digest})); err != nil {
		return err
	}
	if err = Install(project, id, next, wasm); err == nil {
		err = try()
	}
	if err != nil {
		return errors.Join(err, undoUpdate(project))
	}
	return dropUndo(project)
}

// Upgrading reports whether an update has yet to be kept or undone.
func Upgrading(project string) bool {
	_, err := os.Stat(undoPath(project))
	return err == nil
}

// UndoInterruptedUpdate puts the old version back if an update's process has died.
func UndoInterruptedUpdate(project string) (err error) {
	if !Upgrading(project) {
		return nil
	}
	held := updating(project)
	abandoned, err := held.TryLock()
	if abandoned {
		err = errors.Join(undoUpdate(project), held.Unlock())
	}
	if err != nil {
		return fmt.Errorf("undoing an update of a plugin that was interrupted: %w", err)
	}
	return nil
}

func undoUpdate(project string) error {
	text, err := os.ReadFile(undoPath(project))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the update ended, or another reader came first
	} else if err != nil {
		return err
	}
	var u undo
	if err := json.Unmarshal(text, &u); err != nil {
		return err
	}
	previous, err := os.ReadFile(oldModulePath(project))
	if err != nil {
		return err
	}
	if err := Update(project, func(l *Lock) error {
		if digest := l.Installed[u.ID].Digest; digest != u.Old.Digest && digest != u.NewDigest {
			return nil // the lock has changed since, as with a checkout
		}
		l.Installed[u.ID] = u.Old
		return textfile.Replace(ModulePath(project, u.ID), previous)
	}); err != nil {
		return err
	}
	return dropUndo(project)
}

func dropUndo(project string) error {
	if err := os.Remove(undoPath(project)); err != nil {
		return err
	}
	return os.Remove(oldModulePath(project))
}
