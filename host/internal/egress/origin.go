package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
)

// Origin is a scheme, a host and a port, in canonical form. In a grant, the host may start with "*.".
type Origin struct{ scheme, host, port string }

var (
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	hostPattern  = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]+$`)
)

// ParseOrigin reads an origin of a grant.
func ParseOrigin(text string) (Origin, error) {
	bad := fmt.Errorf("%.200q is not an origin such as https://api.example.com, https://*.example.com or http://localhost:8080", text)
	scheme, rest, wild := strings.Cut(text, "://*.")
	if wild {
		text = scheme + "://" + rest
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.User != nil || u.Path != "" || strings.ContainsAny(text, "?#") {
		return Origin{}, bad
	}
	origin, ok := originOf(u)
	if !ok || wild && isAddress(origin.host) {
		return Origin{}, bad
	}
	if wild {
		origin.host = "*." + origin.host
	}
	return origin, nil
}

// originOf accepts only ASCII host names, so that the resolver gets the same name that was checked.
func originOf(u *url.URL) (Origin, bool) {
	host := u.Hostname()
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
	if err != nil || defaultPorts[u.Scheme] == "" || strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return Origin{}, false
	}
	host = strings.ToLower(host)
	return Origin{u.Scheme, host, strconv.FormatUint(port, 10)}, isAddress(host) || hostPattern.MatchString(host)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (o Origin) String() string {
	return o.scheme + "://" + strings.TrimSuffix(net.JoinHostPort(o.host, o.port), ":"+defaultPorts[o.scheme])
}

// Wild reports whether the origin is a wildcard.
func (o Origin) Wild() bool { return strings.HasPrefix(o.host, "*.") }

// matches reports whether other is this origin, or one that this wildcard stands for.
func (o Origin) matches(other Origin) bool {
	if o == other {
		return true
	}
	return o.Wild() && o.scheme == other.scheme && o.port == other.port &&
		strings.HasSuffix(other.host, o.host[1:]) && !isAddress(other.host)
}

// Granted is one origin of a grant.
type Granted struct {
	Origin
	// ByOperator reports that the operator wrote it, and did not only approve it from a manifest.
	ByOperator bool
}

// Origins is a plugin's http grant.
type Origins []Granted

// ParseOrigins reads the http grant.
func ParseOrigins(texts []string, byOperator bool) (origins Origins, err error) {
	for _, text := range texts {
		origin, err := ParseOrigin(text)
		if err != nil {
			return nil, err
		}
		origins = append(origins, Granted{origin, byOperator})
	}
	return origins, nil
}

// Cover reports whether the origin is granted, by name or by a wildcard.
func (granted Origins) Cover(o Origin) bool {
	return slices.ContainsFunc(granted, func(g Granted) bool { return g.matches(o) })
}

// MarkByOperator records that the operator also wrote a granted origin, which may then be private. It adds no origin.
func (granted Origins) MarkByOperator(o Origin) {
	for i := range granted {
		if granted[i].Origin == o {
			granted[i].ByOperator = true
		}
	}
}

// mayBePrivate reports whether the operator can have known where a granted origin
// leads. A name in a manifest resolves to whatever its owner likes.
func (granted Origins) mayBePrivate(o Origin) bool {
	return slices.ContainsFunc(granted, func(g Granted) bool {
		return g.Origin == o && (g.ByOperator || o.host == "localhost" || isAddress(o.host))
	})
}

// originStep refuses a request whose origin is not granted.
type originStep struct{ granted Origins }

func (s originStep) Admit(r *Request) error {
	if s.granted.Cover(r.Origin) {
		return nil
	}
	refusal := abi.Errorf(abi.ErrForbidden, "origin %.200q is not granted; it needs permissions.http", r.Origin)
	return refuseURL(r.HTTP, refusal.With("grant", "http"))
}

func (originStep) Send(r *Request, next Sender) (*http.Response, error) { return next(r) }

// refuseURL returns the refusal, reworded if the URL came from a redirect.
func refuseURL(r *http.Request, refusal *abi.Error) error {
	if r.Response == nil {
		return refusal
	}
	return abi.Errorf(abi.ErrForbidden, "a redirect was not followed: %s", refusal.Message).With("grant", "http")
}
