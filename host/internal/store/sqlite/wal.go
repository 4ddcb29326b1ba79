package sqlite

import (
	"cmp"
	"fmt"
	"os"
	"time"
)

const (
	logLookInterval = 50 * time.Millisecond
	// Writes wait while the log waits for its readers, so one that outlasts the wait is left alone for a while.
	logPatience = time.Second
	logRetry    = 10 * time.Second
)

// writeAheadLog keeps the log from growing without end. SQLite starts it over
// only at a moment when nobody reads it, and a busy host may never have one.
type writeAheadLog struct {
	path     string
	options  Options
	nextLook time.Time
}

func (l *writeAheadLog) start(t *tx, options Options) error {
	_, err := t.one(`SELECT file || '-wal' FROM pragma_database_list WHERE name = 'main'`, nil, &l.path)
	l.options = options
	return err
}

func (l *writeAheadLog) size() int64 {
	if info, err := os.Stat(l.path); err == nil {
		return info.Size()
	}
	return 0
}

// bound is for between transactions. With no commits coming, the readers that are there finish, and new ones need no log.
func (l *writeAheadLog) bound(c *conn) {
	if time.Now().Before(l.nextLook) {
		return
	}
	wait := logLookInterval
	if l.size() > l.options.LogBytes && !l.restart(c) {
		wait = logRetry
	}
	l.nextLook = time.Now().Add(wait)
}

// restart tries often and briefly. In one long wait, SQLite goes on waiting for
// an old reader's slot after new readers have taken it over.
func (l *writeAheadLog) restart(c *conn) bool {
	waitUpTo := func(d time.Duration) { _ = c.script(fmt.Sprint("PRAGMA busy_timeout = ", d.Milliseconds())) }
	waitUpTo(10 * time.Millisecond)
	defer waitUpTo(l.options.BusyTimeout)
	// The first attempt does the copying, whose time is not the readers' fault.
	for deadline := (time.Time{}); deadline.IsZero() || time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var busy bool
		if _, err := (&tx{conn: c}).one("PRAGMA wal_checkpoint(RESTART)", nil, &busy, new(int), new(int)); !busy || err != nil {
			return err == nil
		}
		deadline = cmp.Or(deadline, time.Now().Add(logPatience))
	}
	return false
}
