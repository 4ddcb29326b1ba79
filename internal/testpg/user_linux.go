package testpg

import (
	"os"
	"syscall"
)

// nobody is the user and group that run the server in place of root, which PostgreSQL refuses.
const nobody = 65534

// crashSignal makes PostgreSQL exit at once.
const crashSignal = syscall.SIGQUIT

// chownToServer gives a folder to the user that runs the server.
func chownToServer(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}

// unprivileged returns the attributes of a process that does not run as root, and ends when its parent does.
func unprivileged() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Pdeathsig: crashSignal}
	if os.Geteuid() == 0 {
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attr
}
