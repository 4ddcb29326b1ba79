//go:build unix

package wasm

import "syscall"

// mapMemory returns zeroed memory that takes no room until it is touched. It returns nil if the system refuses.
func mapMemory(size uint64) []byte {
	mapping, _ := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return mapping
}

func unmapMemory(mapping []byte) { _ = syscall.Munmap(mapping) }
