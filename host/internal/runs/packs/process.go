package packs

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/runs"
)

// Resolve makes a path in the manifest absolute. The path is relative to host.cwd, which is relative to workDir.
func (m *Manifest) Resolve(workDir, path string) string {
	return resolvePath(resolvePath(workDir, m.Host.Cwd), path)
}

func resolvePath(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// Process returns how to start the manifest's worker. It fails if the worker's folder, file or interpreter is missing.
func (m *Manifest) Process(workDir string) (*runs.Process, error) {
	unavailable := func(field string, err error) error {
		return runs.Errorf(runs.AgentUnavailable, "%s cannot start: %s: %s: %v", m.ID, m.Path, field, err)
	}
	dir := m.Resolve(workDir, ".")
	if _, err := os.Stat(dir); err != nil {
		return nil, unavailable("host.cwd", err)
	}
	args, err := m.entrypointArgs(dir)
	if err != nil {
		return nil, unavailable("entrypoint.value", err)
	}
	interpreter, field := m.interpreter()
	if filepath.Base(interpreter) != interpreter { // a path, and not a name to look up in PATH
		interpreter = resolvePath(dir, interpreter)
	}
	program, err := exec.LookPath(interpreter)
	if err != nil {
		return nil, unavailable(field, err)
	}
	return &runs.Process{
		Command:    slices.Concat([]string{program}, args, m.Host.Args),
		Dir:        dir,
		Env:        m.Host.Env,
		Entrypoint: m.Entrypoint.Value,
		Python:     m.isPython(),
	}, nil
}

func (m *Manifest) isPython() bool {
	return m.Entrypoint.Type == "python_file" || m.Entrypoint.Type == "python_module"
}

// interpreter returns the program that runs the worker, and the manifest's field that sets it.
func (m *Manifest) interpreter() (program, field string) {
	if m.isPython() {
		return cmp.Or(m.Host.Python, "python3"), "host.python"
	}
	return cmp.Or(m.Host.Node, "node"), "host.node"
}

// entrypointArgs returns the interpreter's arguments that select the entry point. For Node it prefers a compiled file.
func (m *Manifest) entrypointArgs(dir string) ([]string, error) {
	value := m.Entrypoint.Value
	if m.Entrypoint.Type == "python_module" {
		return []string{"-m", value}, nil
	}
	if !m.isPython() {
		compiled := compiledPath(value)
		if _, err := os.Stat(resolvePath(dir, compiled)); err == nil {
			return []string{compiled}, nil
		}
	}
	if _, err := os.Stat(resolvePath(dir, value)); err != nil {
		return nil, err
	}
	return []string{value}, nil
}

// compiledPath returns where tsc usually puts the output for a source file.
func compiledPath(source string) string {
	if rest, ok := strings.CutPrefix(source, "src/"); ok {
		source = "dist/" + rest
	}
	if rest, ok := strings.CutSuffix(source, ".ts"); ok {
		source = rest + ".js"
	}
	return source
}
