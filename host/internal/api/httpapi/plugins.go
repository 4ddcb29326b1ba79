package httpapi

import (
	"math"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

// The bodies of the routes on plugins.
type (
	// Plugins answers GET /v1/plugins.
	Plugins struct {
		Plugins []lifecycle.AgentStatus `json:"plugins"`
		// Hosts lists the hosts that serve a PostgreSQL bus.
		Hosts []string `json:"hosts,omitzero"`
	}
	// Lines answers GET /v1/plugins/{id}/logs.
	Lines struct {
		Lines []lifecycle.Line `json:"lines"`
	}
)

func (a API) plugins(*http.Request) (any, error) {
	return Plugins{a.Plugins.Agents(), a.Cluster.Hosts()}, nil
}

func (a API) catalog(r *http.Request) (any, error) {
	return a.Reconciler.Inventory(r.Context(), r.URL.Query().Get("thorough") == "true")
}

func (a API) enablePlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Reconciler.SetEnabled(r.Context(), r.PathValue("id"), true)
}

func (a API) disablePlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Reconciler.SetEnabled(r.Context(), r.PathValue("id"), false)
}

func (a API) reloadPlugins(r *http.Request) (any, error) {
	return abi.Empty{}, a.Reconciler.Reload(r.Context(), r.PathValue("id"))
}

func (a API) uninstallPlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Reconciler.Uninstall(r.Context(), r.PathValue("id"))
}

func (a API) pluginLogs(r *http.Request) (any, error) {
	q := queryOf(r)
	cursor := q.number("cursor", 0, 0, math.MaxInt64)
	waitMs := q.number("waitMs", 0, 0, maxWaitMs)
	if q.err != nil {
		return nil, q.err
	}
	lines, err := a.Plugins.ReadLogs(r.Context(), a.Logs, r.PathValue("id"), cursor, time.Duration(waitMs)*time.Millisecond)
	return Lines{lines}, err
}

// withProject refuses a route that needs a project's files, if the host has none.
func (a API) withProject(handle func(*http.Request) (any, error)) func(*http.Request) (any, error) {
	if a.Reconciler != nil {
		return handle
	}
	return func(*http.Request) (any, error) {
		return nil, abi.Errorf(abi.ErrWrongState, `the program that embeds this host manages its plugins; "macp-host status" lists them`)
	}
}
