package sqlite

import (
	"errors"
	"io"
	"os"
	"time"
)

const (
	// A commit shows only after its sync, so the looks go on for a while after a write to the log.
	briskFor = time.Second
	// slowInterval is for whatever the system does not report.
	slowInterval = time.Second
)

// lookout tells the writer when to look for other programs' commits. To look
// every few milliseconds takes 3% of a core, so where the system reports writes
// to the log, it does that only while there are some.
type lookout struct {
	due chan struct{}
	// writes is nil if they are not reported.
	writes   reports
	interval time.Duration
}

// reports has something to read after each write to a file.
type reports interface {
	io.ReadCloser
	SetReadDeadline(time.Time) error
}

func newLookout(logPath string, opts Options) *lookout {
	l := &lookout{due: make(chan struct{}, 1), interval: opts.ExternalPollInterval}
	if !opts.AlwaysPoll {
		l.writes = watchWrites(logPath)
	}
	return l
}

// run returns after closing and close.
func (l *lookout) run(closing <-chan struct{}) {
	tick := time.NewTicker(l.interval)
	defer tick.Stop()
	for briskUntil := time.Now().Add(briskFor); ; {
		if l.writes != nil && time.Now().After(briskUntil) && l.awaitWrite() {
			briskUntil = time.Now().Add(briskFor)
		}
		select {
		case <-closing:
			return
		case <-tick.C:
		}
		select {
		case l.due <- struct{}{}:
		default:
		}
	}
}

// awaitWrite reports whether there was one since it last did. The system folds them into one event.
func (l *lookout) awaitWrite() bool {
	_ = l.writes.SetReadDeadline(time.Now().Add(slowInterval))
	_, err := l.writes.Read(make([]byte, 1024))
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (l *lookout) close() {
	if l.writes != nil {
		_ = l.writes.Close()
	}
}
