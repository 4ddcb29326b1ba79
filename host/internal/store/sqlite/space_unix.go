//go:build linux || darwin

package sqlite

import "golang.org/x/sys/unix"

// freeBytes returns the free space on a folder's disk. Some file systems do not report their size.
func freeBytes(folder string) (free uint64, known bool) {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil || disk.Blocks == 0 {
		return 0, false
	}
	return disk.Bavail * uint64(disk.Bsize), true
}
