package packs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

// Manifest says how to run an agent.
type Manifest struct {
	ID         string `json:"id" check:"required,name"`
	Name       string `json:"name" check:"required"`
	Framework  string `json:"framework" check:"required,enum=langgraph|langchain|crewai|custom"`
	Entrypoint struct {
		Type  string `json:"type" check:"required,enum=python_file|python_module|node_file|wasm"`
		Value string `json:"value" check:"required"`
	} `json:"entrypoint" check:"required"`
	Host struct {
		Python string            `json:"python"`
		Node   string            `json:"node"`
		Args   []string          `json:"args"`
		Env    map[string]string `json:"env"`
		Cwd    string            `json:"cwd"`
	} `json:"host"`
	FrameworkConfig json.RawMessage `json:"frameworkConfig"`

	Path string `json:"-"`
	text []byte
	// err is set if the file is invalid.
	err error
}

// Manifests holds the manifests that were read from some folders.
type Manifests struct {
	byID map[string]*Manifest
	// unidentifiedErr is the error of the first file that is too broken to have an id.
	unidentifiedErr error
}

// ReadManifests reads every .json file in the folders. An invalid file is reported only when Find is asked for its agent.
func ReadManifests(folders []string) (Manifests, error) {
	all := Manifests{byID: map[string]*Manifest{}}
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); err != nil {
			return all, runs.Errorf(runs.AgentNotFound, "the folder of manifests cannot be read: %v", err)
		}
		for _, path := range sortedPaths(folder) {
			if filepath.Ext(path) == ".json" {
				all.add(readManifest(path))
			}
		}
	}
	return all, nil
}

// add keeps the first manifest with each id. An earlier folder hides a later one, but a repeat within one folder is an error.
func (all *Manifests) add(m *Manifest) {
	if m.ID == "" {
		m.ID = strings.TrimSuffix(filepath.Base(m.Path), ".json")
		if all.unidentifiedErr == nil {
			all.unidentifiedErr = m.err
		}
	}
	first := all.byID[m.ID]
	if first == nil {
		all.byID[m.ID] = m
		return
	}
	repeatedInFolder := first.Path != m.Path && filepath.Dir(first.Path) == filepath.Dir(m.Path)
	if !repeatedInFolder || first.err != nil {
		return
	}
	first.err = m.err
	if first.err == nil {
		first.err = invalidFile(m.Path, fmt.Errorf("id %q is also that of %s", m.ID, first.Path))
	}
}

// Find returns an agent's manifest, or nil if it has none. It returns an error if the manifest is invalid.
func (all *Manifests) Find(agentRef string) (*Manifest, error) {
	if m := all.byID[agentRef]; m != nil {
		return m, m.err
	}
	return nil, nil
}

// Missing returns the error for an agent that has no manifest and is not a loaded plugin.
func (all *Manifests) Missing(agentRef string) error {
	hint := "give --manifests, or load the plugin"
	if all.unidentifiedErr != nil {
		hint = "it may be this one: " + runs.ProblemOf(all.unidentifiedErr).Message
	} else if len(all.byID) > 0 {
		near := all.byID[shape.Nearest(agentRef, slices.Sorted(maps.Keys(all.byID)))]
		hint = fmt.Sprintf("the nearest is %q, in %s", near.ID, near.Path)
	}
	return runs.Errorf(runs.AgentNotFound, "agent %q has no manifest, and is not a loaded plugin; %s", agentRef, hint)
}

func readManifest(path string) *Manifest {
	m := &Manifest{Path: path}
	if err := m.load(); err != nil {
		m.err = invalidFile(path, err)
	}
	return m
}

func (m *Manifest) load() error {
	text, err := textfile.Read(m.Path, runs.MaxBodyBytes)
	if err != nil {
		return err
	}
	m.text = text
	if err := shape.DecodeKnown(text, m); err != nil {
		return err
	}
	if m.Entrypoint.Type == "node_file" && m.Framework != "custom" {
		return fmt.Errorf("entrypoint.type node_file needs the framework custom, not %s", m.Framework)
	}
	if string(m.FrameworkConfig) == "null" {
		m.FrameworkConfig = nil
	}
	return m.checkFrameworkConfig()
}

// factoryKeys gives, for each framework, the key in frameworkConfig that names the agent's factory.
var factoryKeys = map[string]string{"langgraph": "graphFactory", "langchain": "factory", "crewai": "crewFactory"}

func (m *Manifest) checkFrameworkConfig() error {
	if m.FrameworkConfig == nil {
		return nil
	}
	var config map[string]any
	if err := json.Unmarshal(m.FrameworkConfig, &config); err != nil {
		return errors.New("frameworkConfig must be an object")
	}
	if m.Framework == "custom" || m.IsPlugin() {
		return nil
	}
	for _, key := range []string{factoryKeys[m.Framework], "inputMapper", "outputMapper"} {
		if text, _ := config[key].(string); text == "" {
			return fmt.Errorf("frameworkConfig.%s must be a string, for %s", key, m.Framework)
		}
	}
	if m.Framework != "langchain" {
		return nil
	}
	switch config["invokeMode"] {
	case nil, "invoke", "stream", "batch":
		return nil
	}
	return errors.New("frameworkConfig.invokeMode must be one of invoke, stream, batch")
}

// IsPlugin reports whether the manifest names a plugin, as opposed to a process.
func (m *Manifest) IsPlugin() bool { return m.Entrypoint.Type == "wasm" }

// Agent returns the manifest's part of a bootstrap.
func (m *Manifest) Agent() abi.BootstrapAgent {
	return abi.BootstrapAgent{Manifest: m.text, Framework: m.Framework, FrameworkConfig: m.FrameworkConfig}
}
