package egress

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// fetch makes a request and returns its last result, with the whole body.
func fetch(t *testing.T, c *Client, in abi.HTTPStartInput) (result abi.HTTPReadResult, err error) {
	rs := c.Begin()
	defer rs.End()
	started, err := rs.Start(t.Context(), bus.Caller{}, &in)
	var body []byte
	for err == nil && !result.Done {
		if ready, _ := rs.Ready([]string{started.RequestID}); len(ready) == 0 {
			<-rs.Updated()
		}
		result, err = rs.Read(started.RequestID)
		body = append(body, result.Body...)
	}
	result.Body = body
	return result, err
}

func TestResponseNamesTheAddressThatAnswered(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new?key="+r.Header.Get("X-Key")+"#part", http.StatusFound)
		}
	}))
	defer server.Close()
	origins, err := ParseOrigins([]string{server.URL}, true)
	require.NoError(t, err)
	c := NewClient(origins, []Secret{{Origin: origins[0].Origin, Header: "X-Key", Value: "0123456789abcdef"}})
	defer c.Close()
	for _, want := range []struct {
		path, redirect, final string
		redirected            bool
	}{
		{"/new#part", "follow", "/new", false},
		{"/old", "follow", "/new?key=****************", true},
		{"/old", "manual", "/old", false},
	} {
		got, err := fetch(t, c, abi.HTTPStartInput{Method: "GET", URL: server.URL + want.path, Redirect: want.redirect})
		require.NoError(t, err)
		assert.Equal(t, server.URL+want.final, got.URL)
		assert.Equal(t, want.redirected, got.Redirected)
	}
}
