package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
)

// ownNames holds the names by which the host may be reached. It stops DNS rebinding
// and cross-site requests, which have some other name in the header Host or Origin.
type ownNames struct {
	listen      string
	allowed     []string
	certificate *certificate
	// anyAddress is for a host beyond loopback, which cannot know its address behind a NAT.
	anyAddress bool
}

func hostname(hostport string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
}

func (n ownNames) isAllowed(name string) bool {
	return slices.ContainsFunc(n.allowed, func(allowed string) bool { return hostname(allowed) == name })
}

func (n ownNames) hasHost(hostport string) bool {
	name := hostname(hostport)
	if address, err := netip.ParseAddr(name); err == nil && (n.anyAddress || address.IsLoopback()) {
		return true
	}
	return name != "" && (name == "localhost" || name == hostname(n.listen) || n.isAllowed(name) ||
		n.certificate != nil && n.certificate.leaf().VerifyHostname(name) == nil)
}

// hasOrigin also accepts an allowed name, since a proxy may put its upstream's name in Host.
func (n ownNames) hasOrigin(origin, hostport string) bool {
	from, err := url.Parse(origin)
	return err == nil && from.Host != "" && (strings.EqualFold(from.Host, hostport) || n.isAllowed(hostname(from.Host)))
}

func (n ownNames) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case origin != "" && !n.hasOrigin(origin, r.Host):
			refuse(w, abi.Errorf(abi.ErrForbidden, "pages from %.256q may not use this host", origin))
		// Probes reveal nothing, and webhooks are signed. Both come under names that the operator does not choose.
		case n.hasHost(r.Host), r.URL.Path == "/healthz", r.URL.Path == "/readyz", isWebhook(r):
			next.ServeHTTP(w, r)
		default:
			refuse(w, abi.Errorf(abi.ErrForbidden,
				"this host is not known as %.256q; if it should be, add that to allowedHosts in macp.yaml", hostname(r.Host)))
		}
	})
}

// forBrowsers replaces the address in a URL with a name, if a browser could not open or trust the address.
func (n ownNames) forBrowsers(served string) string {
	u, _ := url.Parse(served)
	c := n.certificate.leaf()
	untrusted := c != nil && c.VerifyHostname(u.Hostname()) != nil
	if untrusted && len(c.DNSNames) > 0 && !strings.HasPrefix(c.DNSNames[0], "*") {
		u.Host = net.JoinHostPort(c.DNSNames[0], u.Port())
	} else if net.ParseIP(u.Hostname()).IsUnspecified() {
		u.Host = net.JoinHostPort("localhost", u.Port())
	}
	return u.String()
}
