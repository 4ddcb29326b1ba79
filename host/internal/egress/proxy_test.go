package egress

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testnet"
)

// proxied is a client behind a proxy on loopback, whose tunnels all lead to a server for api.test.
type proxied struct {
	*Client
	proxyLog *testenv.Log
	proxy    *testnet.Proxy
}

const proxyLogin = "Basic YW5uOnNlc2FtZQ=="

func behindProxy(t *testing.T, scheme string, byOperator bool, grant ...string) proxied {
	apiCertificate, proxyCertificate := testnet.NewCertificate(t, "api.test"), testnet.NewCertificate(t, "proxy.test")
	api := apiCertificate.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusFound)
			return
		}
		fmt.Fprintf(w, "%s %s [%s] [%s]", r.Proto, r.Host, r.Header.Get("Proxy-Authorization"), r.Header.Get("Authorization"))
	}), true)
	p := proxied{proxyLog: testenv.NewLog(t)}
	p.proxy = &testnet.Proxy{Target: api, Log: p.proxyLog}
	var proxy *httptest.Server
	if scheme == "https" {
		proxy = proxyCertificate.Serve(t, p.proxy, false)
	} else {
		proxy = httptest.NewServer(p.proxy)
		t.Cleanup(proxy.Close)
	}
	t.Setenv("HTTPS_PROXY", scheme+"://ann:sesame@proxy.test:3128")
	t.Setenv("HTTP_PROXY", scheme+"://ann:sesame@proxy.test:3128")

	origins, err := ParseOrigins(grant, byOperator)
	require.NoError(t, err)
	secret := Secret{Origin: Origin{"https", "api.test", "443"}, Header: "Authorization", Value: "0123456789abcdef"}
	p.Client = NewClient(origins, []Secret{secret})
	t.Cleanup(p.Close)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(apiCertificate.Cert + proxyCertificate.Cert))
	p.anywhere.TLSClientConfig.RootCAs = roots
	p.dial = func(d *net.Dialer, ctx context.Context, network, address string) (net.Conn, error) {
		if address != "proxy.test:3128" {
			return nil, errors.New("dialled directly")
		}
		return d.DialContext(ctx, network, proxy.Listener.Addr().String())
	}
	p.resolvesTo()
	return p
}

// resolvesTo sets what every name resolves to. With no addresses, no name resolves.
func (p proxied) resolvesTo(texts ...string) {
	p.lookup = func(context.Context, string, string) (addresses []netip.Addr, err error) {
		if len(texts) == 0 {
			return nil, errors.New("no such host")
		}
		for _, text := range texts {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		return addresses, nil
	}
}

func TestProxyCarriesRequestsAndSeesNoSecret(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		for byOperator, tunnelTo := range map[bool]string{true: "api.test:443", false: "203.0.113.7:443"} {
			t.Run(scheme+" to "+tunnelTo, func(t *testing.T) {
				p := behindProxy(t, scheme, byOperator, "https://api.test")
				if !byOperator {
					p.resolvesTo("10.0.0.1", "2001:db8::1", "::ffff:203.0.113.7")
				}
				result, err := fetch(t, p.Client, abi.HTTPStartInput{Method: "GET", URL: "https://api.test/old"})
				require.NoError(t, err)
				assert.Equal(t, "HTTP/2.0 api.test [] [****************]", string(result.Body))
				assert.Equal(t, "https://api.test/new", result.URL)
				assert.True(t, result.Redirected)
				assert.Regexp(t, `^(CONNECT `+tunnelTo+` \[`+proxyLogin+`\] \[\]\n)+$`, p.proxyLog.String())
			})
		}
	}
}

func TestProxyDoesNotLiftTheRuleOnPrivateAddresses(t *testing.T) {
	p := behindProxy(t, "http", false, "https://api.test", "http://api.test", "https://*.wild.test")
	refusal := func(url string) string {
		_, err := p.Get(t, url)
		require.Error(t, err)
		return err.Error()
	}
	assert.Regexp(t, `cannot check that the name is public.*write "https://api.test" under`, refusal("https://api.test"))
	p.resolvesTo("10.0.0.1", "::1")
	assert.Contains(t, refusal("https://api.test"), "api.test leads to a private address")
	assert.Contains(t, refusal("https://a.wild.test"), "a.wild.test leads to a private address")
	p.resolvesTo("203.0.113.7")
	assert.Contains(t, refusal("http://api.test"), "the proxy could take it to a private address")
	assert.Empty(t, p.proxyLog.String())

	assert.Contains(t, refusal("https://a.wild.test"), "certificate is valid for api.test, not a.wild.test")
	p.proxy.Target = nil
	assert.Regexp(t, `the proxy refused a tunnel to 203.0.113.7:443 with 403 Forbidden.*write "https://api.test" under`,
		refusal("https://api.test"))
}

func TestProxyLoginIsMaskedInResponses(t *testing.T) {
	p := behindProxy(t, "http", true, "http://api.test")
	answer, err := p.Get(t, "http://api.test/page")
	require.NoError(t, err)
	assert.Contains(t, p.proxyLog.String(), proxyLogin)
	assert.Equal(t, "GET http://api.test/page [Basic "+strings.Repeat("*", 16)+"] []\n", answer)
}

func TestNoProxyAndLoopbackAreReachedDirectly(t *testing.T) {
	t.Setenv("NO_PROXY", "other.test,.inner.test")
	grant := []string{"https://a.inner.test", "http://localhost:1", "https://127.0.0.1:1"}
	for _, byOperator := range []bool{true, false} {
		p := behindProxy(t, "http", byOperator, grant...)
		for _, url := range grant {
			_, err := p.Get(t, url)
			assert.ErrorContains(t, err, "dialled directly", url)
		}
		assert.Empty(t, p.proxyLog.String())
	}
}
