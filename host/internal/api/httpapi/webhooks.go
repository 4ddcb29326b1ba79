package httpapi

import (
	"errors"
	"net/http"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/triggers"
)

// isWebhook reports whether a request is for a webhook, the only route that reads a body without a token.
func isWebhook(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v1/webhooks/") }

// webhook logs what it refuses, since the event is lost unless its sender tries again.
func (a API) webhook(w http.ResponseWriter, r *http.Request) {
	receiver, known := a.Webhooks[r.PathValue("name")]
	if !known {
		err := abi.Errorf(abi.ErrNotFound, "there is no such webhook")
		logRefusal(r, "unknown webhooks", err)
		refuse(w, err)
		return
	}
	body, err := readBody(r, triggers.MaxBodyBytes(r.Header))
	var answer any
	if err == nil {
		answer, err = receiver.Receive(r.Context(), a.Ops, r.Header, body)
	}
	if err != nil {
		logRefusal(r, r.PathValue("name"), err)
	}
	switch {
	case errors.As(err, new(triggers.UnverifiedError)):
		respond(w, http.StatusUnauthorized, Refusal{abi.Errorf(abi.ErrForbidden, "%v", err)})
	case err != nil:
		refuse(w, err)
	case answer != nil:
		respond(w, http.StatusOK, answer)
	}
}
