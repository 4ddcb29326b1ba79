package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/jspack"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/internal/sources"
	"github.com/macp-host/macp-host/internal/textfile"
)

var jsLanguage = language{
	name:         "js",
	marker:       "package.json",
	sources:      []string{"*.[jt]s", "*.[mc][jt]s", "package.json", "tsconfig.json"},
	tests:        "*.test.*",
	outputFolder: "node_modules",
	setUp:        func(dir, _ string) error { return writeJSSDK(dir) },
	compile:      compileJS,
}

func writeJSSDK(dir string) error {
	files, err := readTree(sources.SDKs, "js")
	if err != nil {
		return err
	}
	// Intl is installed separately, for the plugins that need it.
	maps.DeleteFunc(files, func(path string, _ []byte) bool { return strings.HasPrefix(path, "intl/") })
	adapters, err := readTree(sources.Adapters, "adapters")
	if err != nil {
		return err
	}
	for path, content := range adapters {
		files["adapters/"+path] = content
	}
	// Only old adapters need removing, since a plugin cannot import any other old file.
	return writeSDK(dir, files, "adapters", ".js")
}

func compileJS(ctx context.Context, dir string, progress io.Writer) ([]byte, error) {
	project, err := readPackageJSON(dir)
	if err != nil {
		return nil, err
	}
	if err := installPackages(ctx, dir, project, progress); err != nil {
		return nil, err
	}
	intl := jspack.IntlOptions{
		Locales: project.Macp.Locales,
		Install: func() (string, error) { return installIntl(ctx, dir, progress) },
	}
	log := slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return jspack.Pack(ctx, dir, intl, wasm.New(config.Sandbox{}, config.CodeDir(""), log), runtime.NewLog(log))
}

// packageJSON is what the build reads of a project's package.json.
type packageJSON struct {
	Dependencies map[string]string
	Macp         struct{ Locales []string }
}

func readPackageJSON(dir string) (project packageJSON, err error) {
	path := filepath.Join(dir, "package.json")
	text, err := textfile.Read(path, 1<<20)
	if err != nil {
		return project, err
	}
	if err := json.Unmarshal(text, &project); err != nil {
		return project, fmt.Errorf("%s: %w", path, err)
	}
	return project, nil
}

// npmInstall returns the command that installs packages. It skips their install scripts, which would run outside the sandbox.
func npmInstall() []string {
	return []string{
		"npm", "install", "--ignore-scripts", "--install-links=false",
		"--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error",
	}
}

// installPackages installs a project's dependencies, and adds the SDK to them if it is missing.
func installPackages(ctx context.Context, dir string, project packageJSON, progress io.Writer) error {
	if _, err := exec.LookPath("npm"); err != nil {
		return errors.New("building a JavaScript plugin needs the npm command on PATH; install Node.js 20 or later")
	}
	if err := writeJSSDK(dir); err != nil {
		return err
	}
	command := npmInstall()
	if project.Dependencies["macp-host"] == "" {
		command = append(command, "./"+sdkFolder)
	}
	if err := tool(ctx, dir, progress, command...).Run(); err != nil {
		return fmt.Errorf("npm install failed in %s: %w", dir, err)
	}
	return nil
}
