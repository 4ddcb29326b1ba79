//go:build !linux

package testpg

import (
	"runtime"
	"syscall"
)

// crashSignal makes PostgreSQL exit at once.
var crashSignal = func() syscall.Signal {
	if runtime.GOOS == "windows" {
		return syscall.SIGKILL
	}
	return syscall.SIGQUIT
}()

func chownToServer(string) error { return nil }

func unprivileged() *syscall.SysProcAttr { return nil }
