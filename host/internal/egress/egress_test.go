package egress

import (
	"bytes"
	"encoding/base64"
	"flag"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "2000")
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		_ = os.Unsetenv(name)
		_ = os.Unsetenv(strings.ToLower(name))
	}
	goleak.VerifyTestMain(m)
}

func clientFor(t *testing.T, grant ...string) *Client {
	origins, err := ParseOrigins(grant, true)
	require.NoError(t, err)
	c := NewClient(origins, nil)
	t.Cleanup(c.Close)
	return c
}

func TestWhichURLsAGrantCovers(t *testing.T) {
	t.Parallel()
	c := clientFor(t, "https://API.example.com/", "https://*.cdn.example:8443", "http://[::1]:80", "http://*.1")
	for url, want := range map[string]error{
		"https://api.example.com/a?b":          nil,
		"HTTPS://Api.Example.com:443":          nil,
		"https://u:p@api.example.com":          nil,
		"https://a.b.cdn.example:8443":         nil,
		"http://[::1]/":                        nil,
		"http://api.example.com":               abi.ErrForbidden,
		"https://api.example.com:444":          abi.ErrForbidden,
		"https://x.api.example.com":            abi.ErrForbidden,
		"https://api.example.com@evil.example": abi.ErrForbidden,
		"https://api.example.com.evil.example": abi.ErrForbidden,
		"https://cdn.example:8443":             abi.ErrForbidden,
		"https://xcdn.example:8443":            abi.ErrForbidden,
		"https://a.cdn.example":                abi.ErrForbidden,
		"http://192.0.2.1":                     abi.ErrForbidden,
		"https://*.cdn.example:8443":           abi.ErrInvalid,
		"https://\u212a.cdn.example:8443":      abi.ErrInvalid,
		"file:///etc/hosts":                    abi.ErrInvalid,
		"api.example.com":                      abi.ErrInvalid,
		"https://api.example.com:99999":        abi.ErrInvalid,
		"%":                                    abi.ErrInvalid,
	} {
		assert.ErrorIs(t, admit(t, c, url), want, url)
	}
	for _, origin := range []string{
		"", "*", "https://*", "example.com", "https://example.com/v1", "https://a.*.example",
		"https://u@example.com", "https://example.com?", "ws://example.com",
	} {
		_, err := ParseOrigin(origin)
		assert.ErrorContains(t, err, "is not an origin", origin)
	}
}

func TestWhichAddressesArePublic(t *testing.T) {
	t.Parallel()
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 172.32.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.1.1.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1
			224.0.0.1 255.255.255.255
			:: ::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, isPublic(netip.MustParseAddr(address)), address)
		}
	}
}

// get returns the size of the body.
func get(t *testing.T, c *Client, url string) (size int, err error) {
	rs := c.Begin()
	defer rs.End()
	started, err := rs.Start(t.Context(), bus.Caller{}, &abi.HTTPStartInput{Method: "GET", URL: url})
	for result := (abi.HTTPReadResult{}); err == nil && !result.Done; size += len(result.Body) {
		if ready, _ := rs.Ready([]string{started.RequestID}); len(ready) == 0 {
			<-rs.Updated()
		}
		result, err = rs.Read(started.RequestID)
		require.Less(t, len(result.Body), 2*maxUnreadBytes)
	}
	return size, err
}

func TestNameThatLeadsToAPrivateAddressNeedsItsExactOrigin(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path == "/redirect" {
			http.Redirect(w, r, "http://inner.wild.test/", http.StatusFound)
		}
	}))
	defer server.Close()
	c := clientFor(t, "http://*.wild.test", "http://named.wild.test")
	c.ResolveTo(server)
	_, err := get(t, c, "http://inner.wild.test/")
	require.ErrorIs(t, err, abi.ErrForbidden)
	assert.Zero(t, requests.Load())
	_, err = get(t, c, "http://named.wild.test/redirect")
	require.ErrorContains(t, err, "leads to a private address")
	assert.Equal(t, int32(1), requests.Load())
}

func TestResponseIsBoundedAndHeldOnlyInPart(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", maxResponseBytes)+r.URL.RawQuery)
	}))
	defer server.Close()
	c := clientFor(t, server.URL)
	size, err := get(t, c, server.URL)
	require.NoError(t, err)
	assert.Equal(t, maxResponseBytes, size)
	_, err = get(t, c, server.URL+"?x")
	require.ErrorIs(t, err, abi.ErrTooLarge)
}

func TestBadRequestsAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for _, in := range []abi.HTTPStartInput{
		{Method: "trace"}, {Method: "CONNECT"}, {Method: "GET /"},
		{Headers: map[string]string{"a": "b\r\nc: d"}}, {Headers: map[string]string{"a b": "c"}},
	} {
		in.URL = "https://example.test"
		_, err := newRequest(t.Context(), &in)
		assert.ErrorIs(t, err, abi.ErrInvalid, in)
	}
}

func TestMaskingIsTheSameHoweverTheStreamIsSplit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.SliceOfBytesMatching(`[ab]{2,5}`), 1, 2).Draw(t, "secrets")
		pieces := rapid.SliceOf(rapid.SliceOfBytesMatching(`[abc\n]{0,4}`)).Draw(t, "pieces")
		stream := bytes.Join(pieces, nil)
		want := bytes.Clone(stream)
		for i := range stream {
			for _, secret := range secrets {
				if bytes.HasPrefix(stream[i:], secret) {
					copy(want[i:], bytes.Repeat([]byte("*"), len(secret)))
				}
			}
		}
		var b masker
		for _, secret := range secrets {
			b.secrets = append(b.secrets, spell(string(secret)))
		}
		var got []byte
		for _, piece := range pieces {
			got = append(got, b.next(piece, false)...)
		}
		require.Equal(t, string(want), string(append(got, b.next(nil, true)...)))
	})
}

func TestHeldBackTextDoesNotDependOnTheSecret(t *testing.T) {
	t.Parallel()
	for _, guess := range []string{"secre", "sxxxx", "xxxxx"} {
		b := masker{secrets: []spelling{spell("secret")}}
		assert.Equal(t, "a line\n", string(b.next([]byte("a line\nis it "+guess), false)))
	}
}

func TestEscapedSecretsAreMaskedToo(t *testing.T) {
	t.Parallel()
	c := NewClient(nil, []Secret{{Value: `a/b+c "d`}})
	for _, echo := range []string{`a/b%2Bc%20%22d`, `a%2fb%2bc+%22d`, `a\/b\u002Bc \"d`} {
		assert.Equal(t, "<"+strings.Repeat("*", len(echo))+">", (&masker{secrets: c.spellings}).mask("<"+echo+">"))
	}
}

func TestSecretsInHTMLAndBase64AreMaskedToo(t *testing.T) {
	t.Parallel()
	const secret = `key/+&<"~~~???0123456789`
	b := masker{secrets: NewClient(nil, []Secret{{Value: secret}}).spellings}
	for _, echo := range []string{html.EscapeString(secret), `key&#x2F;&#43;&amp;&lt;&quot;~~~???0123456789`} {
		assert.Equal(t, strings.Repeat("*", len(echo)), b.mask(echo))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "a", "ab", "Bearer "} {
			echo := encoding.EncodeToString([]byte(before + secret + " and more"))
			assert.Regexp(t, `^\w{0,10}\*{31,32}[\w=]{12,16}$`, b.mask(echo))
		}
	}
}
