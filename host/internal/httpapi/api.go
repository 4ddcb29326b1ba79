// Package httpapi is the HTTP door: operations for agents, and the routes that
// the operator's commands use.
package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/console"
	"github.com/macp-host/macp-host/host/internal/core"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/fleet"
	"github.com/macp-host/macp-host/host/internal/launch"
	"github.com/macp-host/macp-host/host/internal/mcpserver"
	"github.com/macp-host/macp-host/host/internal/triggers"
	"github.com/macp-host/macp-host/internal/shape"
)

// AgentHeader names the agent that the operator acts as.
const AgentHeader = "Macp-Agent"

// API serves a host.
type API struct {
	Core     *core.Core
	Fleet    *fleet.Fleet
	Webhooks map[string]triggers.Receiver
	// These four are nil for a host that is not serving.
	Launcher *launch.Launcher
	MCP      *mcpserver.HTTP
	Console  *console.Console
	Metrics  http.Handler
	// Both are the operator's. Only commands on this machine know LocalToken.
	Token, LocalToken string
	// Admitted, if set, is closed once the plugins have their sessions and their
	// hooks are known, and Loaded once each has started or failed.
	Admitted, Loaded <-chan struct{}
}

// Handler returns the routes.
func (a API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/webhooks/{name}", a.webhook)
	mux.Handle("POST /v1/ops/{op}", a.guard(a.operation))
	mux.Handle("/", a.guard(noRoute))
	for pattern, handle := range map[string]func(*http.Request) (any, error){
		"GET /v1/agents":                   a.agents,
		"DELETE /v1/agents/{id}":           a.endAgent,
		"GET /v1/agents/{id}/audit":        a.audit,
		"GET /v1/plugins":                  a.plugins,
		"POST /v1/plugins/{id}/enable":     a.enablePlugin,
		"POST /v1/plugins/{id}/disable":    a.disablePlugin,
		"POST /v1/plugins/{id}/reload":     a.reloadPlugins,
		"POST /v1/plugins/reload":          a.reloadPlugins,
		"DELETE /v1/plugins/{id}":          a.uninstallPlugin,
		"GET /v1/plugins/{id}/logs":        a.pluginLogs,
		"GET /v1/catalog":                  a.catalog,
		"GET /v1/deliveries":               a.deliveries,
		"GET /v1/dead-letters":             a.deadLetters,
		"POST /v1/dead-letters/{id}/retry": a.retryDeadLetter,
		"DELETE /v1/dead-letters/{id}":     a.dropDeadLetter,
		"POST /v1/prune":                   a.prune,
		"GET /v1/tokens":                   a.tokens,
		"POST /v1/tokens":                  a.createToken,
		"DELETE /v1/tokens/{id}":           a.revokeToken,
	} {
		mux.Handle(pattern, a.guard(forOperator(handle)))
	}
	if a.MCP != nil {
		mux.HandleFunc("/mcp", a.mcp)
		mux.HandleFunc("GET /metrics", a.metrics)
		a.routeConsole(mux)
		mux.Handle("POST "+deskPath, a.guard(forOperator(a.desk)))
	}
	a.routeRuns(mux)
	front := http.NewServeMux()
	front.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { probe(w, true, "ok") })
	front.HandleFunc("GET /readyz", a.ready)
	front.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// A send that came sooner would pass no hook.
		if a.Admitted != nil && !closed(a.Admitted) {
			select {
			case <-a.Admitted:
			case <-a.Core.Draining():
				refuse(w, abi.Errorf(abi.ErrUnavailable, "the host is shutting down"))
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
	return front
}

func probe(w http.ResponseWriter, ok bool, status string) {
	code := http.StatusServiceUnavailable
	if ok {
		code = http.StatusOK
	}
	respond(w, code, map[string]any{"ok": ok, "service": "macp-host", "status": status})
}

func (a API) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	switch {
	case closed(a.Core.Draining()):
		probe(w, false, "stopping")
	case a.Core.Ping(ctx) != nil:
		probe(w, false, "no database") // anyone may ask, so the cause is in the log alone
	case closed(a.Loaded):
		probe(w, true, "ready")
	default:
		probe(w, false, "starting")
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (a API) operation(r *http.Request, agent *bus.Caller) (any, error) {
	caller, err := a.actor(r, agent)
	if err != nil {
		return nil, err
	}
	input, err := readBody(r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	request, err := dispatch.Parse(r.PathValue("op"), input)
	if err != nil {
		a.Core.Dispatcher.Note(caller, request, nil, err)
		return nil, err
	}
	return a.Core.Dispatcher.Do(r.Context(), caller, request)
}

func readBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := abi.Errorf(abi.ErrTooLarge, "the input is over %d bytes", limit)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	input, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return nil, abi.Errorf(abi.ErrInvalid, "reading the input: %v", err)
	case int64(len(input)) > limit:
		return nil, tooLarge
	}
	return input, nil
}

func noRoute(r *http.Request, _ *bus.Caller) (any, error) {
	return nil, abi.Errorf(abi.ErrNotFound, "there is no route %s %.200q; operations are POST /v1/ops/{op}", r.Method, r.URL.Path)
}

// Refusal is the body of every answer but 200.
type Refusal struct {
	Error *abi.Error `json:"error"`
}

var statuses = map[abi.Code]int{
	abi.ErrInvalid:                 http.StatusBadRequest,
	abi.ErrForbidden:               http.StatusForbidden,
	abi.ErrSenderNotMember:         http.StatusForbidden,
	abi.ErrNotFound:                http.StatusNotFound,
	abi.ErrDestinationUnknown:      http.StatusNotFound,
	abi.ErrChannelNotFound:         http.StatusNotFound,
	abi.ErrDeliveryNotFound:        http.StatusNotFound,
	abi.ErrTooLarge:                http.StatusRequestEntityTooLarge,
	abi.ErrQueueFullRejectIncoming: http.StatusTooManyRequests,
	abi.ErrRateLimited:             http.StatusTooManyRequests,
	abi.ErrToolFailed:              http.StatusUnprocessableEntity,
	abi.ErrUnavailable:             http.StatusServiceUnavailable,
	abi.ErrInternal:                http.StatusInternalServerError,
}

func refuse(w http.ResponseWriter, err error) {
	refusal := abi.Errorf(abi.ErrInternal, "%v", err)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		refusal.ReasonCode = abi.ErrUnavailable
	}
	errors.As(err, &refusal)
	status, ok := statuses[refusal.ReasonCode]
	if !ok {
		status = http.StatusConflict // the rest are about the state of a session or a delivery
	}
	respond(w, status, Refusal{refusal})
}

func jsonHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

func respond(w http.ResponseWriter, status int, body any) {
	jsonHeaders(w)
	w.WriteHeader(status)
	_, _ = w.Write(append(shape.Encode(body), '\n'))
}
