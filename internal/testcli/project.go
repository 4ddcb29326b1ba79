// Package testcli lets tests use the binary as a user would: installed, and run outside the checkout.
package testcli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

// Project is a folder to run commands in.
type Project struct {
	*testing.T
	Dir   string
	Env   []string
	Stdin string
}

// New makes an empty project.
func New(t *testing.T) *Project {
	testenv.Uncached()
	p := &Project{T: t, Dir: filepath.Join(t.TempDir(), "team")}
	require.NoError(t, os.Mkdir(p.Dir, 0o755))
	p.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		prefix, _, _ := strings.Cut(v, "_")
		return slices.Contains([]string{"MACP", "OPENAI", "ANTHROPIC"}, prefix)
	})
	p.Env = append(p.Env, "MACP_LISTEN=127.0.0.1:0", "GOPROXY=off", "GOGC=400") // the last saves time in commands that live briefly
	return p
}

// DB is the path of its bus.
func (p *Project) DB() string { return filepath.Join(p.Dir, ".macp", "team.macp.db") }

// Write makes a file, and its folder.
func (p *Project) Write(name, content string) {
	testenv.WriteFiles(p, p.Dir, map[string]string{name: content})
}

// Read returns a file.
func (p *Project) Read(name string) string {
	p.Helper()
	content, err := os.ReadFile(filepath.Join(p.Dir, name))
	require.NoError(p, err)
	return string(content)
}

// Command is any program, set to run in the project.
func (p *Project) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = p.Dir, p.Env, strings.NewReader(p.Stdin)
	return cmd
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Exec runs the binary to its end.
func (p *Project) Exec(args ...string) Outcome {
	p.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.Command(Binary, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(p, err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OK wants a command to succeed, and returns its standard output.
func (p *Project) OK(args ...string) string {
	p.Helper()
	out := p.Exec(args...)
	require.Zero(p, out.Code, "%v: %s%s", args, out.Stdout, out.Stderr)
	return out.Stdout
}

// Fails wants a command to exit with that code, and returns all that it printed.
func (p *Project) Fails(code int, args ...string) string {
	p.Helper()
	out := p.Exec(args...)
	require.Equal(p, code, out.Code, "%v: %s%s", args, out.Stdout, out.Stderr)
	return out.Stdout + out.Stderr
}

// Decode reads JSON.
func Decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

// NeedNode skips the test without npm.
func NeedNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("npm"); err != nil {
		testenv.Missing(t, "Node.js and npm")
	}
}
