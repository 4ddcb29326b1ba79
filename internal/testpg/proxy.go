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
	// URL is the server's, through the proxy.
	URL                    string
	Statements, RoundTrips atomic.Int64

	listener net.Listener
	cut      atomic.Pointer[cut]
	frozen   sync.RWMutex
	all      sync.WaitGroup
}

type cut struct {
	marker    []byte
	delivered bool
}

// Proxy starts one. Its clients must be closed before it is.
func (s *Server) Proxy() (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{URL: strings.Replace(s.URL(), s.Address, listener.Addr().String(), 1), listener: listener}
	p.all.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.all.Go(func() { p.relay(client, s.Address) })
		}
	})
	return p, nil
}

// Close waits for its connections to end.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.all.Wait()
}

// Cut breaks the next connection whose round trip has the marker. The client gets no answer, whether or not the server gets the request.
func (p *Proxy) Cut(marker string, delivered bool) { p.cut.Store(&cut{[]byte(marker), delivered}) }

// Freeze holds all requests back until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.frozen.Lock()
	return p.frozen.Unlock
}

// HasCut reports that the last Cut has happened.
func (p *Proxy) HasCut() bool { return p.cut.Load() == nil }

func (p *Proxy) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	answered := make(chan struct{})
	p.all.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
		close(answered)
	})
	// A message has a letter, apart from the first, and then its length.
	from, request := bufio.NewReader(client), new(bytes.Buffer)
	for letter := 0; ; letter = 1 {
		head, err := from.Peek(letter + 4)
		if err != nil {
			return
		}
		kind := head[0]
		if _, err := io.CopyN(request, from, int64(letter)+int64(binary.BigEndian.Uint32(head[letter:]))); err != nil {
			return
		}
		if kind == 'E' || kind == 'Q' {
			p.Statements.Add(1)
		}
		if strings.IndexByte("PBDEC", kind) >= 0 {
			continue // more follows, up to a Sync
		}
		p.RoundTrips.Add(1)
		if c := p.cut.Load(); c != nil && bytes.Contains(request.Bytes(), c.marker) && p.cut.CompareAndSwap(c, nil) {
			if _ = client.Close(); c.delivered {
				_, _ = request.WriteTo(server)
				<-answered
			}
			return
		}
		p.frozen.RLock()
		_, err = request.WriteTo(server)
		if p.frozen.RUnlock(); err != nil {
			return
		}
	}
}
