package httpapi

import (
	"net"
	"net/http"
	"time"
)

// patience is how long a client has for its headers. Its other times are multiples of it.
const patience = 10 * time.Second

func newServer(handler http.Handler, patience time.Duration) *http.Server {
	// ReadTimeout ends with the body, so it does not cut a long poll short.
	return &http.Server{Handler: handler, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: patience, ReadTimeout: 6 * patience, IdleTimeout: 12 * patience}
}

// listen gives connections that drop a client which has stopped reading. A
// WriteTimeout would also end the streams that are read.
func listen(address *net.TCPAddr, patience time.Duration) (net.Listener, error) {
	tcp, err := net.ListenTCP("tcp", address)
	return impatientListener{tcp, 3 * patience}, err
}

type impatientListener struct {
	*net.TCPListener
	stall time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn, l.stall}, nil
}

type impatientConn struct {
	net.Conn
	stall time.Duration
}

// Write allows each 64 KiB the same time.
func (c impatientConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(c.stall))
		n, err = c.Conn.Write(p[written:min(len(p), written+64<<10)])
		written += n
	}
	return written, err
}

// CloseWrite lets net/http get a refusal through to a client that is still sending.
func (c impatientConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
