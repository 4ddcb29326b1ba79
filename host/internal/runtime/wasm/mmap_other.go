//go:build !unix

package wasm

func mapMemory(uint64) []byte { return nil }

func unmapMemory([]byte) {}
