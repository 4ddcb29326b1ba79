// Package hostlock keeps two hosts from running plugins on one SQLite file, and
// tells other commands where a serving host is.
//
// The lock is the operating system's, on a file beside the database, so it
// ends with its process however that dies.
package hostlock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Info describes the host that holds a file.
type Info struct {
	PID   int       `json:"pid"`
	Since time.Time `json:"since"`
	// URL is empty for a host that does not listen, such as an embedded one.
	URL string `json:"url,omitzero"`
	// Token is valid only until this host stops.
	Token string `json:"token,omitzero"`
	// Temporary marks a command that is the host only until its own work is done.
	Temporary bool `json:"temporary,omitzero"`
}

func (i Info) String() string {
	who := fmt.Sprintf("process %d, since %s", i.PID, i.Since.Local().Format(time.DateTime))
	if i.URL != "" {
		who += ", at " + i.URL
	}
	return who
}

// Lock is the right to run plugins on a file.
type Lock struct {
	db       string
	infoPath string

	mu   sync.Mutex
	lock *flock.Flock
	info Info
}

// RenewInterval is how often a holder is to call Renew.
const RenewInterval = time.Second

// slots is how many hosts of one PostgreSQL bus can serve from one folder. An SQLite file's host has the first slot.
const slots = 16

func suffixes(slot int) (lock, info string) {
	stem := "-host"
	if slot > 0 {
		stem += strconv.Itoa(slot + 1)
	}
	return stem + ".lock", stem + ".json"
}

// Suffixes lists the endings that this package adds to the database's name to name its files.
func Suffixes(shared bool) (all []string) {
	for slot := 0; slot == 0 || shared && slot < slots; slot++ {
		lock, info := suffixes(slot)
		all = append(all, lock, info)
	}
	return all
}

// paths follows links, so that two names of one database share a lock.
func paths(db string, slot int) (lock, info string) {
	if target, err := filepath.EvalSymlinks(db); err == nil {
		db = target
	}
	lock, info = suffixes(slot)
	return db + lock, db + info
}

// Acquire takes the lock on an existing database, or says who holds it.
func Acquire(db string) (*Lock, error) {
	if lockPath, infoPath := paths(db, 0); !exists(lockPath) && exists(infoPath) {
		time.Sleep(2 * RenewInterval) // the lock's file was deleted, and a host that is alive will put it back
	}
	return acquire(db, 0, lockTimeout)
}

// lockTimeout is how long to try for a lock. Find holds it for an instant, so one refusal proves nothing.
const lockTimeout = 500 * time.Millisecond

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// AcquireAny takes the first lock that is free, for a bus that may have several hosts.
func AcquireAny(db string) (l *Lock, err error) {
	if err := os.MkdirAll(filepath.Dir(db), 0o700); err != nil {
		return nil, err
	}
	for slot := 0; slot < slots && l == nil; slot++ {
		l, err = acquire(db, slot, 30*time.Millisecond)
	}
	return l, err
}

func acquire(db string, slot int, timeout time.Duration) (*Lock, error) {
	lockPath, infoPath := paths(db, slot)
	l := &Lock{db: db, infoPath: infoPath, info: Info{PID: os.Getpid(), Since: time.Now()}}
	lock, err := l.take(lockPath, timeout)
	if err != nil {
		return nil, err
	}
	l.lock = lock
	if err := l.writeInfo(); err != nil {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

// heldError reports that another process holds the lock.
type heldError struct{ error }

func (l *Lock) take(path string, timeout time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		holder, _ := readInfo(l.infoPath)
		return nil, heldError{fmt.Errorf("another host holds %s (%v); stop it, or use another database", l.db, holder)}
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", l.db, err)
	}
	return lock, nil
}

// isCurrent reports whether the locked file is still the one that other processes try to lock.
func (l *Lock) isCurrent() bool {
	held, _ := l.lock.Stat()
	named, _ := os.Stat(l.lock.Path())
	return os.SameFile(held, named)
}

// Renew puts back the lock's files if they were deleted. It fails if another host has
// taken the lock meanwhile. After any other failure, the next call tries again.
func (l *Lock) Renew() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCurrent() {
		if !exists(l.infoPath) {
			_ = l.writeInfo()
		}
		return nil
	}
	lock, err := l.take(l.lock.Path(), lockTimeout)
	if _, taken := errors.AsType[heldError](err); taken {
		return err
	}
	if err == nil {
		_ = l.lock.Unlock()
		l.lock = lock
		_ = l.writeInfo()
	}
	return nil
}

// Publish tells other commands how to reach this host. Only the file's owner can read it.
func (l *Lock) Publish(url, token string, temporary bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.info.URL = url
	l.info.Token = token
	l.info.Temporary = temporary
	return l.writeInfo()
}

func (l *Lock) writeInfo() error {
	data, err := json.Marshal(l.info)
	if err != nil {
		return err
	}
	if err := os.WriteFile(l.infoPath+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(l.infoPath+".new", l.infoPath)
}

// Release gives the lock up. Its file stays, since removing it would let two
// processes lock different files of one name.
func (l *Lock) Release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCurrent() { // otherwise the info file belongs to another host
		_ = os.Remove(l.infoPath)
	}
	return l.lock.Unlock()
}

// Find returns the first host that holds a lock of the database, or nil.
func Find(db string) (*Info, error) {
	for slot := range slots {
		lockPath, infoPath := paths(db, slot)
		probe := flock.New(lockPath, flock.SetFlag(os.O_RDONLY))
		free, err := probe.TryRLock()
		if free {
			err = probe.Unlock()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil // slots are taken in order
		case err != nil:
			return nil, fmt.Errorf("looking for a host on %s: %w", db, err)
		case free:
			continue
		}
		info, err := readInfo(infoPath)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // it is just starting or stopping
		}
		return &info, err
	}
	return nil, nil
}

func readInfo(path string) (info Info, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	return info, err
}
