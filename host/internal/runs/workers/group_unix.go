//go:build unix

package workers

import "syscall"

func newProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// signalGroup sends a signal to a process group, and reports whether the group still has a process.
func signalGroup(id int, signal syscall.Signal) bool { return syscall.Kill(-id, signal) == nil }
