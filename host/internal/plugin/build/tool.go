package build

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// tool returns a command that runs in dir and prints to progress.
func tool(ctx context.Context, dir string, progress io.Writer, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = dir
	cmd.Stdout = progress
	cmd.Stderr = progress
	return cmd
}

// viaScratchFile calls write with the path of a temporary file, and returns what was written there.
func viaScratchFile(write func(path string) error) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "macp-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "plugin.wasm")
	if err := write(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
