package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

const example = "../examples/release"

var agents = []string{"quality", "security", "operations", "manager"}

// variant is one way to fill the scenario's four roles.
type variant struct {
	name string
	// template names the scenario's template, and the manifest of its worker. It is empty for the example's own plugins.
	template string
	// workerArgs is a JSON list.
	workerArgs string
}

var (
	pluginVariant  = variant{name: "Go plugins"}
	workerVariants = []variant{
		{name: "Python workers that wait for events", template: "waiting", workerArgs: `[]`},
		{name: "Python workers that poll every 750 ms", template: "polling", workerArgs: `["--poll"]`},
	}
)

const templateHeader = `apiVersion: scenarios.macp.dev/v1
kind: ScenarioTemplate
metadata: {slug: %s}
spec:
  overrides:
    launch:
      participants:
`

func (v variant) templateYAML() string {
	text := fmt.Sprintf(templateHeader, v.template)
	for _, agent := range agents {
		text += fmt.Sprintf("      - {id: %s, agentRef: %s}\n", agent, v.template)
	}
	return text
}

func (v variant) manifestJSON(python, worker string) string {
	return fmt.Sprintf(`{"id":%q,"name":"Worker","framework":"custom","entrypoint":{"type":"python_file","value":%q},
		"host":{"python":%q,"args":%s,"env":{"PYTHONPATH":"."}}}`, v.template, worker, python, v.workerArgs)
}

// writeProject writes the example's pack and plugins to dir, with a template and a manifest for each worker variant.
func writeProject(ctx context.Context, dir string) error {
	// Find the interpreter itself, since a version manager's shim takes longer to start than Python does.
	python, err := exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		return fmt.Errorf("this needs python3: %w", err)
	}
	worker, err := filepath.Abs("runs/worker.py")
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(dir, "packs"), os.DirFS(example+"/packs")); err != nil {
		return err
	}
	if err := os.CopyFS(dir, os.DirFS("../sdk-guest/worker-python")); err != nil {
		return err
	}
	files := map[string]string{"macp.yaml": "runs: {packs: [packs], manifests: [.]}\n"}
	for _, v := range workerVariants {
		files["packs/release/scenarios/go-no-go/1.0.0/templates/"+v.template+".yaml"] = v.templateYAML()
		files[v.template+".json"] = v.manifestJSON(string(python), worker)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	for _, agent := range agents {
		if err := harness.Build(example+"/plugins/"+agent, "-o", filepath.Join(dir, agent+".wasm")); err != nil {
			return err
		}
	}
	return nil
}
