// Package sqlite keeps the bus in one SQLite file that other programs may
// write at the same time. One connection does all of this process's writing,
// and commits whatever has queued up in one transaction.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Options tunes a store. The zero value is right for production.
type Options struct {
	// Relaxed skips the sync at each commit. What was confirmed then survives
	// a crash of the process, but not of the machine.
	Relaxed bool
	// BusyTimeout is how long to wait for another program's lock. The default
	// is the protocol's 5 s.
	BusyTimeout time.Duration
	// ExternalPollInterval is how often an idle writer checks for other programs' commits. The default is 12 ms.
	ExternalPollInterval time.Duration
	// AlwaysPoll polls at that interval without watching the files. It is for tests under synctest, whose clock
	// does not advance while a goroutine waits for the operating system.
	AlwaysPoll bool
	// LogBytes is the size at which the write-ahead log is restarted. The default is 64 MiB.
	LogBytes int64
	// MustExist is for a process that has been using the bus through a host. A missing file is then an error.
	MustExist bool
	// RescueDir, if set, gets a copy of a database that is deleted or replaced while it is open.
	RescueDir string
	// Log gets warnings about the files. By default they are dropped.
	Log *slog.Logger
}

func (o Options) withDefaults() Options {
	o.BusyTimeout = cmp.Or(o.BusyTimeout, 5*time.Second)
	o.ExternalPollInterval = cmp.Or(o.ExternalPollInterval, 12*time.Millisecond)
	o.LogBytes = cmp.Or(o.LogBytes, 64<<20)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return o
}

const maxReaders = 4

// Store is a store.Store on one file.
type Store struct {
	db, readOnly *sql.DB
	writer       *writer
	// readers holds idle read connections, and nil for each not yet opened.
	readers   chan *conn
	closeOnce sync.Once
	closeErr  error
}

var _ store.Store = (*Store)(nil)

// useFdatasync spares each commit a sync of the file's timestamps, as C builds
// of SQLite do. Platforms without the call keep fsync.
var useFdatasync = sync.OnceFunc(func() { _, _ = sqlite.Fdatasync(true) })

// Open opens or creates the file and brings its tables up to date. A file that
// is not SQLite, has a clashing table or comes from a newer release is refused
// untouched.
func Open(ctx context.Context, path string, opts Options) (_ *Store, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("opening %s: %w", path, err)
		}
	}()
	useFdatasync()
	opts = opts.withDefaults()
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := create(abs, opts.MustExist)
	if err != nil {
		return nil, err
	}
	if err := prepareLogFiles(abs, opts.Log); err != nil {
		return nil, err
	}
	s := &Store{readers: make(chan *conn, maxReaders)}
	if err := s.connect(ctx, identity{abs, info}, opts); err != nil {
		return nil, err
	}
	warnIfExposed(s.writer.files.target, info, opts.Log)
	go s.closeAfterLoss()
	return s, nil
}

// connect opens the writer and the first reader.
func (s *Store) connect(ctx context.Context, file identity, opts Options) (err error) {
	var opened []func() error
	defer func() {
		for i := len(opened) - 1; i >= 0 && err != nil; i-- {
			err = errors.Join(err, opened[i]())
		}
	}()
	s.db, err = sql.Open("sqlite", dsn(file.path, "rw", opts))
	if err != nil {
		return err
	}
	opened = append(opened, s.db.Close)
	c, err := openConn(ctx, s.db)
	if err != nil {
		return err
	}
	opened = append(opened, c.close)
	if err := prepareFile(ctx, c, opts.BusyTimeout); err != nil {
		return err
	}
	s.readOnly, err = sql.Open("sqlite", dsn(file.path, "ro", opts))
	if err != nil {
		return err
	}
	opened = append(opened, s.readOnly.Close)
	// Close needs one reader that has the file open.
	reader, err := openConn(ctx, s.readOnly)
	if err != nil {
		return err
	}
	opened = append(opened, reader.close)
	if err := reader.script("PRAGMA schema_version"); err != nil {
		return err
	}
	s.readers <- reader
	for range maxReaders - 1 {
		s.readers <- nil
	}
	s.writer, err = startWriter(c, file, opts)
	return err
}

// closeAfterLoss closes lost files at once, since their locks would mislead the next process that opens the database.
func (s *Store) closeAfterLoss() {
	select {
	case <-s.Lost():
		_ = s.Close() // its error is the loss, which is logged
	case <-s.writer.closing:
	}
}

// dsn carries the pragmas, so that every connection has them. The journal mode
// is not among them, because setting it writes to a file not yet inspected.
func dsn(path, mode string, opts Options) string {
	synchronous := "FULL"
	if opts.Relaxed {
		synchronous = "NORMAL"
	}
	query := url.Values{"mode": {mode}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", opts.BusyTimeout.Milliseconds()),
		"foreign_keys(1)",
		"synchronous(" + synchronous + ")",
		"fullfsync(1)",    // on macOS, a plain fsync stops at the drive's cache
		"page_size(2048)", // a commit writes some 30 pages, each for a few bytes
		"temp_store(MEMORY)",
		"cache_size(-16384)",
		"wal_autocheckpoint(10000)",
		fmt.Sprintf("journal_size_limit(%d)", opts.LogBytes*3/4),
	}}
	return fileURI(path, query)
}

func fileURI(path string, query url.Values) string {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	return uri.String()
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) error {
	return s.writer.submit(&job{ctx: ctx, fn: func(t store.Tx) (bool, error) { return true, fn(t) }})
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, agentID string, fn func(store.Tx) (bool, error)) error {
	return s.writer.submit(&job{ctx: ctx, fn: fn, awaitedAgent: agentID})
}

// Listen implements store.Store.
func (s *Store) Listen(fn func([]store.Event)) { s.writer.listener.Store(&fn) }

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, fn func(store.Tx) error) (err error) {
	var c *conn
	select {
	case c = <-s.readers:
	case <-s.writer.closing:
		return s.writer.closedError()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.readers <- c }()
	// A new connection would open whatever has the file's name now.
	if err := s.writer.checkFilesForRead(); err != nil {
		return err
	}
	if c == nil {
		c, err = openConn(ctx, s.readOnly)
		if err != nil {
			return err
		}
	}
	t := newTx(c, newCache())
	t.reading = ctx
	t.exec("BEGIN")
	if t.err != nil {
		return t.err
	}
	defer c.rollback()
	if err := fn(t); t.err == nil {
		return err
	}
	return t.err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		s.writer.stop()
		var readers []*conn
		for range maxReaders {
			if c := <-s.readers; c != nil {
				readers = append(readers, c)
			}
		}
		closeReaders := func() (err error) {
			for _, c := range readers {
				err = errors.Join(err, c.close())
			}
			return errors.Join(err, s.readOnly.Close())
		}
		closeWriter := func() error { return errors.Join(s.writer.conn.close(), s.db.Close()) }
		// The last connection to close writes the log into the database and deletes
		// it, unless it is read-only. After a loss, either file could belong to another database.
		if lost := s.writer.checkFiles(); lost != nil {
			s.closeErr = errors.Join(lost, closeWriter(), closeReaders())
		} else {
			s.closeErr = errors.Join(closeReaders(), closeWriter())
		}
		s.closeErr = errors.Join(s.closeErr, s.writer.files.folder.Close())
	})
	return s.closeErr
}
