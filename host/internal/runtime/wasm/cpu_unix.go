//go:build unix

package wasm

import (
	"syscall"
	"time"
)

// processCPU returns the CPU time that all of the host's threads have used.
func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
