package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/abi"
)

const (
	maxResponseBytes = 32 << 20
	// What the host holds for one call: its open requests, their bodies in all,
	// and for each the part of the response that the guest has not read.
	maxOpen        = 64
	maxBodyBytes   = 32 << 20
	maxUnreadBytes = 256 << 10
)

// Requests is those of one call into a plugin. One goroutine uses it.
type Requests struct {
	client  *Client
	gate    Gate
	open    map[string]*request
	running sync.WaitGroup
	news    chan struct{}
}

// request is filled by its goroutine, and emptied by the guest.
type request struct {
	cancel    context.CancelFunc
	ended     chan struct{}
	bodyBytes int
	// emptied wakes the goroutine after a read.
	emptied chan struct{}

	mu     sync.Mutex
	result abi.HTTPReadResult
	err    error
	fresh  bool
}

// Begin starts with no requests. End must follow.
func (c *Client) Begin(gate Gate) *Requests {
	return &Requests{client: c, gate: gate, news: make(chan struct{}, 1)}
}

// End cancels what is still open, and waits until it has stopped.
func (rs *Requests) End() {
	for _, r := range rs.open {
		r.cancel()
	}
	rs.running.Wait()
}

// Start implements http_start.
func (rs *Requests) Start(ctx context.Context, in *abi.HTTPStartInput) (result abi.HTTPStartResult, err error) {
	held := len(in.Body)
	for _, r := range rs.open {
		held += r.bodyBytes
	}
	if len(rs.open) == maxOpen || held > maxBodyBytes {
		return result, abi.Errorf(abi.ErrRateLimited, "a call may have %d requests open, with %d MiB in their bodies; read or cancel some", maxOpen, maxBodyBytes>>20)
	}
	h := &hops{Client: rs.client, gate: rs.gate, manual: in.Redirect == "manual", blanker: blanker{secrets: rs.client.spellings}}
	ctx, cancel := context.WithCancel(ctx)
	outgoing, err := newRequest(ctx, in)
	if err == nil {
		err = h.admit(outgoing)
	}
	if err != nil {
		cancel()
		return result, err
	}
	r := &request{cancel: cancel, bodyBytes: len(in.Body), emptied: make(chan struct{}, 1), ended: make(chan struct{})}
	if rs.open == nil {
		rs.open = map[string]*request{}
	}
	result.RequestID = strconv.FormatUint(rs.client.started.Add(1), 10)
	rs.open[result.RequestID] = r
	rs.running.Go(func() {
		defer close(r.ended)
		outcome, err := rs.fetch(h, outgoing, r)
		if err != nil {
			refusal := h.explain(err)
			outcome, err = strings.TrimPrefix(outcome+", then "+refusal.Message, ", then "), refusal
		}
		h.conclude(outcome)
		rs.update(r, func() { r.result.Done, r.err = err == nil, err })
	})
	return result, nil
}

func statusLine(r *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(r.StatusCode, " ", http.StatusText(r.StatusCode)))
}

func (rs *Requests) fetch(h *hops, outgoing *http.Request, r *request) (outcome string, err error) {
	response, err := h.do(outgoing)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	headers := make(map[string]string, len(response.Header))
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	address := *response.Request.URL
	address.User = nil
	address.Fragment = ""
	opening := abi.HTTPReadResult{
		Status: response.StatusCode, Headers: headers, URL: h.blanker.blank(address.String()), Redirected: response.Request.Response != nil,
	}
	rs.update(r, func() { r.result = opening })
	buffer := make([]byte, 32<<10)
	for total := 0; ; {
		n, err := response.Body.Read(buffer)
		if total += n; total > maxResponseBytes {
			return statusLine(response), abi.Errorf(abi.ErrTooLarge, "the response is over %d MiB", maxResponseBytes>>20)
		}
		// If the stream breaks off, what was held back stays back.
		ready, unread := h.blanker.next(buffer[:n], errors.Is(err, io.EOF)), 0
		if len(ready) > 0 {
			rs.update(r, func() {
				r.result.Body = append(r.result.Body, ready...)
				unread = len(r.result.Body)
			})
		}
		if errors.Is(err, io.EOF) {
			return fmt.Sprintf("%s, %d bytes", statusLine(response), total), nil
		} else if err != nil {
			return statusLine(response), err
		}
		for unread >= maxUnreadBytes {
			select {
			case <-r.emptied:
			case <-outgoing.Context().Done():
				return statusLine(response), context.Canceled
			}
			r.mu.Lock()
			unread = len(r.result.Body)
			r.mu.Unlock()
		}
	}
}

func (h *hops) explain(err error) *abi.Error {
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		return refusal
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, context.Canceled) {
		return abi.Errorf(abi.ErrUnavailable, "the request was cancelled")
	}
	return abi.Errorf(abi.ErrUnavailable, "the request failed: %s", h.blanker.blank(err.Error()))
}

func (rs *Requests) update(r *request, change func()) {
	r.mu.Lock()
	change()
	r.fresh = true
	r.mu.Unlock()
	signal(rs.news)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (rs *Requests) find(id string) (*request, error) {
	if r := rs.open[id]; r != nil {
		return r, nil
	}
	return nil, abi.Errorf(abi.ErrNotFound, "there is no open request %q in this call", id).With("requestId", id)
}

// Read implements http_read. An error comes after all that arrived before it.
func (rs *Requests) Read(id string) (result abi.HTTPReadResult, err error) {
	r, err := rs.find(id)
	if err != nil {
		return result, err
	}
	r.mu.Lock()
	if result = r.result; len(result.Body) == 0 {
		err = r.err
	}
	r.result.Body, r.fresh = nil, r.err != nil
	r.mu.Unlock()
	if signal(r.emptied); result.Done || err != nil {
		rs.Cancel(id)
	}
	return result, err
}

// Cancel implements http_cancel.
func (rs *Requests) Cancel(id string) {
	if r := rs.open[id]; r != nil {
		r.cancel()
		<-r.ended
		delete(rs.open, id)
	}
}

// Ready lists those of the requests that have news.
func (rs *Requests) Ready(ids []string) (ready []string, err error) {
	for _, id := range ids {
		r, err := rs.find(id)
		if err != nil {
			return nil, err
		}
		r.mu.Lock()
		if r.fresh {
			ready = append(ready, id)
		}
		r.mu.Unlock()
	}
	return ready, nil
}

// News is ready when Ready may have a new answer.
func (rs *Requests) News() <-chan struct{} { return rs.news }

// Permit refuses a URL whose origin is not granted.
func (rs *Requests) Permit(rawURL string) error { return rs.client.Permit(rawURL) }
