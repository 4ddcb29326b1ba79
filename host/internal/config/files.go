package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
	"github.com/macp-host/macp-host/internal/yamlfile"
)

const (
	// ProjectFile is the settings file that init writes. Other MACP tools read it too.
	ProjectFile = ".macp/config.json"
	// LockFile is the name of the file that records installed plugins and approvals.
	LockFile = "macp.lock"

	yamlFile     = "macp.yaml"
	maxFileBytes = 4 << 20
)

// files holds what the settings files say.
type files struct {
	// layers has each file's settings. A later layer overrides an earlier one.
	layers []map[string]any
	// root is the folder of the last layer's file, so that a command finds the same bus from anywhere below it.
	root string
	// ambiguousDB is set if the project was copied and both copies have a database.
	// It is an error unless a source that overrides the project file names the database.
	ambiguousDB error
}

// readFiles reads the settings files that are nearest at or above start. A non-empty yamlPath replaces macp.yaml.
func readFiles(start, yamlPath string, skipProjectFile bool) (f files, err error) {
	f.root = cmp.Or(findUp(start, LockFile), start)
	if dir := findUp(start, ProjectFile); dir != "" && !skipProjectFile {
		layer, err := readProjectFile(filepath.Join(dir, ProjectFile))
		if err != nil {
			return f, err
		}
		if db, ok := layer["dbPath"].(string); ok {
			layer["dbPath"], f.ambiguousDB = followMove(db, FormerRoot(dir), dir)
		}
		f.layers = append(f.layers, layer)
		f.root = dir
	}

	if yamlPath == "" {
		yamlPath, err = findYAML(start)
		if err != nil || yamlPath == "" {
			return f, err
		}
	}
	layer, err := readYAML(yamlPath)
	if err != nil {
		return f, err
	}
	if layer["dbPath"] != nil {
		f.ambiguousDB = nil
	}
	f.layers = append(f.layers, layer)
	f.root = filepath.Dir(yamlPath)
	return f, nil
}

// findYAML returns the path of the nearest macp.yaml, or "" if there is none.
func findYAML(start string) (string, error) {
	if dir := findUp(start, yamlFile); dir != "" {
		return filepath.Join(dir, yamlFile), nil
	}
	if dir := findUp(start, "macp.yml"); dir != "" {
		return "", fmt.Errorf("%s is not read; name it macp.yaml", filepath.Join(dir, "macp.yml"))
	}
	return "", nil
}

// findUp returns the nearest folder at or above dir that holds name, or "".
func findUp(dir, name string) string {
	for {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

func readYAML(path string) (map[string]any, error) {
	// The value at plugins.entries.ID.env.NAME is text, even if it looks like a number or a boolean.
	isVariable := func(path []string) bool { return len(path) == 5 && path[0] == "plugins" && path[3] == "env" }
	return readFile(path, func(text []byte) (map[string]any, error) { return yamlfile.Parse(text, isVariable) })
}

// readProjectFile takes the keys that concern a host from the file that the
// MACP reference writes.
func readProjectFile(path string) (map[string]any, error) {
	return readFile(path, func(text []byte) (map[string]any, error) {
		var file struct {
			DBPath         string `json:"dbPath"`
			ProjectID      string `json:"projectId"`
			DefaultChannel string `json:"defaultChannel"`
		}
		if err := decodeProjectFile(text, &file); err != nil {
			return nil, err
		}
		return map[string]any{"dbPath": file.DBPath, "projectId": file.ProjectID, "defaultChannel": file.DefaultChannel}, nil
	})
}

// FormerRoot returns where the project was when init wrote its settings, or "" if that is unknown.
func FormerRoot(root string) string {
	var file struct {
		ProjectRoot string `json:"projectRoot"`
	}
	if text, err := textfile.Read(filepath.Join(root, ProjectFile), maxFileBytes); err == nil {
		_ = decodeProjectFile(text, &file)
	}
	return file.ProjectRoot
}

func decodeProjectFile(text []byte, into any) error {
	if plain, err := hujson.Standardize(append(slices.Clone(text), '\n')); err == nil {
		text = plain // the file may have comments, which init keeps
	}
	return shape.DecodeKnown(text, into)
}

// readFile reads one settings file as a checked layer, with its paths resolved.
func readFile(path string, parse func([]byte) (map[string]any, error)) (map[string]any, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	layer, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A blank or null value counts as unset, and must not hide an earlier layer's value.
	// Nulls are removed after the check, so that it still sees an unknown key.
	maps.DeleteFunc(layer, func(_ string, value any) bool { return value == "" })
	if err := checkLayer(layer); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	maps.DeleteFunc(layer, func(_ string, value any) bool { return value == nil })
	resolvePaths(layer, filepath.Dir(path))
	return layer, nil
}

// checkLayer returns the first mistake in the settings from one source.
func checkLayer(layer map[string]any) error {
	data, err := yamlfile.JSON(layer)
	if err != nil {
		return err
	}
	var c Config
	if err := shape.Decode(data, &c); err != nil {
		return err
	}
	if err := checkTriggers("schedules", c.Schedules); err != nil {
		return err
	}
	return checkTriggers("webhooks", c.Webhooks)
}
