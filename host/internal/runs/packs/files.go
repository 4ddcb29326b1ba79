// Package packs reads scenario packs and agent manifests, and compiles a
// scenario and its inputs into a request for a run. It starts nothing.
package packs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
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

type header struct {
	APIVersion string `json:"apiVersion" check:"required,enum=scenarios.macp.dev/v1"`
}

type pack struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioPack"`
	Metadata struct {
		Slug string `json:"slug" check:"required,name"`
	} `json:"metadata" check:"required"`
}

type scenario struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioVersion"`
	Metadata struct {
		Name string   `json:"name" check:"required"`
		Tags []string `json:"tags" check:"name"`
	} `json:"metadata" check:"required"`
	Spec struct {
		Runtime *runs.Runtime `json:"runtime"`
		Inputs  struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"inputs"`
		Launch struct {
			runs.Versions
			Participants []struct {
				runs.Participant
				AgentRef    string `json:"agentRef" check:"required,name"`
				DisplayName string `json:"displayName"`
			} `json:"participants" check:"required,items=1000"`
			ContextTemplate  map[string]json.RawMessage `json:"contextTemplate"`
			MetadataTemplate map[string]json.RawMessage `json:"metadataTemplate"`
			KickoffTemplate  []json.RawMessage          `json:"kickoffTemplate" check:"items=100"`
		} `json:"launch" check:"required"`
		Execution runs.Execution `json:"execution"`
		Outputs   struct {
			ExpectedDecisionKinds []string `json:"expectedDecisionKinds"`
		} `json:"outputs"`
	} `json:"spec" check:"required"`
}

type template struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioTemplate"`
	Metadata struct {
		Slug string `json:"slug" check:"required,name"`
	} `json:"metadata" check:"required"`
	Spec struct {
		Defaults  map[string]json.RawMessage `json:"defaults"`
		Overrides map[string]json.RawMessage `json:"overrides"`
	} `json:"spec"`
}

// file is a document, both as its type and as it was written.
type file[T any] struct {
	path    string
	content T
	values  map[string]any
}

func broken(path string, err error) error {
	if _, namesIt := errors.AsType[*fs.PathError](err); namesIt {
		return runs.Errorf(runs.InvalidPackData, "%v", err)
	}
	return runs.Errorf(runs.InvalidPackData, "%s: %v", path, err)
}

// isLabel picks the versions and slugs of a document itself, and not those in its templates' values.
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

func read[T any](path string) (*file[T], error) {
	f := &file[T]{path: path}
	text, err := textfile.Read(path, runs.MaxBodyBytes)
	if err == nil {
		f.values, err = yamlfile.Parse(text, isLabel)
	}
	if err == nil {
		err = f.decode()
	}
	if err != nil {
		return f, broken(path, err)
	}
	return f, nil
}

func (f *file[T]) decode() error {
	text, err := yamlfile.JSON(f.values)
	if f.content = *new(T); err != nil {
		return err
	}
	return shape.DecodeKnown(text, &f.content)
}

// entriesOf lists the paths in a folder by name, without dot files. One that is missing is empty.
func entriesOf(dir string) map[string]string {
	entries, _ := os.ReadDir(dir)
	paths := map[string]string{}
	for _, entry := range entries {
		if entry.Name()[0] != '.' {
			paths[entry.Name()] = filepath.Join(dir, entry.Name())
		}
	}
	return paths
}

func sorted(paths map[string]string) []string { return slices.Sorted(maps.Values(paths)) }

func notFound[T any](code, kind, name string, known map[string]T) error {
	if len(known) == 0 {
		return runs.Errorf(code, "there is no %s %.80q, nor any other", kind, name)
	}
	return runs.Errorf(code, "there is no %s %.80q; the nearest is %q", kind, name, shape.Nearest(name, slices.Sorted(maps.Keys(known))))
}

// pick finds the first document with that slug. A broken one matters only if none has it.
func pick[T any](paths []string, slugOf func(*T) string, slug, kind, code string) (*file[T], error) {
	var unread error
	others := map[string]bool{}
	for _, path := range paths {
		f, err := read[T](path)
		if slugOf(&f.content) == slug {
			return f, err
		} else if err == nil {
			others[slugOf(&f.content)] = true
		}
		unread = cmp.Or(unread, err)
	}
	return nil, cmp.Or(unread, notFound(code, kind, slug, others))
}

// findScenario looks in folders that each are a pack, or hold packs. What the caller names is only ever compared.
func findScenario(folders []string, packSlug, name, version string) (*file[scenario], error) {
	if len(folders) == 0 {
		return nil, runs.Errorf(runs.PackNotFound, "there is no folder of packs; give --packs, or set runs.packs in macp.yaml")
	}
	var paths []string
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); err != nil {
			return nil, runs.Errorf(runs.PackNotFound, "the folder of packs cannot be read: %v", err)
		}
		for _, dir := range append([]string{folder}, sorted(entriesOf(folder))...) {
			if path, is := entriesOf(dir)["pack.yaml"]; is {
				paths = append(paths, path)
			}
		}
	}
	if paths == nil {
		return nil, runs.Errorf(runs.PackNotFound, "there is no pack.yaml in %s, or in a folder there", strings.Join(folders, " or "))
	}
	p, err := pick(paths, func(p *pack) string { return p.Metadata.Slug }, packSlug, "pack", runs.PackNotFound)
	if err != nil {
		return nil, err
	}
	scenarios := entriesOf(filepath.Join(filepath.Dir(p.path), "scenarios"))
	if scenarios[name] == "" {
		return nil, notFound(runs.ScenarioNotFound, "scenario", name, scenarios)
	}
	versions := entriesOf(scenarios[name])
	if versions[version] == "" {
		return nil, notFound(runs.VersionNotFound, "version", version, versions)
	}
	return read[scenario](filepath.Join(versions[version], "scenario.yaml"))
}

func findTemplate(s *file[scenario], slug string) (*file[template], error) {
	paths := slices.DeleteFunc(sorted(entriesOf(filepath.Join(filepath.Dir(s.path), "templates"))), func(path string) bool {
		return filepath.Ext(path) != ".yaml" && filepath.Ext(path) != ".yml"
	})
	return pick(paths, func(t *template) string { return t.Metadata.Slug }, slug, "template", runs.TemplateNotFound)
}

// override lays a template's overrides over the scenario.
func override(s *file[scenario], t *file[template]) error {
	spec, _ := t.values["spec"].(map[string]any)
	overrides, _ := spec["overrides"].(map[string]any)
	for key := range overrides {
		if key != "runtime" && key != "launch" && key != "execution" {
			return broken(t.path, fmt.Errorf("spec.overrides.%.80s cannot be overridden; runtime, launch and execution can", key))
		}
	}
	merge(s.values, map[string]any{"spec": overrides})
	if err := s.decode(); err != nil {
		return broken(t.path, errors.New(strings.Replace(err.Error(), "spec.", "spec.overrides.", 1)))
	}
	s.path += ", with " + t.path
	return nil
}

func merge(base, over map[string]any) {
	for key, value := range over {
		inner, isObject := value.(map[string]any)
		if old, wasObject := base[key].(map[string]any); isObject && wasObject {
			merge(old, inner)
		} else {
			base[key] = value
		}
	}
}
