package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host/cli"
)

// sources has the refund agents of the adapters' tests.
const sources = "../plugins/adapters/testdata/durability"

// agents take the orders in rotation. llm-agent pays through the Go plugin's tool.
var agents = []string{"go", "langgraph", "llm-agent"}

const config = `
plugins:
  entries:
    go: {plugin: helper, COMMON, config: {url: ORIGIN/v1, shop: ORIGIN}, permissions: {http: [ORIGIN]}}
    langgraph: {COMMON, config: {url: ORIGIN/v1, shop: ORIGIN}, permissions: {http: [ORIGIN]}}
    llm-agent:
      {plugin: llm-agent, COMMON, config: {url: ORIGIN/v1, model: mock, tools: [go.refund]},
       permissions: {http: [ORIGIN], tools: [go.refund]}}
`

func buildPlugins(scratch string) (paths []string, err error) {
	scratch, err = filepath.Abs(scratch)
	if err != nil {
		return nil, err
	}
	plain, graph := filepath.Join(scratch, "go.wasm"), filepath.Join(scratch, "langgraph")
	if err := harness.Build(filepath.Join(sources, "go"), "-o", plain); err != nil {
		return nil, err
	}
	if cli.Main([]string{"plugins", "new", graph, "--template", "langgraph"}) != 0 {
		return nil, fmt.Errorf("%s could not be created", graph)
	}
	for from, to := range map[string]string{"langgraph.js": "index.js", "shop.js": "shop.js"} {
		source, err := os.ReadFile(filepath.Join(sources, from))
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(graph, to), source, 0o644); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(filepath.Join(graph, "macp.plugin.json"), []byte(`{"id": "langgraph"}`), 0o644); err != nil {
		return nil, err
	}
	return []string{plain, filepath.Join(graph, "plugin.wasm")}, harness.Build(graph)
}

// project is the folder of one soak's bus.
type project struct {
	parent, dir string
	plugins     []string
	journal     bool
}

func (p *project) create(origin string) (err error) {
	p.dir, err = os.MkdirTemp(p.parent, "bus-")
	if err != nil {
		return err
	}
	common := fmt.Sprintf("journal: %v, limits: {httpPerMinute: 1000000, httpPerDay: 100000000}", p.journal)
	text := strings.NewReplacer("ORIGIN", origin, "COMMON", common).Replace(config)
	return os.WriteFile(filepath.Join(p.dir, "macp.yaml"), []byte(text), 0o644)
}

func (p *project) serve(ctx context.Context) (*harness.Host, error) {
	return harness.Serve(ctx, p.dir, append([]string{"--db", "bus.db"}, p.plugins...)...)
}

// readStoredAnswers tells the ledger which of the model's answers a dead host has left in the journals of unfinished turns.
// The connection is read-only, so that the next host finds the write-ahead log as the kill has left it.
func (p *project) readStoredAnswers(ctx context.Context, l *ledger) error {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(p.dir, "bus.db")+"?mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	var responses string
	err = db.QueryRowContext(ctx, `SELECT coalesce(group_concat(CAST(response AS TEXT)), '') FROM macp_host_journal_steps
		WHERE turn_id IN (SELECT turn_id FROM macp_host_journals WHERE work_key IS NOT NULL)`).Scan(&responses)
	l.noteKill(responses)
	return err
}
