package egress

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
)

// send is the end of the chain. It makes a request, directly or through the proxy that the environment names for it.
func (c *Client) send(r *Request) (*http.Response, error) {
	response, err := c.route(r)
	if errors.Is(err, errPrivate) {
		return nil, privateRefusal(r.Origin)
	}
	return response, err
}

func (c *Client) route(r *Request) (*http.Response, error) {
	proxy, err := c.proxyFor(r.HTTP.URL)
	switch {
	case err != nil:
		return nil, err
	case proxy != nil && r.Origin.scheme == "http":
		return c.sendPlainToProxy(r, proxy)
	case c.origins.mayBePrivate(r.Origin):
		return c.anywhere.RoundTrip(r.HTTP)
	case proxy != nil:
		return c.tunnelToPublic(r.HTTP, r.Origin, proxy)
	}
	return c.publicOnly.RoundTrip(r.HTTP)
}

// sendPlainToProxy hands a plain HTTP request to the proxy, which reads all of it and resolves its name.
func (c *Client) sendPlainToProxy(r *Request, proxy *url.URL) (*http.Response, error) {
	origin := r.Origin
	if slices.ContainsFunc(c.secrets, func(s Secret) bool { return s.Origin == origin }) {
		problem := fmt.Sprintf("is plain http, so the proxy could read the secret; use https, or add %.200s to NO_PROXY", origin.host)
		return nil, invalid("url", problem)
	}
	if !c.origins.mayBePrivate(origin) {
		return nil, invalid("url", "is plain http, so the proxy could take it to a private address; use https, or "+howToAllow(origin))
	}
	// A proxy's error page may quote the request, with the login that the transport adds to it.
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
		r.exchange.spellings = append(slices.Clip(r.exchange.spellings), spell(login))
	}
	return c.anywhere.RoundTrip(r.HTTP)
}

// tunnelToPublic asks the proxy for a tunnel to an address that was checked here.
// Given the name, the proxy could resolve it to a private address.
func (c *Client) tunnelToPublic(r *http.Request, origin Origin, proxy *url.URL) (*http.Response, error) {
	address, err := c.publicAddress(r.Context(), origin)
	if err != nil {
		return nil, err
	}
	// The transport is for this request alone, since it holds the name that the certificate must have.
	transport := c.anywhere.Clone()
	transport.DisableKeepAlives = true
	transport.TLSClientConfig.ServerName = origin.host
	transport.Proxy = http.ProxyURL(proxy)
	transport.OnProxyConnectResponse = func(ctx context.Context, proxy *url.URL, request *http.Request, response *http.Response) error {
		if err := checkTunnel(ctx, proxy, request, response); err != nil {
			return fmt.Errorf("%w; if it wants the name and not the address, %s", err, howToAllow(origin))
		}
		return nil
	}
	// This is used only to reach an https:// proxy, whose certificate has another name.
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := transport.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, transport.TLSHandshakeTimeout)
		defer cancel()
		secure := tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: transport.TLSClientConfig.RootCAs})
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secure, nil
	}
	pinned := r.Clone(r.Context())
	pinned.Host = r.URL.Host
	pinned.URL.Host = net.JoinHostPort(address.String(), origin.port)
	response, err := transport.RoundTrip(pinned)
	if err != nil {
		return nil, err
	}
	response.Request = r
	return response, nil
}

// publicAddress prefers IPv4, which any proxy can reach.
func (c *Client) publicAddress(ctx context.Context, origin Origin) (netip.Addr, error) {
	addresses, err := c.lookup(ctx, "ip", origin.host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the host cannot check that the name is public: %w; to let the proxy resolve it, %s",
			err, howToAllow(origin))
	}
	addresses = slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !isPublic(a) })
	if len(addresses) == 0 {
		return netip.Addr{}, errPrivate
	}
	firstV4 := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Unmap().Is4() })
	return addresses[max(firstV4, 0)].Unmap(), nil
}

// checkTunnel names the proxy as the cause. The transport's own error is a bare "Forbidden".
func checkTunnel(_ context.Context, _ *url.URL, request *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy refused a tunnel to %s with %s", request.Host, statusLine(response))
	}
	return nil
}
