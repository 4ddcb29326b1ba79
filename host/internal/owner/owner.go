// Package owner keeps two hosts from running plugins on one SQLite file, and
// tells other commands where a serving host is.
//
// The lock is the operating system's, on a file beside the database, so it
// ends with its process however that dies.
package owner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// Info describes the host that holds a file.
type Info struct {
	PID   int       `json:"pid"`
	Since time.Time `json:"since"`
	// URL is empty for a host that does not listen, such as an embedded one.
	URL string `json:"url,omitzero"`
	// Token is good for this run of the host only.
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
	lock     *flock.Flock
	infoPath string
	info     Info
}

// slots is how many hosts of one PostgreSQL bus can serve from one folder. A file's host has the first.
const slots = 16

func suffixes(slot int) (lock, info string) {
	stem := "-host"
	if slot > 0 {
		stem += strconv.Itoa(slot + 1)
	}
	return stem + ".lock", stem + ".json"
}

// Suffixes lists what follows the database's name in those of this package's files.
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
	// Find holds the lock for an instant, so one refusal proves nothing.
	return acquire(db, 0, 500*time.Millisecond)
}

// AcquireAny takes the first lock that is free, for a bus that may have several hosts.
func AcquireAny(db string) (l *Lock, err error) {
	if err := os.MkdirAll(filepath.Dir(db), 0o750); err != nil {
		return nil, err
	}
	for slot := 0; slot < slots && l == nil; slot++ {
		l, err = acquire(db, slot, 30*time.Millisecond)
	}
	return l, err
}

func acquire(db string, slot int, patience time.Duration) (*Lock, error) {
	lockPath, infoPath := paths(db, slot)
	l := &Lock{lock: flock.New(lockPath), infoPath: infoPath, info: Info{PID: os.Getpid(), Since: time.Now()}}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := l.lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		holder, _ := readInfo(infoPath)
		return nil, fmt.Errorf("another host holds %s (%v); stop it, or use another database", db, holder)
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", db, err)
	}
	if err := l.Publish("", "", false); err != nil {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

// Publish tells other commands how to reach this host. Only the file's owner can read it.
func (l *Lock) Publish(url, token string, temporary bool) error {
	l.info.URL, l.info.Token, l.info.Temporary = url, token, temporary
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
	_ = os.Remove(l.infoPath)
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
