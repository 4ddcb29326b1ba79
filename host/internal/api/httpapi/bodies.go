package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

func readBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := abi.Errorf(abi.ErrTooLarge, "the input is over %d bytes", limit)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	input, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case errors.Is(err, errBudgetFull):
		return nil, err
	case err != nil:
		return nil, abi.Errorf(abi.ErrInvalid, "reading the input: %v", err)
	case int64(len(input)) > limit:
		return nil, tooLarge
	}
	return input, nil
}

// bufferBody reads a body for a library's handler, which would answer 400 if the budget refused it.
func bufferBody(r *http.Request, limit int64) error {
	body, err := readBody(r, limit)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

// Refusal is the body of every response other than 200.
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

const smallBody = 4096

func decodeBody[T any](r *http.Request, limit int64) (request T, err error) {
	body, err := readBody(r, limit)
	if err == nil {
		err = ops.Invalid(shape.Decode(body, &request))
	}
	return request, err
}
