package packs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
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
	err  error
}

// Manifests is those of some folders.
type Manifests struct {
	byID map[string]*Manifest
	// nameless is the fault of a file that is too broken to tell whose it is.
	nameless error
}

// ReadManifests reads every .json file. A broken one is an error only to whoever asks for it.
func ReadManifests(folders []string) (Manifests, error) {
	all := Manifests{byID: map[string]*Manifest{}}
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); err != nil {
			return all, runs.Errorf(runs.AgentNotFound, "the folder of manifests cannot be read: %v", err)
		}
		for _, path := range sorted(entriesOf(folder)) {
			if filepath.Ext(path) == ".json" {
				all.add(readManifest(path))
			}
		}
	}
	return all, nil
}

func (all *Manifests) add(m *Manifest) {
	if m.ID == "" {
		m.ID, all.nameless = strings.TrimSuffix(filepath.Base(m.Path), ".json"), cmp.Or(all.nameless, m.err)
	}
	switch first := all.byID[m.ID]; {
	case first == nil:
		all.byID[m.ID] = m
	case first.Path != m.Path && filepath.Dir(first.Path) == filepath.Dir(m.Path): // of two folders, the first wins
		first.err = cmp.Or(first.err, m.err, broken(m.Path, fmt.Errorf("id %q is also that of %s", m.ID, first.Path)))
	}
}

// Find is nil for an agent that has none.
func (all *Manifests) Find(agentRef string) (*Manifest, error) {
	if m := all.byID[agentRef]; m != nil {
		return m, m.err
	}
	return nil, nil
}

// Missing explains an agent that has no manifest, and is no plugin either.
func (all *Manifests) Missing(agentRef string) error {
	hint := "give --manifests, or load the plugin"
	if all.nameless != nil {
		hint = "it may be this one: " + runs.Explain(all.nameless).Message
	} else if len(all.byID) > 0 {
		near := all.byID[shape.Nearest(agentRef, slices.Sorted(maps.Keys(all.byID)))]
		hint = fmt.Sprintf("the nearest is %q, in %s", near.ID, near.Path)
	}
	return runs.Errorf(runs.AgentNotFound, "agent %q has no manifest, and is no loaded plugin; %s", agentRef, hint)
}

func readManifest(path string) *Manifest {
	m := &Manifest{Path: path}
	text, err := textfile.Read(path, runs.MaxBodyBytes)
	if m.text = text; err == nil {
		err = shape.DecodeKnown(text, m)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		m.err = broken(path, err)
	}
	return m
}

var factories = map[string]string{"langgraph": "graphFactory", "langchain": "factory", "crewai": "crewFactory"}

func (m *Manifest) check() error {
	var config map[string]any
	switch {
	case m.Entrypoint.Type == "node_file" && m.Framework != "custom":
		return fmt.Errorf("entrypoint.type node_file needs the framework custom, not %s", m.Framework)
	case m.FrameworkConfig != nil && json.Unmarshal(m.FrameworkConfig, &config) != nil:
		return errors.New("frameworkConfig must be an object")
	case config == nil:
		m.FrameworkConfig = nil
		return nil
	case m.Framework == "custom" || m.IsPlugin():
		return nil
	}
	for _, key := range []string{factories[m.Framework], "inputMapper", "outputMapper"} {
		if text, _ := config[key].(string); text == "" {
			return fmt.Errorf("frameworkConfig.%s must be a string, for %s", key, m.Framework)
		}
	}
	if mode := config["invokeMode"]; m.Framework == "langchain" && mode != nil && mode != "invoke" && mode != "stream" && mode != "batch" {
		return errors.New("frameworkConfig.invokeMode must be one of invoke, stream, batch")
	}
	return nil
}

// IsPlugin reports that it names a plugin, and no process.
func (m *Manifest) IsPlugin() bool { return m.Entrypoint.Type == "wasm" }

// Agent is its part of a bootstrap.
func (m *Manifest) Agent() abi.BootstrapAgent {
	return abi.BootstrapAgent{Manifest: m.text, Framework: m.Framework, FrameworkConfig: m.FrameworkConfig}
}

// Resolve makes a path of the manifest absolute. It is from host.cwd, which is from the working folder.
func (m *Manifest) Resolve(workDir, path string) string {
	for _, step := range []string{m.Host.Cwd, path} {
		if filepath.IsAbs(step) {
			workDir = ""
		}
		workDir = filepath.Join(workDir, step)
	}
	return workDir
}

// Process says how to start it, or why it could not start.
func (m *Manifest) Process(workDir string) (*runs.Process, error) {
	value, field := m.Entrypoint.Value, "host.python"
	p := &runs.Process{Dir: m.Resolve(workDir, "."), Env: m.Host.Env, Entrypoint: value, Python: true}
	exists := func(path string) error {
		_, err := os.Stat(m.Resolve(workDir, path))
		return err
	}
	switch m.Entrypoint.Type {
	case "python_file":
		p.Command = []string{cmp.Or(m.Host.Python, "python3"), value}
	case "python_module":
		p.Command, value = []string{cmp.Or(m.Host.Python, "python3"), "-m", value}, "."
	default:
		if built := builtPath(value); exists(built) == nil {
			value = built
		}
		p.Command, p.Python, field = []string{cmp.Or(m.Host.Node, "node"), value}, false, "host.node"
	}
	if filepath.Base(p.Command[0]) != p.Command[0] {
		p.Command[0] = m.Resolve(workDir, p.Command[0])
	}
	program, err := exec.LookPath(p.Command[0])
	p.Command = append(append([]string{program}, p.Command[1:]...), m.Host.Args...)
	for _, fault := range []struct {
		field string
		err   error
	}{{"host.cwd", exists(".")}, {"entrypoint.value", exists(value)}, {field, err}} {
		if fault.err != nil {
			return nil, runs.Errorf(runs.AgentUnavailable, "%s cannot start: %s: %s: %v", m.ID, m.Path, fault.field, fault.err)
		}
	}
	return p, nil
}

// builtPath is where tsc puts a source file.
func builtPath(source string) string {
	if rest, ok := strings.CutPrefix(source, "src/"); ok {
		source = "dist/" + rest
	}
	if rest, ok := strings.CutSuffix(source, ".ts"); ok {
		source = rest + ".js"
	}
	return source
}
