package httpapi

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
)

// The bodies of the routes on plugins.
type (
	// Plugins answers GET /v1/plugins.
	Plugins struct {
		Plugins []app.PluginInfo `json:"plugins"`
		// Hosts lists those that serve a PostgreSQL bus.
		Hosts []string `json:"hosts,omitzero"`
	}
	// Lines answers GET /v1/plugins/{id}/logs.
	Lines struct {
		Lines []reconcile.Line `json:"lines"`
	}
)

func (a API) plugins(*http.Request) (any, error) {
	return Plugins{a.Core.Plugins(), a.Core.Cluster.Hosts()}, nil
}

func (a API) catalog(r *http.Request) (any, error) {
	return a.Fleet.Inventory(r.Context(), r.URL.Query().Get("thorough") == "true")
}

func (a API) enablePlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Fleet.SetEnabled(r.Context(), r.PathValue("id"), true)
}

func (a API) disablePlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Fleet.SetEnabled(r.Context(), r.PathValue("id"), false)
}

func (a API) reloadPlugins(r *http.Request) (any, error) {
	return abi.Empty{}, a.Fleet.Reload(r.Context(), r.PathValue("id"))
}

func (a API) uninstallPlugin(r *http.Request) (any, error) {
	return abi.Empty{}, a.Fleet.Uninstall(r.Context(), r.PathValue("id"))
}

func (a API) pluginLogs(r *http.Request) (any, error) {
	cursor, err := number(r, "cursor", 0, 0, math.MaxInt64)
	waitMs, badWait := number(r, "waitMs", 0, 0, 60_000)
	if err := cmp.Or(err, badWait); err != nil {
		return nil, err
	}
	lines, err := a.Fleet.Logs(r.Context(), r.PathValue("id"), cursor, time.Duration(waitMs)*time.Millisecond)
	return Lines{lines}, err
}
