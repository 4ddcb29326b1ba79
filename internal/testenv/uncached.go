package testenv

import (
	"flag"
	"os"
)

// Uncached keeps "go test" from caching the result of this run of the package.
// A test needs that if a child process builds or reads anything for it, since
// Go sees only the files that the test's own process opens. Path, Need,
// testcli.New and testpg.New call it, and so testguest does too.
//
// It removes the log of opened files, without which Go stores no result. To open
// each source instead would miss other modules, and edits made while the test runs.
func Uncached() {
	if log := flag.Lookup("test.testlogfile"); log != nil {
		_ = os.Remove(log.Value.String()) // an earlier call may have removed it
	}
}
