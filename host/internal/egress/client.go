package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"

	"github.com/macp-host/macp-host/abi"
)

const (
	maxHeaderBytes = 64 << 10
	maxRedirects   = 5
)

// Client is what the agents of one plugin share. It keeps no cookies.
type Client struct {
	origins   Origins
	secrets   []Secret
	spellings []spelling
	// started numbers the requests, so that one left over from an earlier call is never taken for a new one.
	started atomic.Uint64
	// proxyFor returns nil for a URL that is reached directly.
	proxyFor func(*url.URL) (*url.URL, error)
	// anywhere is for origins that may be private. publicOnly is for the rest, when they need no proxy.
	anywhere, publicOnly *http.Transport
	// dial and lookup are replaced in tests.
	dial   func(d *net.Dialer, ctx context.Context, network, address string) (net.Conn, error)
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// NewClient returns a client for a grant. It uses the proxies that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name.
func NewClient(origins Origins, secrets []Secret) *Client {
	c := &Client{
		origins:  origins,
		secrets:  secrets,
		proxyFor: httpproxy.FromEnvironment().ProxyFunc(),
		dial:     (*net.Dialer).DialContext,
		lookup:   net.DefaultResolver.LookupNetIP,
	}
	for _, s := range secrets {
		if !s.Shown {
			c.spellings = append(c.spellings, spellings(s.Value)...)
		}
	}
	c.publicOnly = c.newTransport(&net.Dialer{Control: onlyPublic})
	c.anywhere = c.newTransport(&net.Dialer{})
	c.anywhere.Proxy = func(r *http.Request) (*url.URL, error) { return c.proxyFor(r.URL) }
	c.anywhere.OnProxyConnectResponse = checkTunnel
	return c
}

func (c *Client) newTransport(d *net.Dialer) *http.Transport {
	d.Timeout = 30 * time.Second
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.dial(d, ctx, network, address)
		},
		TLSClientConfig:        new(tls.Config),
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           maxOpen,
		MaxIdleConnsPerHost:    maxOpen,
		IdleConnTimeout:        time.Minute,
	}
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.anywhere.CloseIdleConnections()
	c.publicOnly.CloseIdleConnections()
}

func invalid(field, problem string) *abi.Error {
	return abi.Errorf(abi.ErrInvalid, "%s %s", field, problem).With("field", field)
}

// reservedHeaders may be set only by the host. A guest's Host could reach another site at
// the same address, and its Accept-Encoding could have a secret echoed in a form
// that is not masked.
var reservedHeaders = []string{
	"Host", "Content-Length", "Accept-Encoding", "Connection", "Keep-Alive",
	"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// ValidHeader reports whether a guest or a secret may set a header.
func ValidHeader(name, value string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) &&
		!slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name))
}

func newRequest(ctx context.Context, in *abi.HTTPStartInput) (*http.Request, error) {
	if _, err := url.Parse(in.URL); err != nil {
		return nil, invalid("url", "is not a URL")
	}
	method := strings.ToUpper(in.Method)
	request, err := http.NewRequestWithContext(ctx, method, in.URL, bytes.NewReader(in.Body))
	if err != nil || method == http.MethodConnect || method == http.MethodTrace {
		return nil, invalid("method", "is not one that a plugin may use")
	}
	size := 0
	for name, value := range in.Headers {
		size += len(name) + len(value) + len(": \r\n")
		switch {
		case size > maxHeaderBytes:
			return nil, abi.Errorf(abi.ErrTooLarge, "headers has over %d bytes", maxHeaderBytes).With("field", "headers")
		case ValidHeader(name, value):
			request.Header.Add(name, value)
		case !slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name)):
			return nil, invalid("headers", "has a name or a value that HTTP cannot carry")
		}
	}
	return request, nil
}
