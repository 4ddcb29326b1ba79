package testpg

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// Proxy stands between clients and a server. It counts what they send, and can break a connection at a chosen point.
type Proxy struct {
	// URL is the database's URL through the proxy.
	URL                    string
	Statements, RoundTrips atomic.Int64

	listener   net.Listener
	cut        atomic.Pointer[cut]
	frozen     sync.RWMutex
	goroutines sync.WaitGroup
}

// cut is a pending request to break a connection.
type cut struct {
	marker    []byte
	delivered bool
}

// Proxy starts a proxy in front of the server. Close its clients before closing the proxy.
func (s *Server) Proxy() (*Proxy, error) {
	listener, err := listenOnLoopback()
	if err != nil {
		return nil, err
	}
	p := &Proxy{URL: strings.Replace(s.URL(), s.Address, listener.Addr().String(), 1), listener: listener}
	p.goroutines.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.goroutines.Go(func() { p.relay(client, s.Address) })
		}
	})
	return p, nil
}

// Close stops listening, and waits for the open connections to end.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.goroutines.Wait()
}

// Cut breaks the next connection whose request contains the marker. The client gets no answer.
// The server gets the request only if delivered is true.
func (p *Proxy) Cut(marker string, delivered bool) { p.cut.Store(&cut{[]byte(marker), delivered}) }

// Freeze holds all requests back until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.frozen.Lock()
	return p.frozen.Unlock
}

// HasCut reports whether the last Cut has happened.
func (p *Proxy) HasCut() bool { return p.cut.Load() == nil }

func (p *Proxy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	answered := make(chan struct{})
	p.goroutines.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
		close(answered)
	})
	reader := bufio.NewReader(client)
	var request bytes.Buffer
	for isStartup := true; ; isStartup = false {
		kind, err := readMessage(&request, reader, isStartup)
		if err != nil {
			return
		}
		if kind == 'E' || kind == 'Q' { // Execute or Query
			p.Statements.Add(1)
		}
		if strings.IndexByte("PBDEC", kind) >= 0 {
			continue // Parse, Bind, Describe, Execute and Close are followed by more messages, up to a Sync
		}
		p.RoundTrips.Add(1)
		if c := p.takeCut(request.Bytes()); c != nil {
			_ = client.Close()
			if c.delivered {
				_, _ = request.WriteTo(server)
				<-answered
			}
			return
		}
		p.frozen.RLock()
		_, err = request.WriteTo(server)
		p.frozen.RUnlock()
		if err != nil {
			return
		}
	}
}

// takeCut returns and clears the pending cut if the request contains its marker. Otherwise it returns nil.
func (p *Proxy) takeCut(request []byte) *cut {
	c := p.cut.Load()
	if c != nil && bytes.Contains(request, c.marker) && p.cut.CompareAndSwap(c, nil) {
		return c
	}
	return nil
}

// readMessage appends a client's next message to request. A message starts with a letter
// for its kind and then its length, except that the startup message has no letter.
func readMessage(request *bytes.Buffer, reader *bufio.Reader, isStartup bool) (kind byte, err error) {
	lengthOffset := 1
	if isStartup {
		lengthOffset = 0
	}
	header, err := reader.Peek(lengthOffset + 4)
	if err != nil {
		return 0, err
	}
	kind = header[0]
	length := binary.BigEndian.Uint32(header[lengthOffset:])
	_, err = io.CopyN(request, reader, int64(lengthOffset)+int64(length))
	return kind, err
}
