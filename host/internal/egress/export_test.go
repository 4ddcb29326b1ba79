package egress

import (
	"context"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/macp-host/macp-host/abi"
)

// ResolveTo has every name lead to a server on loopback.
func (c *Client) ResolveTo(server *httptest.Server) {
	c.dial = func(d *net.Dialer, ctx context.Context, network, _ string) (net.Conn, error) {
		return d.DialContext(ctx, network, server.Listener.Addr().String())
	}
}

// Get returns a response's body.
func (c *Client) Get(t *testing.T, url string) (string, error) {
	result, err := fetch(t, c, abi.HTTPStartInput{Method: "GET", URL: url})
	return string(result.Body), err
}
