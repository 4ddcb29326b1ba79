package httpapi

import (
	"net"
	"net/http"
	"time"
)

// headerTimeout is how long a client has to send its headers. The other timeouts are multiples of it.
const headerTimeout = 10 * time.Second

func newServer(handler http.Handler, headerTimeout time.Duration) *http.Server {
	// ReadTimeout ends with the body, so it does not cut a long poll short.
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       6 * headerTimeout,
		IdleTimeout:       12 * headerTimeout,
	}
}

// listen returns a listener with connections that drop a client which has stopped reading. A
// WriteTimeout would also end streams that are still being read.
func listen(address *net.TCPAddr, headerTimeout time.Duration) (net.Listener, error) {
	tcp, err := net.ListenTCP("tcp", address)
	return deadlineListener{tcp, 3 * headerTimeout}, err
}

type deadlineListener struct {
	*net.TCPListener
	writeTimeout time.Duration
}

func (l deadlineListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn, l.writeTimeout}, nil
}

type deadlineConn struct {
	net.Conn
	writeTimeout time.Duration
}

// Write sets a new deadline for each 64 KiB.
func (c deadlineConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout))
		n, err = c.Conn.Write(p[written:min(len(p), written+64<<10)])
		written += n
	}
	return written, err
}

// CloseWrite lets net/http get a refusal through to a client that is still sending.
func (c deadlineConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
