package packs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
	"github.com/macp-host/macp-host/internal/yamlfile"
)

// file is a parsed YAML file.
type file[T any] struct {
	path    string
	content T
	// values holds everything that was written, including the keys that T lacks.
	values map[string]any
}

// invalidFile returns an InvalidPackData error that names the file.
func invalidFile(path string, err error) error {
	if _, namesPath := errors.AsType[*fs.PathError](err); namesPath {
		return runs.Errorf(runs.InvalidPackData, "%v", err)
	}
	return runs.Errorf(runs.InvalidPackData, "%s: %v", path, err)
}

// isLabel reports whether the value at a path of keys must stay text, so that the version 1.10 does not become 1.1.
// That holds for a file's own versions and slugs, but not for those among the values of its templates and defaults.
func isLabel(path []string) bool {
	if len(path) > 2 && path[1] == "overrides" {
		path = path[1:]
	}
	if len(path) == 0 || len(path) > 3 || slices.Contains(path, "defaults") {
		return false
	}
	key := path[len(path)-1]
	return key == "slug" || key == "version" || strings.HasSuffix(key, "Version")
}

// readFile returns the file even with an error. It then holds what could be decoded, which may include its slug.
func readFile[T any](path string) (*file[T], error) {
	f := &file[T]{path: path}
	text, err := textfile.Read(path, runs.MaxBodyBytes)
	if err != nil {
		return f, invalidFile(path, err)
	}
	f.values, err = yamlfile.Parse(text, isLabel)
	if err != nil {
		return f, invalidFile(path, err)
	}
	if err := f.decode(); err != nil {
		return f, invalidFile(path, err)
	}
	return f, nil
}

// decode replaces content with the result of decoding values.
func (f *file[T]) decode() error {
	var zero T
	f.content = zero
	text, err := yamlfile.JSON(f.values)
	if err != nil {
		return err
	}
	return shape.DecodeKnown(text, &f.content)
}

// pathsByName maps the names in a folder to their paths, and leaves out dot files. An unreadable folder counts as empty.
func pathsByName(dir string) map[string]string {
	entries, _ := os.ReadDir(dir)
	paths := map[string]string{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			paths[entry.Name()] = filepath.Join(dir, entry.Name())
		}
	}
	return paths
}

func sortedPaths(dir string) []string { return slices.Sorted(maps.Values(pathsByName(dir))) }

// notFound returns an error for a missing name, which suggests the nearest of the known names.
func notFound[T any](code, kind, name string, known map[string]T) error {
	if len(known) == 0 {
		return runs.Errorf(code, "there is no %s %.80q, nor any other", kind, name)
	}
	nearest := shape.Nearest(name, slices.Sorted(maps.Keys(known)))
	return runs.Errorf(code, "there is no %s %.80q; the nearest is %q", kind, name, nearest)
}

// findBySlug returns the first file with that slug. It reports another file's error only if no file has the slug.
func findBySlug[T any](paths []string, slugOf func(*T) string, slug, kind, notFoundCode string) (*file[T], error) {
	var firstErr error
	others := map[string]bool{}
	for _, path := range paths {
		f, err := readFile[T](path)
		switch {
		case slugOf(&f.content) == slug:
			return f, err
		case err == nil:
			others[slugOf(&f.content)] = true
		case firstErr == nil:
			firstErr = err
		}
	}
	if firstErr != nil {
		return nil, firstErr
	}
	return nil, notFound(notFoundCode, kind, slug, others)
}

// findPack searches folders, each of which is either a pack or a folder of packs.
func findPack(folders []string, slug string) (*file[pack], error) {
	if len(folders) == 0 {
		return nil, runs.Errorf(runs.PackNotFound, "there is no folder of packs; give --packs, or set runs.packs in macp.yaml")
	}
	var paths []string
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); err != nil {
			return nil, runs.Errorf(runs.PackNotFound, "the folder of packs cannot be read: %v", err)
		}
		for _, dir := range append([]string{folder}, sortedPaths(folder)...) {
			if path, ok := pathsByName(dir)["pack.yaml"]; ok {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) == 0 {
		return nil, runs.Errorf(runs.PackNotFound, "there is no pack.yaml in %s, or in a folder there", strings.Join(folders, " or "))
	}
	return findBySlug(paths, func(p *pack) string { return p.Metadata.Slug }, slug, "pack", runs.PackNotFound)
}

// findScenario only compares the caller's names with those that it finds on disk. It never builds a path from them,
// so they cannot lead out of the pack.
func findScenario(folders []string, ref scenarioRef) (*file[scenario], error) {
	p, err := findPack(folders, ref.pack)
	if err != nil {
		return nil, err
	}
	scenarios := pathsByName(filepath.Join(filepath.Dir(p.path), "scenarios"))
	if scenarios[ref.name] == "" {
		return nil, notFound(runs.ScenarioNotFound, "scenario", ref.name, scenarios)
	}
	versions := pathsByName(scenarios[ref.name])
	if versions[ref.version] == "" {
		return nil, notFound(runs.VersionNotFound, "version", ref.version, versions)
	}
	return readFile[scenario](filepath.Join(versions[ref.version], "scenario.yaml"))
}
