package sqlite

import (
	"runtime"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// A commit is visible only after its sync, so fast polling goes on for a while after a write to the WAL.
	fastPollPeriod = time.Second
	// slowPollInterval catches the changes that the watcher does not report, such as a renamed folder.
	slowPollInterval = time.Second
)

// poller tells the writer when to check for other programs' commits. Checking every few milliseconds
// takes 3% of a core, so if the files can be watched, the poller slows down while they do not change.
type poller struct {
	due      chan struct{}
	interval time.Duration
	// watcher is nil if the files are not watched.
	watcher *fsnotify.Watcher
}

func newPoller(walPath string, opts Options) *poller {
	p := &poller{due: make(chan struct{}, 1), interval: opts.ExternalPollInterval}
	if !opts.AlwaysPoll {
		p.watcher = watchFiles(walPath)
	}
	return p
}

// watchFiles watches a WAL, its database and its index. It returns nil where that is unsafe or fails.
//
// Only Linux is safe, because inotify watches a file without opening it. On macOS and the BSDs, fsnotify uses
// kqueue, which opens each watched file, and each file of a watched folder. Closing any descriptor of a file
// drops all of the process's POSIX locks on it, including SQLite's, and other programs could then corrupt the
// database. Windows may hold back the report of a write until the file is flushed.
func watchFiles(walPath string) *fsnotify.Watcher {
	if runtime.GOOS != "linux" {
		return nil
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil
	}
	dbPath := strings.TrimSuffix(walPath, "-wal")
	for _, path := range []string{walPath, dbPath, dbPath + "-shm"} {
		if err := watcher.Add(path); err != nil {
			_ = watcher.Close()
			return nil
		}
	}
	return watcher
}

// run signals due until closing is closed.
func (p *poller) run(closing <-chan struct{}) {
	tick := time.NewTicker(p.interval)
	defer tick.Stop()
	fastUntil := time.Now().Add(fastPollPeriod)
	for {
		if p.watcher != nil {
			idle := time.Now().After(fastUntil)
			if p.takeChange() || idle && p.awaitChange(closing) {
				fastUntil = time.Now().Add(fastPollPeriod)
			}
		}
		select {
		case <-closing:
			return
		case <-tick.C:
		}
		select {
		case p.due <- struct{}{}:
		default:
		}
	}
}

// takeChange takes one event from the watcher, if there is one. Between ticks nothing reads the
// events, so the kernel merges them, and a busy writer does not wake a goroutine with each write.
func (p *poller) takeChange() bool {
	select {
	case <-p.watcher.Events:
		return true
	default:
		return false
	}
}

// awaitChange waits up to slowPollInterval, and reports whether the files may have changed.
// Every kind of event counts, since deleting an open file is reported only as a change of its attributes.
func (p *poller) awaitChange(closing <-chan struct{}) bool {
	select {
	case <-p.watcher.Events:
		return true
	case <-p.watcher.Errors:
		return true // events may have been lost
	case <-time.After(slowPollInterval):
		return false
	case <-closing:
		return false
	}
}

func (p *poller) close() {
	if p.watcher != nil {
		_ = p.watcher.Close()
	}
}
