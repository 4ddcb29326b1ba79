// Package self lets the host start itself again, as a child.
package self

import (
	"os"
	"runtime"
)

// Program is the path to start.
func Program() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still there after an upgrade has replaced the file
	}
	return os.Executable()
}
