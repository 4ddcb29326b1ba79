//go:build unix

package workers

import "syscall"

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// signalGroup reports whether the group has a process.
func signalGroup(id int, signal syscall.Signal) bool { return syscall.Kill(-id, signal) == nil }
