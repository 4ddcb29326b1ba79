package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/sources"
	"github.com/macp-host/macp-host/internal/textfile"
)

const (
	// Module is the path that plugins import the SDK under.
	Module         = "github.com/macp-host/macp-host"
	sdkReplacement = Module + " => ./" + sdkFolder
	goDirective    = "go 1.26.0"
)

var goLanguage = language{
	name:    "go",
	marker:  "*.go",
	sources: []string{"*.go"},
	tests:   "*_test.go",
	setUp:   setUpGo,
	compile: compileGo,
}

func setUpGo(dir, id string) error {
	// A bare id could be the name of a standard package, such as "log".
	if err := textfile.Replace(filepath.Join(dir, "go.mod"), goMod("plugin.example/"+id)); err != nil {
		return err
	}
	return writeGoSDK(dir)
}

// goMod returns the go.mod of a plugin that gets its SDK from writeGoSDK.
func goMod(module string) []byte {
	return []byte("module " + module + "\n\n" + goDirective + "\n\nrequire " + Module + " v0.0.0\n\n" +
		"// \"macp-host plugins build\" keeps this copy of the SDK up to date.\nreplace " + sdkReplacement + "\n")
}

// writeGoSDK copies this binary's Go SDK into a plugin's folder.
func writeGoSDK(dir string) error {
	sdk, err := readTree(sources.SDKs, "go")
	if err != nil {
		return err
	}
	files := map[string][]byte{"go.mod": []byte("module " + Module + "\n\n" + goDirective + "\n")}
	for path, content := range sdk {
		if !strings.HasSuffix(path, "_test.go") {
			files["sdk-guest/go/"+path] = content
		}
	}
	return writeSDK(dir, files, "sdk-guest", ".go")
}

func compileGo(ctx context.Context, dir string, progress io.Writer) ([]byte, error) {
	if err := ensureGoModule(dir); err != nil {
		return nil, err
	}
	// Without paths or VCS stamps, the same source gives the same digest anywhere.
	command := []string{"go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -buildid="}
	env := []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}
	if modFile, _ := os.ReadFile(filepath.Join(dir, "go.mod")); bytes.Contains(modFile, []byte(sdkReplacement)) {
		if err := writeGoSDK(dir); err != nil {
			return nil, err
		}
		// A go.work file above the plugin would not know the plugin's copy of the SDK.
		env = append(env, "GOWORK=off")
		if !exists(filepath.Join(dir, "vendor")) {
			command = append(command, "-mod=mod")
		}
	}
	return viaScratchFile(func(output string) error {
		compiler := tool(ctx, dir, progress, append(command, "-o", output, ".")...)
		compiler.Env = append(compiler.Environ(), env...)
		err := compiler.Run()
		if errors.Is(err, exec.ErrNotFound) {
			return errors.New("building a Go plugin needs the go command on PATH; install Go 1.26 or later")
		}
		if err != nil {
			return fmt.Errorf("go build failed in %s: %w", dir, err)
		}
		return nil
	})
}

// ensureGoModule gives a plugin that is in no Go module, such as a copy of an example, the go.mod of a new plugin.
func ensureGoModule(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if inGoModule(dir) {
		return nil
	}
	manifest, _, err := catalog.ReadManifest(dir)
	if err != nil {
		return err
	}
	return setUpGo(dir, manifest.ID)
}

// inGoModule reports whether there is a go.mod at or above an absolute path.
func inGoModule(dir string) bool {
	for !exists(filepath.Join(dir, "go.mod")) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return false
		}
		dir = parent
	}
	return true
}
