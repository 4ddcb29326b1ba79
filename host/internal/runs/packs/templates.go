package packs

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/host/internal/runs"
)

// applyTemplate merges a template's overrides into the scenario, and returns the template's default inputs.
// An empty slug means no template.
func applyTemplate(s *file[scenario], slug string) (inputs, error) {
	if slug == "" {
		return nil, nil
	}
	t, err := findTemplate(s, slug)
	if err != nil {
		return nil, err
	}
	spec, _ := t.values["spec"].(map[string]any)
	overrides, _ := spec["overrides"].(map[string]any)
	for key := range overrides {
		if key != "runtime" && key != "launch" && key != "execution" {
			return nil, invalidFile(t.path, fmt.Errorf("spec.overrides.%.80s cannot be overridden; runtime, launch and execution can", key))
		}
	}
	deepMerge(s.values, map[string]any{"spec": overrides})
	if err := s.decode(); err != nil {
		// The scenario was valid before the merge, so the mistake is in the template.
		return nil, invalidFile(t.path, errors.New(strings.Replace(err.Error(), "spec.", "spec.overrides.", 1)))
	}
	s.path += ", with " + t.path // later errors name both files
	return t.content.Spec.Defaults, nil
}

func findTemplate(s *file[scenario], slug string) (*file[template], error) {
	var paths []string
	for _, path := range sortedPaths(filepath.Join(filepath.Dir(s.path), "templates")) {
		if ext := filepath.Ext(path); ext == ".yaml" || ext == ".yml" {
			paths = append(paths, path)
		}
	}
	return findBySlug(paths, func(t *template) string { return t.Metadata.Slug }, slug, "template", runs.TemplateNotFound)
}

// deepMerge copies overrides into base. It merges objects, and replaces every other value.
func deepMerge(base, overrides map[string]any) {
	for key, value := range overrides {
		newObject, isObject := value.(map[string]any)
		oldObject, wasObject := base[key].(map[string]any)
		if isObject && wasObject {
			deepMerge(oldObject, newObject)
		} else {
			base[key] = value
		}
	}
}
