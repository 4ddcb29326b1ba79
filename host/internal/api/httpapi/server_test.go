package httpapi

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

func TestForeignNamesAreRefused(t *testing.T) {
	t.Parallel()
	local := ownNames{listen: "127.0.0.1"}
	public := ownNames{allowed: []string{"Proxy.example"}, anyAddress: true, certificate: new(certificate)}
	public.certificate.current.Store(&tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{"bus.example"}}})
	for _, c := range []struct {
		names              ownNames
		path, host, origin string
		served             bool
	}{
		{local, "/", "127.0.0.1:3001", "", true},
		{local, "/", "LOCALHOST:9", "http://localhost:9", true},
		{local, "/", "[::1]:3001", "http://[::1]:3001", true},
		{local, "/", "rebound.example:3001", "http://rebound.example:3001", false},
		{local, "/", "localhost.rebound.example", "", false},
		{local, "/", "192.0.2.1", "", false},
		{local, "/", "", "", false},
		{local, "/", "localhost:3001", "http://localhost:8080", false},
		{local, "/", "localhost:3001", "null", false},
		{local, "/healthz", "balancer.example", "", true},
		{local, "/v1/webhooks/ci", "tunnel.example", "", true},
		{local, "/v1/webhooks/ci", "localhost", "https://other.example", false},
		{public, "/", "192.0.2.1:3001", "", true},
		{public, "/", "192.0.2.1:3001", "http://192.0.2.2:3001", false},
		{public, "/", "bus.example.:3001", "", true},
		{public, "/", "proxy.example", "https://proxy.example", true},
		{public, "/", "127.0.0.1:3001", "https://proxy.example", true},
		{public, "/", "other.example", "", false},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil)
		w := httptest.NewRecorder()
		served := false
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		c.names.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served = true })).ServeHTTP(w, r)
		assert.Equal(t, c.served, served, "%+v", c)
		assert.Equal(t, c.served, w.Code != http.StatusForbidden)
	}
	assert.Equal(t, "http://localhost:1", local.forBrowsers("http://[::]:1"))
	assert.Equal(t, "https://bus.example:1", public.forBrowsers("https://[::]:1"))
}

func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	const headerTimeout = 100 * time.Millisecond
	listener, err := listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, headerTimeout)
	require.NoError(t, err)
	ended := make(chan error, 1)
	server := newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		for r.URL.Path == "/stream" && err == nil {
			_, err = w.Write(make([]byte, 1<<20))
		}
		if r.URL.Path == "/poll" {
			time.Sleep(8 * headerTimeout)
			err = r.Context().Err()
		}
		ended <- err
	}), headerTimeout)
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()
	send := func(text string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		require.NoError(t, conn.SetDeadline(time.Now().Add(testenv.Timeout)))
		fmt.Fprint(conn, text)
		return conn
	}
	answer := func(text string) string {
		all, err := io.ReadAll(send(text))
		require.NoError(t, err)
		return string(all)
	}
	const head = " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"

	assert.NotContains(t, answer("GET /"+head), "200")
	assert.Contains(t, answer("GET /"+head+"Long: "+strings.Repeat("x", 80<<10)+"\r\n\r\n"), "431")
	send("POST /" + head + "Content-Length: 2\r\n\r\nx")
	assert.ErrorIs(t, <-ended, os.ErrDeadlineExceeded)
	send("GET /stream" + head + "\r\n")
	assert.ErrorIs(t, <-ended, os.ErrDeadlineExceeded)
	assert.Contains(t, answer("POST /poll"+head+"Content-Length: 1\r\n\r\nx"), "200", "a long poll outlasts every one of these timeouts")
	assert.NoError(t, <-ended)
}
