package sqlite

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// watchWrites reports writes to a log and its database, and that either or the log's
// index is deleted or moved. It returns nil if the system has no watch to spare.
func watchWrites(logPath string) reports {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	db := strings.TrimSuffix(logPath, "-wal")
	for _, path := range []string{logPath, db, db + "-shm"} {
		// Deleting a file that is open only changes its count of links, which is an attribute.
		if _, err := unix.InotifyAddWatch(fd, path, unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_MOVE_SELF); err != nil {
			_ = unix.Close(fd)
			return nil
		}
	}
	return os.NewFile(uintptr(fd), "inotify")
}
