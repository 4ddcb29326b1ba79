// Package httpapi is the HTTP entry point. It serves operations to agents, and the routes that
// the operator's commands use.
package httpapi

import (
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api"
	"github.com/macp-host/macp-host/host/internal/api/console"
	"github.com/macp-host/macp-host/host/internal/api/mcpserver"
	"github.com/macp-host/macp-host/host/internal/api/triggers"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
)

// agentHeader names the agent that the operator acts as.
const agentHeader = "Macp-Agent"

// API serves a host.
type API struct {
	api.Services
	// Reconciler is nil for a host whose plugins are loaded by the program that embeds it.
	Reconciler *reconcile.Reconciler
	Webhooks   map[string]triggers.Receiver
	// These four are nil for a host that is not serving.
	Launcher *launch.Launcher
	MCP      *mcpserver.HTTP
	Console  *console.Console
	Metrics  http.Handler
	// Both tokens are the operator's. Only commands on this machine know LocalToken.
	Token, LocalToken string
	// Admitted, if set, is closed once the plugins have their sessions and their
	// hooks are known, and Loaded once each has started or failed.
	Admitted, Loaded <-chan struct{}
}

// Handler returns the routes.
func (a API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/webhooks/{name}", a.webhook)
	mux.Handle("POST /v1/ops/{op}", a.requireToken(a.operation))
	mux.Handle("/", a.requireToken(noRoute))
	for pattern, handle := range map[string]func(*http.Request) (any, error){
		"GET /v1/agents":                      a.agents,
		"DELETE /v1/agents/{id}":              a.endAgent,
		"GET /v1/agents/{id}/audit":           a.audit,
		"GET /v1/agents/{id}/conversations":   a.conversations,
		"GET /v1/agents/{id}/conversation":    a.conversation,
		"DELETE /v1/agents/{id}/conversation": a.deleteConversation,
		"GET /v1/turns":                       a.turns,
		"GET /v1/turns/{id}":                  a.turn,
		"GET /v1/turns/{id}/recording":        a.turnRecording,
		"GET /v1/plugins":                     a.plugins,
		"POST /v1/plugins/{id}/enable":        a.withProject(a.enablePlugin),
		"POST /v1/plugins/{id}/disable":       a.withProject(a.disablePlugin),
		"POST /v1/plugins/{id}/reload":        a.withProject(a.reloadPlugins),
		"POST /v1/plugins/reload":             a.withProject(a.reloadPlugins),
		"DELETE /v1/plugins/{id}":             a.withProject(a.uninstallPlugin),
		"GET /v1/plugins/{id}/logs":           a.pluginLogs,
		"GET /v1/catalog":                     a.withProject(a.catalog),
		"GET /v1/deliveries":                  a.deliveries,
		"GET /v1/dead-letters":                a.deadLetters,
		"POST /v1/dead-letters/{id}/retry":    a.retryDeadLetter,
		"DELETE /v1/dead-letters/{id}":        a.dropDeadLetter,
		"POST /v1/prune":                      a.prune,
		"GET /v1/tokens":                      a.tokens,
		"POST /v1/tokens":                     a.createToken,
		"DELETE /v1/tokens/{id}":              a.revokeToken,
		"POST " + inheritancePath:             a.inheritance,
		"POST " + handOverPath:                a.handOver,
	} {
		mux.Handle(pattern, a.requireToken(forOperator(handle)))
	}
	if a.MCP != nil {
		mux.HandleFunc("/mcp", a.mcp)
		mux.HandleFunc("GET /metrics", a.metrics)
		a.routeConsole(mux)
		mux.Handle("POST "+assistantPath, a.requireToken(forOperator(a.assistantRequest)))
	}
	a.routeRuns(mux)
	front := http.NewServeMux()
	front.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { probe(w, true, "ok") })
	front.HandleFunc("GET /readyz", a.ready)
	front.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// Requests wait until the hooks are known, since an earlier send would bypass them.
		if a.Admitted != nil && !closed(a.Admitted) {
			select {
			case <-a.Admitted:
			case <-a.Draining():
				refuse(w, ops.Closing())
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
	return front
}

func (a API) operation(r *http.Request, authenticated bus.Caller) (any, error) {
	caller, err := a.actor(r, authenticated)
	if err != nil {
		return nil, err
	}
	input, err := readBody(r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	request, err := ops.Parse(r.PathValue("op"), input)
	if err != nil {
		a.Ops.Note(caller, request, nil, err)
		return nil, err
	}
	return a.Ops.Do(r.Context(), caller, request)
}

func noRoute(r *http.Request, _ bus.Caller) (any, error) {
	return nil, abi.Errorf(abi.ErrNotFound, "there is no route %s %.200q; operations are POST /v1/ops/{op}", r.Method, r.URL.Path)
}
