package wasm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newMemoryFile returns an in-memory file with the content that fill writes. It returns nil if the system refuses.
func newMemoryFile(size int64, fill func([]byte)) *os.File {
	fd, err := unix.MemfdCreate("plugin", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "plugin")
	if err := file.Truncate(size); err != nil {
		_ = file.Close()
		return nil
	}
	content, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = file.Close()
		return nil
	}
	fill(content)
	_ = unix.Munmap(content)
	return file
}

// mapFileOver replaces the pages of mapping with a copy-on-write view of a file.
func mapFileOver(mapping []byte, file *os.File) error {
	const protection = unix.PROT_READ | unix.PROT_WRITE
	const flags = unix.MAP_PRIVATE | unix.MAP_FIXED
	_, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&mapping[0]), uintptr(len(mapping)), protection, flags)
	return err
}
