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

// An upgrade replaces a module and its record in the lock file, and then checks that the new version starts. An undo file
// makes those steps atomic: if the process dies before it removes that file, the next reader puts the old version back.

// undo is the content of the undo file. The old module is kept beside it.
type undo struct {
	ID  string    `json:"id"`
	Old Installed `json:"old"`
	// NewDigest is the digest that the upgrade writes to the lock file.
	NewDigest string `json:"newDigest"`
}

func undoPath(project string) string { return filepath.Join(Folder(project), ".undo.json") }

func oldModulePath(project string) string { return filepath.Join(Folder(project), ".undo.module") }

// upgradeLock returns the file lock that a process holds from the start of an upgrade to its end.
func upgradeLock(project string) *flock.Flock {
	return flock.New(filepath.Join(Folder(project), ".update.flock"))
}

// Install writes a module and its record in the lock file.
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
	}
	if err != nil {
		return err
	}
	guard := upgradeLock(project)
	if err := guard.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Unlock()) }()

	if err := textfile.Replace(oldModulePath(project), previous); err != nil {
		return err
	}
	if err := textfile.Replace(undoPath(project), shape.Encode(undo{ID: id, Old: old, NewDigest: next.Digest})); err != nil {
		return err
	}
	if err := Install(project, id, next, wasm); err != nil {
		return errors.Join(err, undoUpgrade(project))
	}
	if err := try(); err != nil {
		return errors.Join(err, undoUpgrade(project))
	}
	return removeUndoFiles(project)
}

// Upgrading reports whether an upgrade has yet to be kept or undone.
func Upgrading(project string) bool {
	_, err := os.Stat(undoPath(project))
	return err == nil
}

// UndoInterruptedUpdate puts the old version back if the process that began an upgrade has died.
func UndoInterruptedUpdate(project string) (err error) {
	if !Upgrading(project) {
		return nil
	}
	guard := upgradeLock(project)
	abandoned, err := guard.TryLock()
	if abandoned {
		err = errors.Join(undoUpgrade(project), guard.Unlock())
	}
	if err != nil {
		return fmt.Errorf("undoing an update of a plugin that was interrupted: %w", err)
	}
	return nil
}

func undoUpgrade(project string) error {
	text, err := os.ReadFile(undoPath(project))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the upgrade ended, or another reader has undone it
	}
	if err != nil {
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
	err = Update(project, func(l *Lock) error {
		if digest := l.Installed[u.ID].Digest; digest != u.Old.Digest && digest != u.NewDigest {
			return nil // something else, such as a git checkout, has changed the lock file since
		}
		l.Installed[u.ID] = u.Old
		return textfile.Replace(ModulePath(project, u.ID), previous)
	})
	if err != nil {
		return err
	}
	return removeUndoFiles(project)
}

func removeUndoFiles(project string) error {
	if err := os.Remove(undoPath(project)); err != nil {
		return err
	}
	return os.Remove(oldModulePath(project))
}
