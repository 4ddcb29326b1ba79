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

// companions go into each archive as they are in the checkout.
var companions = []string{"LICENSE", "README.md", "docs/*", "examples/systemd/*", "plugins/README.md", "plugins/openclaw/*.js*", "plugins/openclaw/README.md", "plugins/openclaw/skills/*/*"}

func makeArchive(ctx context.Context, scratch, overlay, target string) (name string, data []byte, err error) {
	name, windows := "macp-host-"+strings.ReplaceAll(target, "/", "-"), strings.HasPrefix(target, "windows/")
	top := filepath.Join(scratch, name)
	defer os.RemoveAll(top)
	folder := filepath.Join(top, name)
	if _, err := goFor(ctx, target, "build", "-overlay", overlay, "-ldflags", "-s -w", "-o", folder+string(filepath.Separator), "./cmd/macp-host"); err != nil {
		return "", nil, err
	}
	if err := errors.Join(copyCompanions(folder), writeNotices(ctx, folder, target)); err != nil {
		return "", nil, err
	}
	var archive bytes.Buffer
	if windows {
		w := zip.NewWriter(&archive)
		err = errors.Join(w.AddFS(os.DirFS(top)), w.Close())
		return name + ".zip", archive.Bytes(), err
	}
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	err = errors.Join(w.AddFS(os.DirFS(top)), w.Close(), zipped.Close())
	return name + ".tar.gz", archive.Bytes(), err
}

func copyCompanions(folder string) error {
	for _, pattern := range companions {
		names, _ := filepath.Glob(pattern)
		if names == nil {
			return fmt.Errorf("no file matches %s", pattern)
		}
		for _, name := range names {
			content, err := os.ReadFile(name)
			to := filepath.Join(folder, name)
			if err := errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, 0o644)); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeNotices gathers the licences of the modules in the binary, most of which ask to go with it.
func writeNotices(ctx context.Context, folder, target string) error {
	listed, err := goFor(ctx, target, "list", "-deps", "-f",
		`{{if .Standard}}Go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`, "./cmd/macp-host")
	if err != nil {
		return err
	}
	var notices bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := strings.ToUpper(entry.Name()); !entry.IsDir() && (strings.Contains(name, "LICEN") || name == "NOTICE" || name == "COPYING") {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return err
				}
				fmt.Fprintf(&notices, "== %s, %s\n\n%s\n", module, entry.Name(), text)
			}
		}
	}
	return os.WriteFile(filepath.Join(folder, "THIRD-PARTY-NOTICES"), notices.Bytes(), 0o644)
}
