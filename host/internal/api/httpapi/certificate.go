package httpapi

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/macp-host/macp-host/host/internal/config"
)

// certificate serves the last valid certificate and key that its files held.
type certificate struct {
	files   config.TLS
	log     *slog.Logger
	current atomic.Pointer[tls.Certificate]

	mu sync.Mutex
	// seen is what the files held when they were last read, valid or not.
	seen pemPair
}

type pemPair struct{ cert, key []byte }

func loadCertificate(files config.TLS, log *slog.Logger) (*certificate, error) {
	c := &certificate{files: files, log: log}
	pair, err := c.read()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	if err := c.use(pair); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	c.seen = pair
	return c, nil
}

// forHandshake reads the files each time. That costs far less than the handshake,
// and notices a renewal whether it rewrote the files, replaced them or moved a link.
func (c *certificate) forHandshake(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pair, err := c.read()
	if bytes.Equal(pair.cert, c.seen.cert) && bytes.Equal(pair.key, c.seen.key) {
		return c.current.Load(), nil
	}
	c.seen = pair
	if err == nil {
		err = c.use(pair)
	}
	if err != nil {
		c.log.Warn("the TLS files have changed and cannot be used, so the previous certificate stays", "cert", c.files.Cert, "error", err)
	} else {
		c.log.Info("serving a new TLS certificate", "cert", c.files.Cert, "expires", c.leaf().NotAfter)
	}
	return c.current.Load(), nil
}

func (c *certificate) read() (pair pemPair, err error) {
	pair.cert, err = os.ReadFile(c.files.Cert)
	if err != nil {
		return pair, err
	}
	pair.key, err = os.ReadFile(c.files.Key)
	return pair, err
}

func (c *certificate) use(pair pemPair) error {
	// X509KeyPair would accept a truncated chain.
	if bytes.Count(pair.cert, []byte("-----BEGIN CERTIFICATE-----")) != bytes.Count(pair.cert, []byte("-----END CERTIFICATE-----")) {
		return errors.New("the chain ends in the middle of a certificate")
	}
	parsed, err := tls.X509KeyPair(pair.cert, pair.key)
	if err == nil {
		c.current.Store(&parsed)
	}
	return err
}

// leaf is nil for a host without TLS.
func (c *certificate) leaf() *x509.Certificate {
	if c == nil {
		return nil
	}
	return c.current.Load().Leaf
}
