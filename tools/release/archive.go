package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// extraFiles matches the files that go into each archive as they are in the checkout.
var extraFiles = []string{
	"LICENSE",
	"README.md",
	"docs/*",
	"examples/systemd/*",
	"plugins/README.md",
	"plugins/openclaw/*.js*",
	"plugins/openclaw/README.md",
	"plugins/openclaw/skills/*/*",
}

// makeArchive builds the binary for a target, such as "linux/amd64", and returns its archive and the archive's file name.
func makeArchive(ctx context.Context, scratch, overlay, target string) (name string, data []byte, err error) {
	name = "macp-host-" + strings.ReplaceAll(target, "/", "-")
	root := filepath.Join(scratch, name)
	defer os.RemoveAll(root)
	folder := filepath.Join(root, name) // the archive's only top-level entry
	output := folder + string(filepath.Separator)
	if _, err := runGo(ctx, target, "build", "-overlay", overlay, "-ldflags", "-s -w", "-o", output, "./cmd/macp-host"); err != nil {
		return "", nil, err
	}
	if err := copyExtraFiles(folder); err != nil {
		return "", nil, err
	}
	if err := writeNotices(ctx, folder, target); err != nil {
		return "", nil, err
	}
	var archive bytes.Buffer
	if strings.HasPrefix(target, "windows/") {
		w := zip.NewWriter(&archive)
		err = errors.Join(w.AddFS(os.DirFS(root)), w.Close())
		return name + ".zip", archive.Bytes(), err
	}
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	err = errors.Join(w.AddFS(os.DirFS(root)), w.Close(), zipped.Close())
	return name + ".tar.gz", archive.Bytes(), err
}

func copyExtraFiles(folder string) error {
	for _, pattern := range extraFiles {
		names, _ := filepath.Glob(pattern)
		if names == nil {
			return fmt.Errorf("no file matches %s", pattern)
		}
		for _, name := range names {
			if err := copyFile(name, filepath.Join(folder, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o644)
}

// writeNotices collects the licences of the modules in the binary. Most of those licences must be distributed with it.
func writeNotices(ctx context.Context, folder, target string) error {
	const moduleAndFolder = `{{if .Standard}}Go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	listed, err := runGo(ctx, target, "list", "-deps", "-f", moduleAndFolder, "./cmd/macp-host")
	if err != nil {
		return err
	}
	var notices bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !isLicence(entry) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			fmt.Fprintf(&notices, "== %s, %s\n\n%s\n", module, entry.Name(), text)
		}
	}
	return os.WriteFile(filepath.Join(folder, "THIRD-PARTY-NOTICES"), notices.Bytes(), 0o644)
}

func isLicence(entry os.DirEntry) bool {
	name := strings.ToUpper(entry.Name())
	return !entry.IsDir() && (strings.Contains(name, "LICEN") || name == "NOTICE" || name == "COPYING")
}
