//go:build unix

package wasm

import "syscall"

// mapMemory returns zeros that take no room until they are touched, or nil.
func mapMemory(size uint64) []byte {
	mapping, _ := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return mapping
}

func unmapMemory(mapping []byte) { _ = syscall.Munmap(mapping) }
