package sqlite

import (
	"os"

	"golang.org/x/sys/unix"
)

// watchWrites returns nil if the system has no watch to spare.
func watchWrites(path string) reports {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	if _, err := unix.InotifyAddWatch(fd, path, unix.IN_MODIFY); err != nil {
		_ = unix.Close(fd)
		return nil
	}
	return os.NewFile(uintptr(fd), "inotify")
}
