package workers

import (
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signalGroup ends the tree at once, since Windows has no signal that asks.
func signalGroup(id int, _ syscall.Signal) bool {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(id)).Run()
	return false
}
