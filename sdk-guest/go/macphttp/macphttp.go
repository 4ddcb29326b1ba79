// Package macphttp lets a plugin use net/http, and any client library built on it:
//
//	client := &http.Client{Transport: macphttp.Transport{}}
//
// The host makes the requests, to the origins under permissions.http, and adds
// the secrets. Requests from several goroutines run in parallel, bodies are
// streamed, and a request ends with its context or with the handler's call.
//
// It is separate from package macp because net/http doubles the size of a plugin.
package macphttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// ErrMail is the error of a request that was cancelled because of [Transport.StopFor].
var ErrMail = errors.New("macphttp: urgent mail has arrived")

// Transport is an [http.RoundTripper] that makes requests through the host. The client follows redirects, and the
// host checks each one. If the host refuses a request, the error is a *macp.Error.
type Transport struct {
	// StopFor, if set, cancels a request with [ErrMail] while there is mail of
	// at least this priority that the handler has not been given. macp.Poll
	// returns that mail.
	StopFor *macp.Priority
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	in, err := startInput(r)
	if err := errors.Join(err, r.Context().Err()); err != nil {
		return nil, err
	}
	started, err := macp.HTTPStart(in)
	if err != nil {
		return nil, err
	}
	b := &body{id: started.RequestID, ctx: r.Context(), stopFor: t.StopFor}
	for b.latest.Status == 0 {
		if b.err != nil {
			return nil, b.err
		}
		b.fill()
	}
	return newResponse(r, b), nil
}

// startInput converts a request to the input of http_start. It reads and closes the request's body.
func startInput(r *http.Request) (in macp.HTTPStartInput, err error) {
	in = macp.HTTPStartInput{Method: r.Method, URL: r.URL.String(), Headers: map[string]string{}, Redirect: "manual"}
	for name, values := range r.Header {
		in.Headers[name] = strings.Join(values, ", ")
	}
	if r.Body == nil {
		return in, nil
	}
	in.Body, err = io.ReadAll(r.Body)
	return in, errors.Join(err, r.Body.Close())
}

// newResponse builds the response to r, once b has received the status and the headers.
func newResponse(r *http.Request, b *body) *http.Response {
	response := &http.Response{
		StatusCode:    b.latest.Status,
		Status:        fmt.Sprint(b.latest.Status, " ", http.StatusText(b.latest.Status)),
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{},
		ContentLength: -1,
		Body:          b,
		Request:       r,
	}
	for name, value := range b.latest.Headers {
		response.Header.Set(name, value)
	}
	if joined := response.Header.Get("Set-Cookie"); joined != "" {
		response.Header["Set-Cookie"] = splitCookies(joined)
	}
	return response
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
