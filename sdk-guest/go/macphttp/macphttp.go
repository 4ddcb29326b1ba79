// Package macphttp lets a plugin use net/http, and any client library built on it:
//
//	client := &http.Client{Transport: macphttp.Transport{}}
//
// The host makes the requests, to the origins under permissions.http, and adds
// the secrets. Requests from several goroutines run in parallel, bodies are
// streamed, and a request ends with its context or with the handler's call.
//
// It is apart from package macp because net/http doubles the size of a plugin.
package macphttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// ErrMail ends a request when mail arrives that its [Transport] is to stop for.
var ErrMail = errors.New("macphttp: urgent mail has arrived")

// Transport is an [http.RoundTripper]. The client follows redirects, and the
// host checks each. A refusal is a *macp.Error.
type Transport struct {
	// StopFor, if set, cancels a request with [ErrMail] while there is mail of
	// at least this priority that the handler has not been given. macp.Poll
	// returns that mail.
	StopFor *macp.Priority
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	in := macp.HTTPStartInput{Method: r.Method, URL: r.URL.String(), Headers: map[string]string{}, Redirect: "manual"}
	for name, values := range r.Header {
		in.Headers[name] = strings.Join(values, ", ")
	}
	if r.Body != nil {
		in.Body, err = io.ReadAll(r.Body)
		err = errors.Join(err, r.Body.Close())
	}
	if err := errors.Join(err, r.Context().Err()); err != nil {
		return nil, err
	}
	started, err := macp.HTTPStart(in)
	if err != nil {
		return nil, err
	}
	b := &body{id: started.RequestID, ctx: r.Context(), stopFor: t.StopFor}
	for b.latest.Status == 0 {
		if b.fill(); b.latest.Status == 0 && b.err != nil {
			return nil, b.err
		}
	}
	response := &http.Response{
		StatusCode: b.latest.Status, Status: fmt.Sprint(b.latest.Status, " ", http.StatusText(b.latest.Status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, ContentLength: -1, Body: b, Request: r,
	}
	for name, value := range b.latest.Headers {
		response.Header.Set(name, value)
	}
	if joined := response.Header.Get("Set-Cookie"); joined != "" {
		response.Header["Set-Cookie"] = splitCookies(joined)
	}
	return response, nil
}

// splitCookies undoes the host's joining of a repeated header, which net/http
// would read as one cookie. The comma in a date is not followed by "name=".
func splitCookies(joined string) (cookies []string) {
	for part := range strings.SplitSeq(joined, ", ") {
		name, _, hasValue := strings.Cut(part, "=")
		if len(cookies) == 0 || hasValue && !strings.ContainsAny(name, "; ") {
			cookies = append(cookies, part)
		} else {
			cookies[len(cookies)-1] += ", " + part
		}
	}
	return cookies
}

type body struct {
	id      string
	ctx     context.Context
	stopFor *macp.Priority
	latest  macp.HTTPReadResult
	unread  bytes.Buffer
	// err is set once the request is over, and comes after what is unread.
	err error
}

func (b *body) Read(p []byte) (int, error) {
	for b.unread.Len() == 0 && len(p) > 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill()
	}
	return b.unread.Read(p)
}

func (b *body) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	b.unread.Reset()
	return nil
}

func (b *body) end(err error) {
	if b.err == nil {
		b.err = err
		_ = macp.HTTPCancel(macp.HTTPRequestInput{RequestID: b.id})
	}
}

// fill waits for news, and takes it.
func (b *body) fill() {
	err := b.await()
	if err == nil {
		b.latest, err = macp.HTTPRead(macp.HTTPRequestInput{RequestID: b.id})
	}
	if err != nil {
		b.end(err)
		return
	}
	if b.unread.Write(b.latest.Body); b.latest.Done {
		b.err = io.EOF
	}
}

// A guest has one thread, so a wait holds up every goroutine. Each wait is
// therefore for the requests of them all, and short enough for their timers.
const waitMs = 25

var awaited = struct {
	sync.Mutex
	bodies map[*body]bool
}{bodies: map[*body]bool{}}

func (b *body) await() error {
	awaited.Lock()
	awaited.bodies[b] = true
	awaited.Unlock()
	defer func() {
		awaited.Lock()
		defer awaited.Unlock()
		delete(awaited.bodies, b)
	}()
	for {
		runtime.Gosched()
		if err := cmp.Or(b.err, context.Cause(b.ctx)); err != nil {
			return err
		}
		switch news, err := macp.Wait(macp.WaitInput{TimeoutMs: waitMs, RequestIDs: awaitedIDs(), MinPriority: b.stopFor}); {
		case err != nil && !endStale(err):
			return err
		case news.Mail:
			return ErrMail
		case slices.Contains(news.ReadyRequestIDs, b.id):
			return nil
		}
	}
}

// awaitedIDs lists the open requests that a goroutine is waiting for.
func awaitedIDs() (ids []string) {
	awaited.Lock()
	defer awaited.Unlock()
	for b := range awaited.bodies {
		if b.err == nil {
			ids = append(ids, b.id)
		}
	}
	return ids
}

// endStale fails a request that ended with an earlier call, and whose goroutine still waits for it.
func endStale(err error) (found bool) {
	refusal, ok := errors.AsType[*macp.Error](err)
	awaited.Lock()
	defer awaited.Unlock()
	for b := range awaited.bodies {
		if ok && b.id == refusal.Metadata["requestId"] {
			b.err, found = err, true
		}
	}
	return found
}
