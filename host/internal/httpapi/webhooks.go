package httpapi

import (
	"errors"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/triggers"
)

func (a API) webhook(w http.ResponseWriter, r *http.Request) {
	receiver, known := a.Webhooks[r.PathValue("name")]
	if !known {
		refuse(w, abi.Errorf(abi.ErrNotFound, "there is no such webhook"))
		return
	}
	body, err := readBody(r, triggers.MaxBodyBytes)
	var receipt triggers.Receipt
	if err == nil {
		receipt, err = receiver.Receive(r.Context(), a.Core.Dispatcher, r.Header, body)
	}
	switch {
	case errors.Is(err, triggers.ErrSignature):
		respond(w, http.StatusUnauthorized, Refusal{triggers.ErrSignature})
	case err != nil:
		refuse(w, err)
	default:
		respond(w, http.StatusOK, receipt)
	}
}
