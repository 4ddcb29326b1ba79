package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const removalSettleTime = 200 * time.Millisecond

var lossCauses = map[fileState]string{
	folderMoved: "its folder was moved or renamed while it was open. Nothing is lost. " +
		"Stop this process, and start it again where the database is now",
	dbRemoved: "it was deleted or moved while it was open. " +
		"Stop this process, put the file or a backup there, and start it again",
	dbReplaced: "it was replaced by another file while it was open. " +
		"Stop this process, and start it again to use the new file",
	dbOverwritten: "it was overwritten while it was open. " +
		"Stop this process, run \"macp-host db check\", and start it again to use the new content",
	walRemoved: "its -wal file was deleted, moved or replaced while it was open. " +
		"Stop this process, run \"macp-host db check\", and start it again",
	indexRemoved: "its -shm file was deleted, moved or replaced while it was open. " +
		"Stop this process, and start it again",
}

func lossError(path string, state fileState) error {
	return fmt.Errorf("%w: %s is no longer in use, because %s", store.ErrUnavailable, path, lossCauses[state])
}

// loss records that a store's files were deleted, moved or replaced while it was open.
type loss struct {
	// happened is closed once err is set.
	happened chan struct{}
	err      error
}

func (l *loss) error() error {
	select {
	case <-l.happened:
		return l.err
	default:
		return nil
	}
}

// Lost is closed when the store's files have been deleted, moved or replaced. From
// then on every operation fails with the cause, and so does Close.
func (s *Store) Lost() <-chan struct{} { return s.writer.loss.happened }

// checkFiles fails if the files are lost, and keeps failing from then on. It must be called between transactions.
func (w *writer) checkFiles() error {
	if err := w.loss.error(); err != nil {
		return err
	}
	state := w.files.check()
	if state == intact {
		return nil
	}
	if state == walRemoved || state == indexRemoved {
		// This may be the first step of an "rm -r" or of a restore, and the database the next.
		time.Sleep(removalSettleTime)
		state = cmp.Or(w.files.check(), state)
	}
	err := lossError(w.files.db.path, state)
	w.detachLog(state)
	if w.options.RescueDir != "" && state != folderMoved && state != dbOverwritten {
		if path, failure := w.rescue(); failure == nil {
			err = fmt.Errorf("%w. All that was confirmed is saved to %s", err, path)
		} else {
			w.options.Log.Error("cannot save a copy of the open database", "error", failure)
		}
	}
	w.options.Log.Error("nothing more can be stored", "error", err)
	w.loss.err = err
	close(w.loss.happened)
	return err
}

// checkFilesForRead may be called from any goroutine. It leaves the handling of a loss to the writer.
func (w *writer) checkFilesForRead() error {
	if err := w.loss.error(); err != nil {
		return err
	}
	if state := w.files.check(); state != intact {
		return lossError(w.files.db.path, state)
	}
	return nil
}

// detachLog gets the log's changes into the file that they belong to, and keeps them out of any other.
func (w *writer) detachLog(state fileState) {
	files := w.files
	switch state {
	case dbRemoved:
		files.remove(files.index)
		if w.checkpoint() { // this completes a file that was moved
			files.remove(files.wal)
		}
	case dbReplaced:
		files.remove(files.index)
		files.remove(files.wal)
		w.checkpoint()
	case dbOverwritten:
		files.remove(files.index)
		if name := filepath.Base(files.wal.path); files.isInFolder(files.wal) {
			_ = files.folder.Rename(name, setAsideName(name))
		}
	case walRemoved:
		// A log with content belongs to a process that has opened the file since, and needs the file unchanged.
		if other, err := files.folder.Stat(filepath.Base(files.wal.path)); err != nil || other.Size() == 0 {
			w.checkpoint()
		}
	}
}

// checkpoint reports whether the whole log is now in the database.
func (w *writer) checkpoint() bool {
	var busy bool
	_, err := (&tx{conn: w.conn}).one("PRAGMA wal_checkpoint(TRUNCATE)", nil, &busy, new(int), new(int))
	return err == nil && !busy
}

// rescue copies the open database, which may now exist only through this process's descriptors.
func (w *writer) rescue() (string, error) {
	name := fmt.Sprintf("%s-%d-%s", time.Now().UTC().Format("20060102T150405.000"), os.Getpid(), filepath.Base(w.files.target))
	path := filepath.Join(w.options.RescueDir, name)
	return path, writeCopy(path, func(draft string) error { return w.conn.vacuumInto(context.Background(), draft) })
}

// closedError returns the error of a store that is closed or has lost its files.
func (w *writer) closedError() error {
	if err := w.loss.error(); err != nil {
		return err
	}
	return errClosed
}
