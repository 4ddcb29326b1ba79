//go:build !linux

package wasm

import (
	"errors"
	"os"
)

func newMemoryFile(int64, func([]byte)) *os.File { return nil }

func mapFileOver([]byte, *os.File) error { return errors.ErrUnsupported }
