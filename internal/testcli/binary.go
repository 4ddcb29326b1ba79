package testcli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/macp-host/macp-host/internal/testenv"
)

var (
	// Scratch is a folder that lasts as long as the package's tests.
	Scratch string
	// Binary is the path of the installed binary.
	Binary string
)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) {
	var err error
	Scratch, err = os.MkdirTemp("", "macp-host-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(Scratch)
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // under nohup, commands would inherit that
	}
	Binary, err = install()
	if err != nil {
		panic(err)
	}
	m.Run()
	testenv.Uncached()
}

// install puts the binary in a folder that all packages of this checkout share. The first
// package links it, and for the others "go install" finds that it is up to date.
func install() (binary string, err error) {
	ctx := context.Background()
	build, err := exec.CommandContext(ctx, "go", "env", "GOMOD", "GOFLAGS", "CGO_ENABLED").Output()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = Scratch
	}
	dir := filepath.Join(cache, "macp-host", "test", fmt.Sprintf("bin-%.4x", sha256.Sum256(build)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.CommandContext(ctx, "go", "install", "github.com/macp-host/macp-host/cmd/macp-host")
	cmd.Env = append(os.Environ(), "GOBIN="+dir)
	cmd.Stderr = os.Stderr
	return filepath.Join(dir, "macp-host"), cmd.Run()
}
