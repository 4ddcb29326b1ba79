//go:build !linux

package sqlite

import "os"

func watchWrites(string) *os.File { return nil }
