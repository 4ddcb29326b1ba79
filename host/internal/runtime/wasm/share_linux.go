package wasm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sharedFile returns a file in memory with what fill writes, or nil.
func sharedFile(size int64, fill func([]byte)) *os.File {
	fd, err := unix.MemfdCreate("plugin", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "plugin")
	if file.Truncate(size) == nil {
		if content, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err == nil {
			fill(content)
			_ = unix.Munmap(content)
			return file
		}
	}
	_ = file.Close()
	return nil
}

// mapOver has the start of a mapping show a file. What is written there stays private.
func mapOver(mapping []byte, file *os.File) error {
	_, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&mapping[0]), uintptr(len(mapping)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}
