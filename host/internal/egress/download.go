package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// download buffers the response to an open request. Its own goroutine fills it, and the guest drains it.
type download struct {
	cancel       context.CancelFunc
	requestBytes int
	// updated wakes the guest after a change, and drained wakes the goroutine after a read.
	updated, drained chan struct{}
	// ended is closed when the goroutine has stopped.
	ended chan struct{}

	mu     sync.Mutex
	result abi.HTTPReadResult
	err    error
	unread bool
	// held keeps the start of an observed response from the guest for a moment, since the rest usually follows at once.
	held bool

	// These belong to the goroutine. observe is nil unless the request has an observer, and whole is kept for that.
	observe func(End)
	whole   abi.HTTPReadResult
}

// holdTime is long enough for most responses to reach the guest in one piece, after their observer has stored them.
const holdTime = 20 * time.Millisecond

// run sends the exchange's request and buffers the response.
func (d *download) run(ctx context.Context, x *exchange) {
	defer close(d.ended)
	var connected atomic.Bool
	if d.observe != nil {
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
		x.current.HTTP = x.current.HTTP.WithContext(httptrace.WithClientTrace(x.current.HTTP.Context(), trace))
	}
	outcome, err := d.fetch(ctx, x)
	var refusal *abi.Error
	if err != nil {
		refusal = x.explain(err)
		if outcome != "" {
			outcome += ", then "
		}
		outcome += refusal.Message
	}
	x.finishFrom(0, outcome)
	if d.observe != nil {
		d.observe(End{Response: d.whole, Err: refusal, Connected: connected.Load(), Method: x.current.HTTP.Method})
	}
	d.update(func() {
		d.held = false
		d.result.Done = refusal == nil
		if refusal != nil { // a nil *abi.Error would not be a nil error
			d.err = refusal
		}
	})
}

// fetch describes what arrived in outcome, also if the response then broke off.
func (d *download) fetch(ctx context.Context, x *exchange) (outcome string, err error) {
	response, err := x.do()
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	head := headOf(response, x)
	d.whole = head
	d.update(func() {
		d.result = head
		d.held = d.observe != nil
	})
	if d.observe != nil {
		defer time.AfterFunc(holdTime, d.release).Stop()
	}
	size, err := d.copyBody(ctx, response.Body)
	if err != nil {
		return statusLine(response), err
	}
	return fmt.Sprintf("%s, %d bytes", statusLine(response), size), nil
}

func (d *download) release() {
	d.mu.Lock()
	d.held = false
	d.mu.Unlock()
	signal(d.updated)
}

func headOf(response *http.Response, x *exchange) abi.HTTPReadResult {
	headers := make(map[string]string, len(response.Header))
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	address := *response.Request.URL
	address.User = nil
	address.Fragment = ""
	return abi.HTTPReadResult{
		Status:     response.StatusCode,
		Headers:    headers,
		URL:        x.mask(address.String()),
		Redirected: response.Request.Response != nil,
	}
}

func (d *download) copyBody(ctx context.Context, body io.Reader) (size int, err error) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := body.Read(buffer)
		size += n
		if size > maxResponseBytes {
			return size, responseTooLarge()
		}
		if d.observe != nil {
			d.whole.Body = append(d.whole.Body, buffer[:n]...)
		}
		if n > 0 {
			d.update(func() { d.result.Body = append(d.result.Body, buffer[:n]...) })
		}
		if errors.Is(err, io.EOF) {
			return size, nil
		}
		if err == nil {
			err = d.awaitRoom(ctx)
		}
		if err != nil {
			return size, err
		}
	}
}

func responseTooLarge() error {
	return abi.Errorf(abi.ErrTooLarge, "the response is over %d MiB", maxResponseBytes>>20)
}

// awaitRoom waits until the guest has read enough of the buffer.
func (d *download) awaitRoom(ctx context.Context) error {
	for {
		d.mu.Lock()
		buffered := len(d.result.Body)
		d.mu.Unlock()
		if buffered < maxUnreadBytes {
			return nil
		}
		d.release()
		select {
		case <-d.drained:
		case <-ctx.Done():
			return context.Canceled
		}
	}
}

func (d *download) update(change func()) {
	d.mu.Lock()
	change()
	d.unread = true
	d.mu.Unlock()
	signal(d.updated)
}

// take returns what has arrived since the last time. It returns the error only once the body before it was taken.
func (d *download) take() (result abi.HTTPReadResult, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	result = d.result
	if len(result.Body) == 0 {
		err = d.err
	}
	d.result.Body = nil
	d.unread = d.err != nil
	signal(d.drained)
	return result, err
}

func (d *download) hasUnread() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unread && !d.held
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
