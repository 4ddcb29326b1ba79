package httpapi

import (
	"context"
	"net/http"
	"time"
)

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
	case closed(a.Draining()):
		probe(w, false, "stopping")
	case a.Maintenance.Ping(ctx) != nil:
		probe(w, false, "no database") // anyone may ask, so the cause is only logged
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
