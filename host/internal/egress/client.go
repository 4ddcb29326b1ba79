// Package egress makes a plugin's HTTP requests: only to granted origins, with
// secrets that the host adds and the guest never sees.
package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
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
	// dial and lookup are a test's way to resolve names.
	dial   func(d *net.Dialer, ctx context.Context, network, address string) (net.Conn, error)
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// NewClient returns a client for a grant. It uses the proxies that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name.
func NewClient(origins Origins, secrets []Secret) *Client {
	c := &Client{
		origins: origins, secrets: secrets, proxyFor: httpproxy.FromEnvironment().ProxyFunc(),
		dial: (*net.Dialer).DialContext, lookup: net.DefaultResolver.LookupNetIP,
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
		TLSClientConfig: new(tls.Config), ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns: maxOpen, MaxIdleConnsPerHost: maxOpen, IdleConnTimeout: time.Minute,
	}
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.anywhere.CloseIdleConnections()
	c.publicOnly.CloseIdleConnections()
}

// Permit refuses a URL whose origin is not granted.
func (c *Client) Permit(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err == nil {
		_, err = c.permit(u)
	} else {
		err = invalid("url", "is not a URL")
	}
	return err
}

func (c *Client) permit(u *url.URL) (Origin, error) {
	origin, ok := originOf(u)
	switch {
	case !ok:
		return origin, invalid("url", "must be http or https, with a host in ASCII")
	case !c.origins.Cover(origin):
		return origin, abi.Errorf(abi.ErrForbidden, "origin %.200q is not granted; it needs permissions.http", origin).With("grant", "http")
	}
	return origin, nil
}

func invalid(field, problem string) error {
	return abi.Errorf(abi.ErrInvalid, "%s %s", field, problem).With("field", field)
}

// ownHeaders are the host's to set. A guest's Host could reach another site at
// the same address, and its Accept-Encoding could have a secret echoed in a form
// that is not blanked.
var ownHeaders = []string{
	"Host", "Content-Length", "Accept-Encoding", "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// ValidHeader reports whether a guest or a secret may set a header.
func ValidHeader(name, value string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) && !slices.Contains(ownHeaders, http.CanonicalHeaderKey(name))
}

func newRequest(ctx context.Context, in *abi.HTTPStartInput) (*http.Request, error) {
	method := strings.ToUpper(in.Method)
	request, err := http.NewRequestWithContext(ctx, method, in.URL, bytes.NewReader(in.Body))
	if err != nil || method == http.MethodConnect || method == http.MethodTrace {
		return nil, invalid("method", "is not one that a plugin may use")
	}
	size := 0
	for name, value := range in.Headers {
		switch size += len(name) + len(value) + len(": \r\n"); {
		case size > maxHeaderBytes:
			return nil, abi.Errorf(abi.ErrTooLarge, "headers has over %d bytes", maxHeaderBytes).With("field", "headers")
		case ValidHeader(name, value):
			request.Header.Add(name, value)
		case !slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
			return nil, invalid("headers", "has a name or a value that HTTP cannot carry")
		}
	}
	return request, nil
}

// Gate is told of each request and redirect before it is made.
type Gate interface {
	// Admit counts and records one, or refuses it. Finish takes what came of it.
	Admit(ctx context.Context, line string) (finish func(outcome string), err error)
	// Pace waits until it may go out.
	Pace(ctx context.Context) error
}

// hops is the transport of one request and its redirects.
type hops struct {
	*Client
	gate               Gate
	blanker            blanker
	manual, sentSecret bool
	// finish is that of the hop in progress.
	finish func(outcome string)
}

func (h *hops) admit(r *http.Request) error {
	// Without the user's name, which could be made to look like another host.
	origin, _ := originOf(r.URL)
	finish, err := h.gate.Admit(r.Context(), r.Method+" "+origin.String()+r.URL.RequestURI())
	if err == nil {
		h.finish = finish
	}
	return err
}

// conclude gives the hop in progress its outcome.
func (h *hops) conclude(outcome string) {
	if h.finish != nil {
		h.finish(outcome)
		h.finish = nil
	}
}

func (h *hops) do(r *http.Request) (*http.Response, error) {
	client := http.Client{Transport: h, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if h.manual {
			return http.ErrUseLastResponse
		} else if len(via) > maxRedirects {
			return errors.New("there were too many redirects")
		}
		if _, err := h.permit(next.URL); err != nil {
			refusal, _ := errors.AsType[*abi.Error](err)
			return abi.Errorf(abi.ErrForbidden, "a redirect was not followed: %s", refusal.Message).With("grant", "http")
		}
		h.conclude(statusLine(next.Response))
		return h.admit(next)
	}}
	return client.Do(r)
}

// RoundTrip adds the secrets to a copy of the request, so that no redirect inherits them.
func (h *hops) RoundTrip(r *http.Request) (*http.Response, error) {
	origin, err := h.permit(r.URL)
	if err == nil {
		err = h.gate.Pace(r.Context())
	}
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	for _, s := range h.secrets {
		if s.Origin == origin {
			r.Header.Set(s.Header, s.Prefix+s.Value)
			r.Header.Del("Range") // an echo could be fetched in slices too short to recognise
			h.sentSecret = true
		}
	}
	response, err := h.send(r, origin)
	if errors.Is(err, errPrivate) {
		return nil, privateRefusal(origin)
	} else if err != nil {
		return nil, err
	}
	// Here, before a Location is followed.
	for _, values := range response.Header {
		for i := range values {
			values[i] = h.blanker.blank(values[i])
		}
	}
	if encoding := response.Header.Get("Content-Encoding"); h.sentSecret && encoding != "" && encoding != "identity" && response.Body != http.NoBody {
		return nil, errors.Join(errors.New("the response is in an encoding that was not asked for, and could hide a secret"), response.Body.Close())
	}
	return response, nil
}
