package main

import (
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

const hookURL = "https://hooks.example/made-up"

func withWebhook(t *testing.T, format string, answer http.HandlerFunc) *macptest.Host {
	return macptest.New(t, macptest.Options{Config: map[string]string{"url": hookURL, "format": format}, HTTP: answer})
}

func TestFormats(t *testing.T) {
	m := macp.Message{
		DeliveryID: "d1", MessageID: "m1", From: macp.Sender{AgentID: "<@ann>", SessionID: "s1"}, ChannelID: new("ops"), Type: "alert",
		Priority: macp.Steering, ContentType: "text/plain", Content: "<!channel> &lt;", Timestamp: "2026-06-01T09:00:07.013Z",
	}
	for format, want := range map[string]string{
		"slack": `{"text": "&lt;@ann&gt; in ops: &lt;!channel&gt; &amp;lt;"}`,
		"json": `{"messageId": "m1", "from": "<@ann>", "channelId": "ops", "type": "alert", "priority": 2,
			"contentType": "text/plain", "content": "<!channel> &lt;", "timestamp": "2026-06-01T09:00:07.013Z"}`,
	} {
		var body []byte
		h := withWebhook(t, format, func(w http.ResponseWriter, r *http.Request) {
			got := []string{r.Method, r.URL.String(), r.Header.Get("Content-Type"), r.Header.Get("Idempotency-Key")}
			assert.Equal(t, []string{"POST", hookURL, "application/json", "d1"}, got)
			body, _ = io.ReadAll(r.Body)
			w.WriteHeader(http.StatusNoContent)
		})
		assert.Zero(t, h.Deliver(m))
		assert.JSONEq(t, want, string(body))
	}
}

func TestOnlySomeStatusesAreRetried(t *testing.T) {
	for status, permanent := range map[int]bool{304: true, 400: true, 404: true, 429: false, 500: false, 503: false} {
		result := withWebhook(t, "json", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "soon")
			http.Error(w, "cannot POST "+r.URL.Path, status)
		}).Deliver(macp.Message{})
		require.Error(t, result.Err, status)
		assert.NotContains(t, result.Err.Error(), "made-up")
		assert.Equal(t, permanent, result.Permanent, status)
	}
}

func TestRetryAfterHoldsBackEveryMessage(t *testing.T) {
	date := time.Now().Add(30 * time.Minute).UTC().Format(http.TimeFormat)
	for header, want := range map[string]time.Duration{"600": 10 * time.Minute, date: 30 * time.Minute, "4000000000": time.Hour} {
		requests := 0
		h := withWebhook(t, "json", func(w http.ResponseWriter, _ *http.Request) {
			requests++
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		for range 2 {
			result := h.Deliver(macp.Message{})
			require.NotNil(t, result.RetryAfter, header)
			assert.InDelta(t, want, *result.RetryAfter, float64(time.Minute), header)
		}
		assert.Equal(t, 1, requests)
	}
	delay, _ := parseRetryAfter("0")
	assert.Equal(t, time.Second, delay)
}

func TestNoAnswerIsRetried(t *testing.T) {
	for want, failure := range map[string]error{"did not answer in 30s": nil, "MACP_ERR_UNAVAILABLE": macp.ErrUnavailable} {
		result := macptest.New(t, macptest.Options{
			Config: map[string]string{"url": hookURL},
			HTTP:   http.NotFoundHandler(),
			Stubs: map[string]func(json.RawMessage) (any, error){
				"http_read": func(json.RawMessage) (any, error) { return macp.HTTPReadResult{}, failure },
			},
		}).Deliver(macp.Message{})
		assert.ErrorContains(t, result.Err, want)
		assert.False(t, result.Permanent)
	}
}
