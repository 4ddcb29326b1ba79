package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// identity is a file, and the path that it had when it was opened.
type identity struct {
	path string
	// info is nil if there was no such file.
	info fs.FileInfo
}

func identify(path string) identity {
	info, _ := os.Stat(path)
	return identity{path, info}
}

func (id identity) isAtItsPath() bool { return id.hasSameInode() || id.matches(os.Stat(id.path)) }

// matches takes the result of a stat. A failure that says nothing about the file, such as an I/O error, counts as a match.
func (id identity) matches(now fs.FileInfo, err error) bool {
	if err != nil {
		return id.info != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	return os.SameFile(id.info, now)
}

// openFiles tells whether the files that a store has open are still the ones that the
// next start would find. SQLite itself goes on writing to a file that is deleted.
type openFiles struct {
	// db has the path that the store was given, which may be a link. The others lie beside target.
	db, wal, index identity
	target         string
	// folder follows the files' folder when that is renamed.
	folder *os.Root

	mu sync.Mutex
	// written and header are the database as the last check saw it.
	written     fs.FileInfo
	header      header
	overwritten bool
}

func trackFiles(db identity, createdAt string) (*openFiles, error) {
	target, err := filepath.EvalSymlinks(db.path)
	if err != nil {
		return nil, err
	}
	f := &openFiles{
		db:      db,
		target:  target,
		wal:     identify(target + "-wal"),
		index:   identify(target + "-shm"),
		written: identify(target).info,
	}
	if f.wal.info == nil || f.index.info == nil || f.written == nil {
		return nil, errors.New("its write-ahead log is missing; keep the database on a local disk")
	}
	f.header, _ = readHeader(target) // the next checkpoint tries again
	f.header.createdAt = createdAt
	f.folder, err = os.OpenRoot(filepath.Dir(target))
	return f, err
}

// fileState says what has happened to the files.
type fileState int

const (
	intact fileState = iota
	folderMoved
	dbRemoved
	dbReplaced
	dbOverwritten
	walRemoved
	indexRemoved
)

// check costs three stats, unless the database has been written since the last check.
func (f *openFiles) check() fileState {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, err := os.Stat(f.db.path)
	atItsPath := f.db.matches(now, err)
	if atItsPath && err == nil && !f.overwritten {
		f.overwritten = f.wasCopiedOver(now)
	}
	switch {
	case f.overwritten:
		return dbOverwritten
	case atItsPath && f.wal.isAtItsPath() && f.index.isAtItsPath():
		return intact
	}
	return f.diagnose()
}

// diagnose says why a file is not at its path.
func (f *openFiles) diagnose() fileState {
	now, err := f.folder.Stat(filepath.Base(f.target))
	switch here := f.db.matches(now, err); {
	case !here && err == nil:
		return dbReplaced
	case !here:
		return dbRemoved
	case !f.isInFolder(f.wal):
		return walRemoved
	case !f.isInFolder(f.index):
		return indexRemoved
	}
	return folderMoved
}

// wasCopiedOver reports whether the file was overwritten, as by cp, with a backup, an earlier copy or another bus.
// A checkpoint also changes the file, and does not count.
func (f *openFiles) wasCopiedOver(now fs.FileInfo) bool {
	if now.Size() == f.written.Size() && now.ModTime().Equal(f.written.ModTime()) {
		return false
	}
	f.written = now
	h, err := readHeader(f.target)
	if err != nil || !f.db.isAtItsPath() { // then the header may be another file's
		return false
	}
	if !h.follows(f.header) {
		return true
	}
	h.lastAuditID = max(h.lastAuditID, f.header.lastAuditID)
	h.createdAt = f.header.createdAt
	f.header = h
	return false
}

func (f *openFiles) isInFolder(id identity) bool {
	return id.matches(f.folder.Stat(filepath.Base(id.path)))
}

// remove removes the file, but not another that has taken its name.
func (f *openFiles) remove(id identity) {
	if f.isInFolder(id) {
		_ = f.folder.Remove(filepath.Base(id.path))
	}
}
