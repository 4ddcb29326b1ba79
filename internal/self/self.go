// Package self lets the host start itself again, as a child process.
package self

import (
	"os"
	"runtime"
)

// Program returns a path that starts the running binary.
func Program() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still there after an upgrade has replaced the file
	}
	return os.Executable()
}
