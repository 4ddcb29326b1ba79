package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

const example = "../examples/release"

var agents = []string{"quality", "security", "operations", "manager"}

// cast is a template of the scenario that gives the seats to other agents.
type cast struct{ name, template, args string }

// setUp writes a project with the example's pack and plugins, and a template and manifests for each cast of processes.
func setUp(ctx context.Context, dir string) ([]cast, error) {
	casts := []cast{{name: "Go plugins"}, {"Python workers that wait for events", "waiting", `[]`}, {"Python workers that poll every 750 ms", "polling", `["--poll"]`}}
	// The interpreter itself, since a version manager's shim takes longer to start than it does.
	python, err := exec.CommandContext(ctx, "python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		return nil, fmt.Errorf("this needs python3: %w", err)
	}
	worker, _ := filepath.Abs("runs/worker.py")
	files := map[string]string{"macp.yaml": "runs: {packs: [packs], manifests: [.]}\n"}
	for _, c := range casts[1:] {
		template := "apiVersion: scenarios.macp.dev/v1\nkind: ScenarioTemplate\nmetadata: {slug: " + c.template + "}\nspec:\n  overrides:\n    launch:\n      participants:\n"
		for _, agent := range agents {
			template += fmt.Sprintf("      - {id: %s, agentRef: %s}\n", agent, c.template)
		}
		files["packs/release/scenarios/go-no-go/1.0.0/templates/"+c.template+".yaml"] = template
		files[c.template+".json"] = fmt.Sprintf(`{"id":%q,"name":"Worker","framework":"custom","entrypoint":{"type":"python_file","value":%q},
			"host":{"python":%q,"args":%s,"env":{"PYTHONPATH":"."}}}`, c.template, worker, python, c.args)
	}
	err = errors.Join(os.CopyFS(filepath.Join(dir, "packs"), os.DirFS(example+"/packs")), os.CopyFS(dir, os.DirFS("../sdk-guest/worker-python")))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	for _, agent := range agents {
		err = errors.Join(err, harness.Build(example+"/plugins/"+agent, "-o", filepath.Join(dir, agent+".wasm")))
	}
	return casts, err
}

// decide starts a run, and returns how long it took to read its Commitment.
func decide(ctx context.Context, h *harness.Host, template string) (time.Duration, error) {
	start := time.Now()
	var started struct{ ControlPlane struct{ RunID string } }
	err := h.Do(ctx, http.MethodPost, "/examples/run", fmt.Sprintf(`{"scenarioRef":"release/go-no-go@1.0.0","templateId":%q}`, template), &started)
	for after := int64(0); err == nil; {
		var events []abi.RunEvent
		err = h.Do(ctx, http.MethodGet, fmt.Sprintf("/runs/%s/events?afterSeq=%d&waitMs=60000", started.ControlPlane.RunID, after), "", &events)
		for _, e := range events {
			switch after = e.Seq; {
			case e.Type == abi.EventDecisionFinalized && strings.Contains(string(e.Data), `"action":"ship"`):
				return time.Since(start), nil
			case e.Type == abi.EventDecisionFinalized, e.Type == abi.EventWorkerFailed, e.Type == "run.failed":
				return 0, fmt.Errorf("%s: %s", e.Type, e.Data)
			}
		}
	}
	return 0, err
}
