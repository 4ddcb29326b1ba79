package testnet

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
)

// Proxy is an HTTP proxy that never leaves loopback.
type Proxy struct {
	// Target is where every tunnel leads, whatever was asked for. If it is nil, tunnels are refused.
	Target *httptest.Server
	// Log gets a line for each request, with its credentials.
	Log io.Writer
}

// ServeHTTP opens a tunnel, or answers a plain request with the line that it logs for that request.
func (p Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	line := fmt.Sprintf("%s %s [%s] [%s]\n",
		r.Method, r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("Authorization"))
	fmt.Fprint(p.Log, line)
	switch {
	case r.Method != http.MethodConnect:
		fmt.Fprint(w, line)
	case p.Target == nil:
		w.WriteHeader(http.StatusForbidden)
	default:
		p.tunnel(w, r)
	}
}

func (p Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", p.Target.Listener.Addr().String())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
