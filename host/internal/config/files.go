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

// ProjectFile is what init writes, and other MACP tools read too.
const ProjectFile = ".macp/config.json"

const maxFileBytes = 4 << 20

// files is what the settings files say.
type files struct {
	// layers has each file's settings, weakest first.
	layers []map[string]any
	// root is the folder of the strongest file, so that a command finds the same bus from anywhere below it.
	root string
	// twoBuses is an error unless something stronger than the project file names the database.
	twoBuses error
}

func readFiles(start, yamlPath string, skipProjectFile bool) (f files, err error) {
	f.root = cmp.Or(findUp(start, LockFile), start)
	if dir := findUp(start, ProjectFile); dir != "" && !skipProjectFile {
		layer, err := readProjectFile(filepath.Join(dir, ProjectFile))
		if err != nil {
			return f, err
		}
		if db, ok := layer["dbPath"].(string); ok {
			layer["dbPath"], f.twoBuses = followMove(db, FormerRoot(dir), dir)
		}
		f.layers, f.root = append(f.layers, layer), dir
	}
	if dir := findUp(start, "macp.yaml"); yamlPath == "" && dir != "" {
		yamlPath = filepath.Join(dir, "macp.yaml")
	} else if dir := findUp(start, "macp.yml"); yamlPath == "" && dir != "" {
		return f, fmt.Errorf("%s is not read; name it macp.yaml", filepath.Join(dir, "macp.yml"))
	}
	if yamlPath != "" {
		layer, err := readYAML(yamlPath)
		if err != nil {
			return f, err
		}
		if layer["dbPath"] != nil {
			f.twoBuses = nil
		}
		f.layers, f.root = append(f.layers, layer), filepath.Dir(yamlPath)
	}
	return f, nil
}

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
		err := decodeProjectFile(text, &file)
		return map[string]any{"dbPath": file.DBPath, "projectId": file.ProjectID, "defaultChannel": file.DefaultChannel}, err
	})
}

// FormerRoot is where the project was when init wrote its settings, or empty.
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
		text = plain // init keeps comments here as in the assistants' files
	}
	return shape.DecodeKnown(text, into)
}

func readFile(path string, parse func([]byte) (map[string]any, error)) (map[string]any, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	layer, err := parse(text)
	if err == nil {
		// Blank means unset, and must not hide a weaker file's value.
		maps.DeleteFunc(layer, func(_ string, value any) bool { return value == "" })
		err = check(layer)
		maps.DeleteFunc(layer, func(_ string, value any) bool { return value == nil })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	resolvePaths(layer, filepath.Dir(path))
	return layer, nil
}

func check(layer map[string]any) error {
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
