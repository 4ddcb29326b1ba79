package wasm

import (
	"time"

	"golang.org/x/sys/windows"
)

// processCPU returns the CPU time that all of the host's threads have used.
func processCPU() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // it fails only for wrong arguments
	duration := func(t windows.Filetime) time.Duration {
		ticks := int64(t.HighDateTime)<<32 | int64(t.LowDateTime)
		return time.Duration(ticks) * 100 * time.Nanosecond
	}
	return duration(kernel) + duration(user)
}
