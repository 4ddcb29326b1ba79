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
	name: "go", marker: "*.go", sources: []string{"*.go"}, tests: "*_test.go",
	setUp: setUpGo, compile: compileGo,
}

func setUpGo(dir, id string) error {
	// A bare id could be the name of a standard package, such as "log".
	if err := textfile.Replace(filepath.Join(dir, "go.mod"), goMod("plugin.example/"+id)); err != nil {
		return err
	}
	return writeGoSDK(dir)
}

// goMod is the go.mod of a plugin that gets its SDK from writeGoSDK.
func goMod(module string) []byte {
	return []byte("module " + module + "\n\n" + goDirective + "\n\nrequire " + Module + " v0.0.0\n\n" +
		"// \"macp-host plugins build\" keeps this copy of the SDK up to date.\nreplace " + sdkReplacement + "\n")
}

// writeGoSDK makes the SDK in a plugin's folder the one in this binary.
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
	if goMod, _ := os.ReadFile(filepath.Join(dir, "go.mod")); bytes.Contains(goMod, []byte(sdkReplacement)) {
		if err := writeGoSDK(dir); err != nil {
			return nil, err
		}
		// A workspace around the plugin would not know its SDK.
		env = append(env, "GOWORK=off")
		if _, err := os.Stat(filepath.Join(dir, "vendor")); err != nil {
			command = append(command, "-mod=mod")
		}
	}
	return viaScratchFile(func(output string) error {
		compiler := tool(ctx, dir, progress, append(command, "-o", output, ".")...)
		compiler.Env = append(compiler.Environ(), env...)
		if err := compiler.Run(); errors.Is(err, exec.ErrNotFound) {
			return errors.New("building a Go plugin needs the go command on PATH; install Go 1.26 or later")
		} else if err != nil {
			return fmt.Errorf("go build failed in %s: %w", dir, err)
		}
		return nil
	})
}
