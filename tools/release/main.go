// Command release makes the release archives. Run it in the root of a checkout, whose
// tag becomes the version. Each binary has the bundled plugins built in, and so needs no Go.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run() error {
	out := flag.String("o", "dist", "the `folder` for the archives")
	targets := flag.String("targets", allTargets, "the `platforms`, with commas")
	flag.Parse()
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		return err
	}
	if err := os.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -trimpath"); err != nil {
		return err
	}
	return release(context.Background(), *out, strings.Split(*targets, ","))
}

// release writes an archive for each target, and their checksums, to the folder out.
func release(ctx context.Context, out string, targets []string) error {
	if _, err := os.Stat("cmd/macp-host"); err != nil {
		return errors.New("run this in the root of the checkout")
	}
	scratch, err := os.MkdirTemp("", "macp-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := prebuild(ctx, scratch)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, target := range targets {
		name, data, err := makeArchive(ctx, scratch, overlay, target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), data, 0o644); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		fmt.Printf("%s  %.0f MB\n", filepath.Join(out, name), float64(len(data))/(1<<20))
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

// bundledManifests matches the manifests of the plugins that a release has built in.
var bundledManifests = []string{"plugins/*/macp.plugin.json", "host/internal/app/demo/team/*/macp.plugin.json"}

// prebuild builds every bundled plugin, and returns the path of an overlay file for "go build".
// The overlay makes the modules appear in the checkout, where the binary embeds them, without writing them there.
func prebuild(ctx context.Context, scratch string) (overlay string, err error) {
	host := filepath.Join(scratch, "macp-host.exe") // Windows needs the extension, and other systems ignore it
	if _, err := runGo(ctx, runtime.GOOS+"/"+runtime.GOARCH, "build", "-o", host, "./cmd/macp-host"); err != nil {
		return "", err
	}
	replace := map[string]string{}
	for _, pattern := range bundledManifests {
		manifests, _ := filepath.Glob(pattern)
		for _, manifest := range manifests {
			folder := filepath.Dir(manifest)
			name := filepath.Base(folder) + ".wasm"
			module := filepath.Join(scratch, name)
			build := exec.CommandContext(ctx, host, "plugins", "build", folder, "-o", module)
			build.Stderr = os.Stderr
			if err := build.Run(); err != nil {
				return "", fmt.Errorf("building %s: %w", folder, err)
			}
			replace["host/internal/plugin/build/prebuilt/"+name] = module
		}
	}
	text, _ := json.Marshal(map[string]any{"Replace": replace})
	overlay = filepath.Join(scratch, "overlay.json")
	return overlay, os.WriteFile(overlay, text, 0o644)
}

// runGo runs the go command for a target platform, and returns its output.
func runGo(ctx context.Context, target string, args ...string) ([]byte, error) {
	system, arch, _ := strings.Cut(target, "/")
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}
