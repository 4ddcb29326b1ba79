package sqlite

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// hasSameInode is a stat that does not ask for the file's times. Once those have been
// read, Linux updates them at the next write, which for the log costs a commit a tenth of its time.
func (id identity) hasSameInode() bool {
	var now unix.Statx_t
	if id.info == nil || unix.Statx(unix.AT_FDCWD, id.path, 0, unix.STATX_INO, &now) != nil {
		return false
	}
	was := id.info.Sys().(*syscall.Stat_t)
	return now.Ino == was.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == was.Dev
}
