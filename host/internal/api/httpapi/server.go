package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
)

// Server is the API on the network.
type Server struct {
	URL string
	// LocalURL is plain HTTP on loopback, for commands on this machine.
	LocalURL string
	// Failed gets an error if the server stops by itself.
	Failed <-chan error
	http   *http.Server
}

// Listen starts serving. It refuses to send tokens in the clear beyond
// loopback, unless the configuration allows that.
func Listen(cfg *config.Config, api API, log *slog.Logger) (*Server, error) {
	address, err := net.ResolveTCPAddr("tcp", string(cfg.Listen))
	if err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	if !address.IP.IsLoopback() && cfg.TLS == nil && !cfg.AllowInsecure {
		return nil, fmt.Errorf(
			"listen: %s reaches beyond this machine; set tls in macp.yaml, or allowInsecure: true behind a proxy that you trust",
			cfg.Listen)
	}
	var secure *tls.Config
	names := ownNames{allowed: cfg.AllowedHosts, anyAddress: !address.IP.IsLoopback()}
	names.listen, _, _ = net.SplitHostPort(string(cfg.Listen))
	if cfg.TLS != nil {
		names.certificate, err = loadCertificate(*cfg.TLS, log)
		if err != nil {
			return nil, err
		}
		secure = &tls.Config{GetCertificate: names.certificate.forHandshake}
	}
	public, err := listen(address, headerTimeout)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s := &Server{URL: "http://" + public.Addr().String()}
	if secure != nil {
		public = tls.NewListener(public, secure)
		s.URL = "https://" + public.Addr().String()
	}
	listeners := []net.Listener{public}
	if secure != nil || !address.IP.IsLoopback() {
		local, err := listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, headerTimeout)
		if err != nil {
			return nil, errors.Join(err, public.Close())
		}
		listeners = append(listeners, local)
	}
	s.LocalURL = "http://" + listeners[len(listeners)-1].Addr().String()

	if api.Console != nil {
		api.Console.ServedAt(names.forBrowsers(s.URL))
	}
	routes := newBodyBudget(defaultBodyLimits).meter(api.Handler())
	s.http = newServer(names.guard(withRefusalLog(routes, log)), headerTimeout)
	s.http.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { failed <- s.http.Serve(listener) }()
	}
	s.Failed = failed
	return s, nil
}

// Close lets responses in progress finish. Drain the host first, which
// ends the requests that are waiting.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}
