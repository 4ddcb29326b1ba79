package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// creating keeps another store of this process from locking a file that create is about to close, which would drop the lock.
var creating sync.Mutex

// create makes an empty, private database if there is none. SQLite would let every
// user read it, and gives the -wal and -shm files the database's mode.
func create(path string, mustExist bool) (fs.FileInfo, error) {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil, errors.New("it is a folder; name a database file")
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	if mustExist {
		return nil, lossError(path, dbRemoved)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

// prepareLogFiles prepares the -wal and -shm files for SQLite to open the database.
func prepareLogFiles(path string, log *slog.Logger) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if err := setAsideForeignLog(path, log); err != nil {
		return err
	}
	// A chmod of the database is meant for its log too.
	db, err := os.Stat(path)
	if err != nil {
		return err
	}
	for _, name := range []string{path + "-wal", path + "-shm"} {
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != db.Mode().Perm() {
			_ = os.Chmod(name, db.Mode().Perm()) // only its owner may
		}
	}
	return nil
}

// setAsideForeignLog moves a log away from a database that has never had one, as
// when a backup has replaced the log's own file. SQLite would apply it to the backup.
func setAsideForeignLog(path string, log *slog.Logger) error {
	// The log is checked first, because SQLite marks the header before it creates a log.
	wal := identify(path + "-wal")
	index := identify(path + "-shm")
	if wal.info == nil || wal.info.Size() == 0 {
		return nil
	}
	if h, err := readHeader(path); err != nil || h.usesLog {
		return nil // opening the file will report an error that lasts
	}
	if index.isAtItsPath() {
		if err := os.Remove(index.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if !wal.isAtItsPath() {
		return nil // another process has moved it
	}
	aside := setAsideName(wal.path)
	if err := os.Rename(wal.path, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the log beside it belongs to another file, and cannot be moved away: %w", err)
	}
	log.Warn("set aside a write-ahead log whose database was deleted or replaced; it holds that database's last changes", "file", aside)
	return nil
}

// setAsideName returns a new name for a log. It names a dot file, which no plugin may read.
func setAsideName(wal string) string {
	folder, name := filepath.Split(wal)
	return folder + "." + name + time.Now().UTC().Format("-20060102T150405.000")
}

// warnIfExposed warns of the mode that umask 022 gives a file. Any other mode is one that the operator chose.
func warnIfExposed(path string, db fs.FileInfo, log *slog.Logger) {
	if db.Mode().Perm() != 0o644 {
		return
	}
	if folder, err := os.Stat(filepath.Dir(path)); err == nil && folder.Mode().Perm()&0o011 != 0 {
		log.Warn("other users can read the bus; run chmod 600 on the file, "+
			"or to share it chmod 660 for its group or 604 for all readers", "file", path)
	}
}
