//go:build !linux

package wasm

import (
	"errors"
	"os"
)

func sharedFile(int64, func([]byte)) *os.File { return nil }

func mapOver([]byte, *os.File) error { return errors.ErrUnsupported }
