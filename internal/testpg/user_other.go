//go:build !linux

package testpg

import (
	"runtime"
	"syscall"
)

var quit = map[bool]syscall.Signal{false: syscall.SIGQUIT, true: syscall.SIGKILL}[runtime.GOOS == "windows"]

func handOver(string) error { return nil }

func unprivileged() *syscall.SysProcAttr { return nil }
