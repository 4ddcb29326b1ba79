package egress

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

const (
	maxResponseBytes = 32 << 20
	// These bound what the host holds for one call: its open requests, their bodies in all,
	// and for each request the part of the response that the guest has not read.
	maxOpen        = 64
	maxBodyBytes   = 32 << 20
	maxUnreadBytes = 256 << 10
)

// Requests holds the requests of one call into a plugin, and implements the http_* operations. One goroutine uses it.
type Requests struct {
	client  *Client
	extra   []Step
	open    map[string]*download
	running sync.WaitGroup
	updated chan struct{}
}

// Begin prepares for the requests of one call, which pass through the given steps too. End must follow.
func (c *Client) Begin(steps ...Step) *Requests {
	return &Requests{client: c, extra: steps, updated: make(chan struct{}, 1)}
}

// End cancels the requests that are still open, and waits until they have stopped.
func (rs *Requests) End() {
	for _, d := range rs.open {
		d.cancel()
	}
	rs.running.Wait()
}

// Start implements http_start. It returns once every step has admitted the request.
func (rs *Requests) Start(ctx context.Context, c bus.Caller, in *abi.HTTPStartInput) (abi.HTTPStartResult, error) {
	if err := rs.checkRoom(len(in.Body)); err != nil {
		return abi.HTTPStartResult{}, err
	}
	x := &exchange{
		client:          rs.client,
		steps:           slices.Concat([]Step{originStep{rs.client.origins}}, rs.extra, []Step{secretsStep{rs.client.secrets}}),
		caller:          c,
		manualRedirects: in.Redirect == "manual",
		spellings:       rs.client.spellings,
	}
	ctx, cancel := context.WithCancel(ctx)
	outgoing, err := newRequest(ctx, in)
	if err == nil {
		err = x.admit(outgoing)
	}
	if err != nil {
		cancel()
		return abi.HTTPStartResult{}, err
	}
	d := &download{
		cancel:       cancel,
		observe:      observerOf(ctx),
		requestBytes: len(in.Body),
		updated:      rs.updated,
		drained:      make(chan struct{}, 1),
		ended:        make(chan struct{}),
	}
	if rs.open == nil {
		rs.open = map[string]*download{}
	}
	id := strconv.FormatUint(rs.client.started.Add(1), 10)
	rs.open[id] = d
	rs.running.Go(func() { d.run(ctx, x) })
	return abi.HTTPStartResult{RequestID: id}, nil
}

// errRepeated is not an *abi.Error, and so ends the guest's call.
var errRepeated = errors.New("it kept repeating a request that is not granted")

// Refused tells the screens of a request that was refused before Start, because the plugin has no http grant at all. It returns the
// refusal, or errRepeated in place of a screen's answer: such a plugin could not read one, and its client would retry for minutes.
func (rs *Requests) Refused(ctx context.Context, c bus.Caller, in *abi.HTTPStartInput, refusal *abi.Error) error {
	outgoing, err := newRequest(ctx, in)
	if err != nil {
		return refusal
	}
	origin, ok := originOf(outgoing.URL)
	if !ok {
		return refusal
	}
	x := &exchange{client: rs.client, steps: rs.extra, caller: c}
	r := &Request{HTTP: outgoing, Origin: origin, Caller: c, exchange: x}
	for _, screen := range x.screens() {
		if screen.Answer(r) != nil { //nolint:bodyclose // the body is in memory
			return errRepeated
		}
		screen.Refused(r, refusal)
	}
	return refusal
}

func (rs *Requests) checkRoom(bodyBytes int) error {
	for _, d := range rs.open {
		bodyBytes += d.requestBytes
	}
	if len(rs.open) == maxOpen || bodyBytes > maxBodyBytes {
		return abi.Errorf(abi.ErrRateLimited, "a call may have %d requests open, with %d MiB in their bodies; read or cancel some",
			maxOpen, maxBodyBytes>>20)
	}
	return nil
}

func (rs *Requests) find(id string) (*download, error) {
	if d := rs.open[id]; d != nil {
		return d, nil
	}
	return nil, abi.Errorf(abi.ErrNotFound, "there is no open request %q in this call", id).With("requestId", id)
}

// Read implements http_read. An error comes after all that arrived before it.
func (rs *Requests) Read(id string) (abi.HTTPReadResult, error) {
	d, err := rs.find(id)
	if err != nil {
		return abi.HTTPReadResult{}, err
	}
	result, err := d.take()
	if result.Done || err != nil {
		rs.Cancel(id)
	}
	return result, err
}

// Cancel implements http_cancel.
func (rs *Requests) Cancel(id string) {
	if d := rs.open[id]; d != nil {
		d.cancel()
		<-d.ended
		delete(rs.open, id)
	}
}

// Ready returns the ids of the given requests that have something to read.
func (rs *Requests) Ready(ids []string) (ready []string, err error) {
	for _, id := range ids {
		d, err := rs.find(id)
		if err != nil {
			return nil, err
		}
		if d.hasUnread() {
			ready = append(ready, id)
		}
	}
	return ready, nil
}

// Updated receives a value when Ready may have a new answer.
func (rs *Requests) Updated() <-chan struct{} { return rs.updated }
