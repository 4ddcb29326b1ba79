package sqlite

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// hasSameInode is a stat that does not ask for the file's times. After a stat that does, Linux
// updates the times at the next write. For the write-ahead log, that slows each commit.
func (id identity) hasSameInode() bool {
	var now unix.Statx_t
	if id.info == nil || unix.Statx(unix.AT_FDCWD, id.path, 0, unix.STATX_INO, &now) != nil {
		return false
	}
	was := id.info.Sys().(*syscall.Stat_t)
	return now.Ino == was.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == was.Dev
}
