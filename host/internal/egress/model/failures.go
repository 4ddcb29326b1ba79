package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/internal/clip"
)

// maxDetailBytes bounds how much of a provider's error goes into a reason.
const maxDetailBytes = 500

// failure is why one try has failed.
type failure struct {
	Failure
	// temporary says that the same request may succeed in a moment.
	temporary bool
	// badKey says that the guest must not see the response, which often quotes a part of the key.
	badKey bool
	// status and detail are the provider's. The status of an error inside a stream is the one that it stands for.
	status int
	detail string
}

func (f *failure) mayBeThePrompt() bool { return !f.badKey && f.status != http.StatusTooManyRequests }

// classifyError classifies a try that got no complete response.
func classifyError(err *abi.Error, origin egress.Origin) *failure {
	f := &failure{Failure: Failure{Reason: "calling the model: " + err.Message}}
	switch {
	case errors.Is(err, abi.ErrForbidden):
		f.Reason += fmt.Sprintf("; in macp.yaml, add to this plugin's entry: permissions: {http: [%q]}", origin)
		f.Permanent = true
	case errors.Is(err, abi.ErrTooLarge), errors.Is(err, abi.ErrInvalid):
		f.Permanent = true
	case errors.Is(err, abi.ErrUnavailable):
		f.temporary = true
	}
	return f
}

// classifyResponse returns nil for a success.
func classifyResponse(t *try, origin egress.Origin) *failure {
	problem := errorIn(t.events)
	f := &failure{status: t.head.StatusCode}
	what := fmt.Sprint("answered with status ", f.status)
	if f.status < http.StatusMultipleChoices {
		if problem == nil {
			return nil
		}
		f.status = statusOf(problem)
		what = "ended its answer with an error"
	}
	// Gemini answers a bad key with a 400.
	if f.status == http.StatusUnauthorized || problem.text("details", 0, "reason") == "API_KEY_INVALID" {
		f.Reason = fmt.Sprintf("the model's API wants a valid key (status %d); in macp.yaml, this plugin's entry needs secrets: [{%s}], "+
			"and the host needs the key in that variable", f.status, fmt.Sprintf(t.prompt.api.secret, origin))
		f.Permanent = true
		f.badKey = true
		return f
	}
	f.detail = cmp.Or(problem.text("message"), problem.text(), string(t.body))
	f.Reason = fmt.Sprintf("the model's API %s: %s", what, clip.WithEllipsis(f.detail, maxDetailBytes))
	f.detail += " " + problem.text("code")
	switch f.status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		f.temporary = true
	default:
		f.temporary = f.status >= http.StatusInternalServerError
	}
	f.Permanent = !f.temporary
	if f.temporary {
		f.RetryAfter = retryDelay(t.head.Header, problem)
	}
	return f
}

// errorIn returns the error that a response reports, or nil. A stream that began with a 200 may end in one.
func errorIn(events []*node) *node {
	for _, event := range events {
		for _, problem := range []*node{event.get("error"), event.get("response", "error")} {
			if problem.text("message") != "" || problem.text() != "" {
				return problem
			}
		}
		if event.text("type") == "error" || event.text("object") == "error" {
			return event
		}
	}
	return nil
}

// statusOf returns the status that an error inside a successful response stands for.
func statusOf(problem *node) int {
	code := int(problem.count("code"))
	kind := problem.text("type") + " " + problem.text("code")
	switch {
	case code >= 400 && code < 600:
		return code
	case strings.Contains(kind, "rate_limit"):
		return http.StatusTooManyRequests
	case strings.Contains(kind, "invalid"), strings.Contains(kind, "context_length"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// retryDelay returns how long a provider asks to wait, or 0. The bounds keep a faulty server from making the plugin spin or stall.
func retryDelay(header http.Header, problem *node) time.Duration {
	bound := func(delay time.Duration) time.Duration { return min(max(delay, time.Second), time.Hour) }
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return bound(time.Duration(min(ms, 1e9)) * time.Millisecond)
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return bound(time.Duration(min(seconds, 1e6) * float64(time.Second)))
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return bound(time.Until(date))
	}
	for _, detail := range problem.get("details").items() { // Gemini's RetryInfo
		if delay, err := time.ParseDuration(detail.text("retryDelay")); err == nil {
			return bound(delay)
		}
	}
	return 0
}

// forbidRetry tells a model's client not to retry, since the host has done that.
func forbidRetry(header http.Header) {
	header.Del("Retry-After")
	header.Del("Retry-After-Ms")
	header.Set("X-Should-Retry", "false")
}

// errorResponse returns an error in a form that the clients of all the APIs read.
func errorResponse(r *http.Request, status int, reason string) *http.Response {
	body := object("error", object("message", reason)).encode()
	header := http.Header{"Content-Type": {"application/json"}}
	forbidRetry(header)
	return &http.Response{
		StatusCode:    status,
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       r,
	}
}
