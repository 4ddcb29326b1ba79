// Package testenv is what tests need from their surroundings.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Timeout bounds a wait for something that is bound to happen. It is long,
// since only a failing test ever waits it out.
const Timeout = 90 * time.Second

// Missing skips the test for want of something, or with MACP_TEST_ALL=1 fails it.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("MACP_TEST_ALL") == "1" {
		t.Fatalf("missing: %s", what)
	}
	t.Skipf("missing: %s", what)
}

// Need is Missing, unless the program is on PATH.
func Need(t testing.TB, program string) {
	t.Helper()
	Uncached()
	if _, err := exec.LookPath(program); err != nil {
		Missing(t, program)
	}
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Path returns a path in the module.
func Path(t testing.TB, path string) string {
	t.Helper()
	Uncached()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, path)
}

// Shared returns the path of outside data, which lies beside the checkout.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := Path(t, filepath.Join("..", "shared", name))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "../shared/"+name)
	}
	return path
}

// Until waits for a condition that no event announces.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// WriteFiles writes files under dir, and returns dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
