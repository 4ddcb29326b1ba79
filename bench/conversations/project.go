package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

const example = "../examples/support/desk"

// agent is a plugin that can be the entry "desk". In entry, ORIGIN stands for the model's origin.
type agent struct{ name, entry string }

var (
	langGraph = agent{"LangGraph", `config: {url: "ORIGIN/v1", model: mock, shop: "ORIGIN"}`}
	llmAgent  = agent{"llm-agent", `plugin: llm-agent, config: {url: "ORIGIN/v1", model: mock}`}
)

// limits holds the limits of the entry and of the token, in JSON.
type limits struct{ entry, token string }

var (
	defaultLimits = limits{`{}`, `{}`}
	// raisedLimits keeps the rates from setting the pace, with a model that answers at once.
	raisedLimits = limits{`{"httpPerMinute": 1000000, "httpPerDay": 1000000, "writesPerSecond": 0}`, `{"writesPerSecond": 0}`}
)

// project is a scratch folder in which the example's agent has been built.
type project struct{ dir, graph string }

func newProject(scratch string) (p project, err error) {
	p.dir, err = filepath.Abs(scratch)
	if err != nil {
		return p, err
	}
	p.graph = filepath.Join(p.dir, "desk")
	if err := os.Mkdir(p.graph, 0o755); err != nil {
		return p, err
	}
	for _, name := range []string{"index.js", "macp.plugin.json", "package.json"} {
		source, err := os.ReadFile(filepath.Join(example, name))
		if err != nil {
			return p, fmt.Errorf("run this in the folder bench: %w", err)
		}
		if err := os.WriteFile(filepath.Join(p.graph, name), source, 0o644); err != nil {
			return p, err
		}
	}
	return p, harness.Build(p.graph)
}

// desk is a serving host with one agent.
type desk struct {
	host *harness.Host
	// backend is the same host, under a token that may write only to the agent.
	backend *harness.Host
	model   *httptest.Server
}

// serve starts a host on a new bus.
func (p project) serve(ctx context.Context, a agent, l limits, m *model) (*desk, error) {
	d := &desk{model: httptest.NewServer(m)}
	if err := d.start(ctx, p, a, l); err != nil {
		d.stop()
		return nil, err
	}
	return d, nil
}

func (d *desk) start(ctx context.Context, p project, a agent, l limits) error {
	dir, err := os.MkdirTemp(p.dir, "bus-")
	if err != nil {
		return err
	}
	config := fmt.Sprintf(`plugins: {entries: {desk: {%s, limits: %s, permissions: {http: ["ORIGIN"]}}}}`, a.entry, l.entry)
	config = strings.ReplaceAll(config, "ORIGIN", d.model.URL)
	if err := os.WriteFile(filepath.Join(dir, "macp.yaml"), []byte(config), 0o644); err != nil {
		return err
	}
	var plugins []string
	if a == langGraph {
		plugins = append(plugins, filepath.Join(p.graph, "plugin.wasm"))
	}
	d.host, err = harness.Serve(ctx, dir, plugins...)
	if err != nil {
		return err
	}
	var created struct{ Token string }
	request := fmt.Sprintf(`{"agentId":"bench","permissions":{"direct":["desk"]},"limits":%s}`, l.token)
	err = d.host.Do(ctx, http.MethodPost, "/v1/tokens", request, &created)
	d.backend = d.host.WithToken(created.Token)
	return err
}

func (d *desk) stop() {
	if d.host != nil {
		d.host.Stop()
	}
	d.model.Close()
}

// ask returns the agent's answer in a conversation.
func (d *desk) ask(ctx context.Context, conversation, text string) (string, error) {
	input := fmt.Sprintf(`{"destinationAgentId":"desk","conversation":%q,"content":%q}`, conversation, text)
	if err := d.backend.Op(ctx, "send_direct", input, nil); err != nil {
		return "", err
	}
	var polled abi.PollResult
	input = fmt.Sprintf(`{"conversation":%q,"waitMs":%d}`, conversation, harness.StallTimeout.Milliseconds())
	if err := d.backend.Op(ctx, "poll", input, &polled); err != nil {
		return "", err
	}
	if len(polled.Deliveries) != 1 || polled.Deliveries[0].From.AgentID != "desk" {
		return "", fmt.Errorf("%s got no answer, but %+v", conversation, polled.Deliveries)
	}
	reply := polled.Deliveries[0]
	return reply.Content, d.backend.Op(ctx, "ack", fmt.Sprintf(`{"deliveryId":%q}`, reply.DeliveryID), nil)
}

func (d *desk) databaseBytes(ctx context.Context) (size float64, err error) {
	var metrics string
	if err := d.host.Do(ctx, http.MethodGet, "/metrics", "", &metrics); err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(metrics, "\nmacp_db_bytes ")
	_, err = fmt.Sscan(value, &size)
	return size, err
}
