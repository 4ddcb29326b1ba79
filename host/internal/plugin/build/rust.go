package build

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/macp-host/macp-host/internal/sources"
)

const rustTarget = "wasm32-unknown-unknown"

var rustLanguage = language{
	name:         "rust",
	marker:       "Cargo.toml",
	sources:      []string{"*.rs", "Cargo.toml"},
	outputFolder: "target",
	setUp:        func(dir, _ string) error { return writeRustSDK(dir) },
	compile:      compileRust,
}

var usesRustSDKCopy = regexp.MustCompile(`path\s*=\s*["'](\./)?` + sdkFolder + `/?["']`)

func writeRustSDK(dir string) error {
	files, err := readTree(sources.SDKs, "rust")
	if err != nil {
		return err
	}
	return writeSDK(dir, files, "src", ".rs")
}

func compileRust(ctx context.Context, dir string, progress io.Writer) ([]byte, error) {
	if _, err := exec.LookPath("cargo"); err != nil {
		return nil, errors.New("building a Rust plugin needs the cargo command on PATH; " +
			"install Rust 1.85 or later, with the target " + rustTarget)
	}
	if lacksRustTarget(ctx, dir) {
		return nil, fmt.Errorf(`building a Rust plugin needs the target %s; `+
			`run "rustup target add %[1]s", or install it with whatever installed Rust`, rustTarget)
	}
	if manifest, _ := os.ReadFile(filepath.Join(dir, "Cargo.toml")); usesRustSDKCopy.Match(manifest) {
		if err := writeRustSDK(dir); err != nil {
			return nil, err
		}
	}
	var report bytes.Buffer
	cargo := tool(ctx, dir, progress, "cargo", "build", "--lib", "--release", "--offline", "--target", rustTarget,
		"--message-format", "json-render-diagnostics")
	cargo.Stdout = &report
	if err := cargo.Run(); err != nil {
		return nil, fmt.Errorf("cargo build failed in %s: %w", dir, err)
	}
	path := lastModule(report.Bytes())
	if path == "" {
		return nil, fmt.Errorf(`cargo built no .wasm file in %s; Cargo.toml needs crate-type = ["cdylib"] under [lib]`, dir)
	}
	return os.ReadFile(path)
}

// lacksRustTarget reports whether the Wasm target is known to be missing. It asks rustc in dir, which
// may choose its own toolchain. If rustc cannot tell, cargo will say what is wrong.
func lacksRustTarget(ctx context.Context, dir string) bool {
	rustc := cmp.Or(os.Getenv("RUSTC"), "rustc")
	libraries, err := tool(ctx, dir, nil, rustc, "--print", "target-libdir", "--target", rustTarget).Output()
	if err != nil {
		return false
	}
	return !exists(strings.TrimSpace(string(libraries)))
}

// lastModule returns the last .wasm file in cargo's report, which lists the plugin after its
// dependencies. The file's path depends on settings that only cargo knows.
func lastModule(report []byte) (path string) {
	for line := range bytes.Lines(report) {
		var artifact struct{ Filenames []string }
		if json.Unmarshal(line, &artifact) != nil {
			continue
		}
		for _, name := range artifact.Filenames {
			if filepath.Ext(name) == ".wasm" {
				path = name
			}
		}
	}
	return path
}
