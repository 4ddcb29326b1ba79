package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/egress"
)

const (
	// An outage that outlasts either of these is left to the retries of the message, which keep no instance waiting.
	maxRetries = 2
	maxDelay   = 20 * time.Second
	// maxRepairs is enough to halve any prompt until it fits.
	maxRepairs = 24
	// callTimeout bounds a call with its retries. A model that reasons may take 15 minutes.
	callTimeout = 20 * time.Minute
)

var (
	errInterrupted = errors.New("an interrupt cancelled the model call")
	errTimeout     = fmt.Errorf("the model gave no answer in %d minutes", int(callTimeout.Minutes()))
)

// call is one model call of a guest. It takes one or more tries.
type call struct {
	session  *Session
	request  *request
	lessons  *lessons
	outgoing *egress.Request
	next     egress.Sender
	// admitted reports that the later steps expect a request.
	admitted bool
}

// try is one request to the provider, and what came of it.
type try struct {
	prompt *prompt
	// head is nil if err is set. Its body has been read into body, and parsed into events.
	head   *http.Response
	body   []byte
	events []*node
	err    *abi.Error
	// failure is nil after a success, an interrupt, or a redirect that the host follows.
	failure     *failure
	interrupted bool
}

// run tries until the call has succeeded or no further try can help, and returns the last try.
func (c *call) run() *try {
	ctx, cancel := context.WithTimeoutCause(c.outgoing.HTTP.Context(), callTimeout, errTimeout)
	defer cancel()
	c.admitted = true
	retries, repairs := 0, 0
	for {
		t := c.try(ctx)
		var pause time.Duration
		switch {
		case t.interrupted:
		case t.failure == nil, ctx.Err() != nil:
			return t
		case repairs < maxRepairs && c.repair(ctx, t):
			repairs++
		case t.failure.temporary && retries < maxRetries && t.failure.RetryAfter <= maxDelay:
			retries++
			pause = cmp.Or(t.failure.RetryAfter, time.Duration(retries)*time.Second)
		default:
			return t
		}
		c.outgoing.EndTry(t.outcome())
		c.admitted = false
		if pause == 0 {
			continue
		}
		select {
		case <-c.session.after(pause):
		case <-ctx.Done():
			return c.failed(context.Cause(ctx))
		}
	}
}

// repair learns from a refusal, and reports whether the next prompt will differ.
func (c *call) repair(ctx context.Context, t *try) bool {
	if t.head == nil || !t.failure.mayBeThePrompt() {
		return false
	}
	c.lessons.learn(t.prompt, t.failure)
	repaired, err := c.prepare(ctx, t.prompt.notes)
	return err == nil && !bytes.Equal(repaired.encode(), t.prompt.encode())
}

func (c *call) try(ctx context.Context) *try {
	notes, changed, err := c.readNotes(ctx)
	if err != nil {
		return c.failed(err)
	}
	p, err := c.prepare(ctx, notes)
	if err == nil && !c.admitted {
		err = c.outgoing.Readmit()
	}
	if err != nil {
		return c.failed(err)
	}

	sending, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(func() {
		if c.awaitInterrupt(ctx, sending.Done(), changed, len(notes)) {
			cancel(errInterrupted)
		}
	})
	t := &try{prompt: p}
	t.head, err = c.next(c.outgoing.WithBody(sending, p.encode())) //nolint:bodyclose // ReadBody closes it
	if err == nil {
		// A stream is read to its end too, since a framework could not undo the start of one that is repeated.
		t.body, err = egress.ReadBody(t.head)
	}
	if err != nil && sending.Err() != nil {
		err = context.Cause(sending)
	}
	if err != nil {
		return c.failed(err)
	}
	t.events = parseEvents(t.body)
	if !c.outgoing.FollowsRedirect(t.head) {
		t.failure = classifyResponse(t, c.outgoing.Origin)
	}
	return t
}

func (c *call) failed(err error) *try {
	refusal := c.outgoing.Explain(err)
	if errors.Is(err, errInterrupted) {
		return &try{err: refusal, interrupted: true}
	}
	return &try{err: refusal, failure: classifyError(refusal, c.outgoing.Origin)}
}

// readNotes returns the turn's notes, and a channel that is closed when there may be more.
func (c *call) readNotes(ctx context.Context) (notes []Note, changed <-chan struct{}, err error) {
	steering := c.session.options.Steering
	if steering == nil {
		return nil, nil, nil
	}
	changed = steering.Changed()
	notes, err = steering.Notes(ctx)
	return notes, changed, err
}

// awaitInterrupt reports whether an interrupt, after the notes that are known, comes before the try is over.
func (c *call) awaitInterrupt(ctx context.Context, over, changed <-chan struct{}, known int) bool {
	for {
		select {
		case <-over:
			return false
		case <-changed:
		}
		var notes []Note
		notes, changed, _ = c.readNotes(ctx) // a note that cannot be read now joins a later call, or gets its own turn
		if len(notes) > known && slices.ContainsFunc(notes[known:], func(n Note) bool { return n.Interrupt }) {
			return true
		}
	}
}

func (t *try) succeeded() bool {
	return t.failure == nil && t.head.StatusCode < http.StatusMultipleChoices
}

// outcome describes the try for the audit log.
func (t *try) outcome() string {
	if t.interrupted {
		return errInterrupted.Error()
	}
	if t.err != nil {
		return t.err.Message
	}
	status := strings.TrimSpace(fmt.Sprint(t.head.StatusCode, " ", http.StatusText(t.head.StatusCode)))
	return fmt.Sprintf("%s, %d bytes", status, len(t.body))
}

// forGuest returns the response or the error that ends the call.
func (t *try) forGuest(r *http.Request) (*http.Response, error) {
	if t.err != nil {
		return nil, t.err
	}
	if t.failure != nil && t.failure.badKey {
		return errorResponse(r, t.head.StatusCode, t.failure.Reason), nil
	}
	if t.failure != nil {
		forbidRetry(t.head.Header)
	}
	t.head.Body = io.NopCloser(bytes.NewReader(t.body))
	return t.head, nil
}
