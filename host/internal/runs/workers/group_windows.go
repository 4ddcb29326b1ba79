package workers

import (
	"os/exec"
	"strconv"
	"syscall"
)

func newProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signalGroup kills the process tree at once, since Windows has no signal that asks a process to end.
// It reports that no process is left.
func signalGroup(id int, _ syscall.Signal) bool {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(id)).Run()
	return false
}
