package sqlite

import (
	"cmp"
	"fmt"
	"os"
	"time"
)

const (
	logCheckInterval = 50 * time.Millisecond
	// Writes wait while a restart waits for the log's readers. So after a timeout, the next try is delayed.
	logRestartTimeout = time.Second
	logRetryDelay     = 10 * time.Second
)

// writeAheadLog keeps the log from growing without end. SQLite restarts the log
// only when nothing is reading it, which may never happen on a busy host.
type writeAheadLog struct {
	path      string
	options   Options
	nextCheck time.Time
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

// limitSize restarts a log that is too large. It must be called between transactions: with no
// new commits, the current readers finish, and new readers do not need the log.
func (l *writeAheadLog) limitSize(c *conn) {
	if time.Now().Before(l.nextCheck) {
		return
	}
	wait := logCheckInterval
	if l.size() > l.options.LogBytes && !l.restart(c) {
		wait = logRetryDelay
	}
	l.nextCheck = time.Now().Add(wait)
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
		deadline = cmp.Or(deadline, time.Now().Add(logRestartTimeout))
	}
	return false
}
