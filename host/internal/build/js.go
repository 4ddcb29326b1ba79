package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"

	"github.com/macp-host/macp-host/host/internal/core"
	"github.com/macp-host/macp-host/host/internal/jspack"
	"github.com/macp-host/macp-host/host/internal/sandbox"
	"github.com/macp-host/macp-host/internal/sources"
	"github.com/macp-host/macp-host/internal/textfile"
)

var jsLanguage = language{
	name: "js", marker: "package.json", sources: []string{"*.[jt]s", "*.[mc][jt]s", "package.json", "tsconfig.json"}, tests: "*.test.*",
	outputFolder: "node_modules",
	setUp:        func(dir, _ string) error { return writeJSSDK(dir) },
	compile:      compileJS,
}

func writeJSSDK(dir string) error {
	files, err := readTree(sources.SDKs, "js")
	if err != nil {
		return err
	}
	adapters, err := readTree(sources.Adapters, "adapters")
	for path, content := range adapters {
		files["adapters/"+path] = content
	}
	if err != nil {
		return err
	}
	return writeSDK(dir, files, "adapters", ".js") // any other old file is out of reach
}

func compileJS(ctx context.Context, dir string, progress io.Writer) ([]byte, error) {
	if err := installPackages(ctx, dir, progress); err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return jspack.Pack(ctx, dir, sandbox.New(sandbox.Options{}, core.CodeDir(""), log), sandbox.NewLog(log))
}

// installPackages adds the SDK to a project that lacks it.
func installPackages(ctx context.Context, dir string, progress io.Writer) error {
	if _, err := exec.LookPath("npm"); err != nil {
		return errors.New("building a JavaScript plugin needs the npm command on PATH; install Node.js 20 or later")
	}
	path := filepath.Join(dir, "package.json")
	text, err := textfile.Read(path, 1<<20)
	if err != nil {
		return err
	}
	var project struct{ Dependencies map[string]string }
	if err := json.Unmarshal(text, &project); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := writeJSSDK(dir); err != nil {
		return err
	}
	// A package's install script would run outside the sandbox.
	command := []string{"npm", "install", "--ignore-scripts", "--install-links=false", "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"}
	if project.Dependencies["macp-host"] == "" {
		command = append(command, "./"+sdkFolder)
	}
	if err := tool(ctx, dir, progress, command...).Run(); err != nil {
		return fmt.Errorf("npm install failed in %s: %w", dir, err)
	}
	return nil
}
