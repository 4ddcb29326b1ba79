package journal

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/ops"
)

const idempotencyHeader = "Idempotency-Key"

// liveRequest is a request that is being sent. Its own goroutine stores the result, so that a guest which is busy does not delay that.
type liveRequest struct {
	// id is the request's id in package egress.
	id    string
	trace model.Trace
	// isStored reports that the step was stored before the request started.
	isStored bool
	// cancelledAt is set before the guest cancels the request. abandoned is set before the attempt ends.
	cancelledAt atomic.Int64
	abandoned   atomic.Bool

	// ended has the step's result once the request is over, and isSaved reports that the store has that too.
	ended   step
	isSaved bool
}

// headerOf returns the value of a request's header, however its name is spelled.
func headerOf(in *abi.HTTPStartInput, name string) (spelling, value string) {
	for spelling, value := range in.Headers {
		if strings.EqualFold(spelling, name) {
			return spelling, value
		}
	}
	return name, ""
}

func (j *Journal) describeRequest(in *abi.HTTPStartInput) call {
	made := call{Op: opRequest, Method: strings.ToUpper(in.Method), URL: in.URL, Kind: write}
	_, made.ContentType = headerOf(in, "Content-Type")
	_, made.IdempotencyKey = headerOf(in, idempotencyHeader)
	if address, err := url.Parse(in.URL); err == nil {
		made.IsModelCall = made.Method == http.MethodPost && model.IsEndpoint(address, in.Body)
		address.User = nil
		made.URL = address.String()
	}
	isSafe := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, made.Method)
	if isSafe || made.IsModelCall || asksForToken(in.Body) || j.isRepeatable(&made) {
		made.Kind = read
	}
	return made
}

// startRequest implements http_start.
func (j *Journal) startRequest(ctx context.Context, in *abi.HTTPStartInput) (result abi.HTTPStartResult, err error) {
	made := j.describeRequest(in)
	line := made.Method + " " + made.URL
	s, previous, err := j.match(made, hashOf(line, in.Body), summarize(line, in.Body))
	if err != nil {
		return result, err
	}
	defer j.bodies.add(s, in.Body)
	p := j.addPending(s)
	switch {
	case !s.Void:
		j.matcher.noteResult(s)
		j.replayModelCall(s, in)
	case j.host != nil:
		err = j.sendIfSafe(ctx, p, previous, in)
	}
	if err == nil && p.hasResult() && s.result.Refused {
		err = s.result.Error
	}
	if err != nil {
		j.removePending(p)
		return result, err
	}
	return abi.HTTPStartResult{RequestID: p.id}, nil
}

// replayModelCall has the host's side of the model calls learn what it would have learnt from the call itself.
func (j *Journal) replayModelCall(s *step, in *abi.HTTPStartInput) {
	if s.IsModelCall && s.succeeded() && j.host != nil && j.host.Models != nil {
		j.host.Models.Replay(j.ctx, in.URL, in.Body, s.response, s.result.Notes)
	}
}

// sendIfSafe sends a request that has no usable result, holds it back, or stops the turn.
func (j *Journal) sendIfSafe(ctx context.Context, p *pendingCall, previous *step, in *abi.HTTPStartInput) error {
	s := p.step
	if s.inDoubt() && !s.isIdempotent() {
		return j.stopInDoubt(s)
	}
	s.WasInDoubt = s.WasInDoubt || s.inDoubt()
	j.prepareStep(s, j.bodies.encode(s, in.Body))
	// A client library or a model may repeat a write that has timed out, and need not use the same words.
	if unknown := j.matcher.inDoubt[s.target()]; unknown != nil && s.Kind == write {
		j.void(unknown)
		return j.stopInDoubt(unknown)
	}
	if previous != nil && previous.result != nil && previous.inDoubt() && previous.IdempotencyKey != "" {
		s.IdempotencyKey = previous.IdempotencyKey
	}
	if s.IdempotencyKey != "" {
		if in.Headers == nil {
			in.Headers = map[string]string{}
		}
		spelling, _ := headerOf(in, idempotencyHeader)
		in.Headers[spelling] = s.IdempotencyKey
	}
	if j.mustHold(s) {
		p.held = in
		return j.checkLimits(0)
	}
	return j.send(ctx, p, in)
}

// sendHeld sends the writes that were held back, once the guest has made all the recorded ones.
func (j *Journal) sendHeld(ctx context.Context) error {
	for _, p := range j.pending.calls {
		if in := p.held; in != nil && !j.mustHold(p.step) {
			p.held = nil
			if err := j.send(ctx, p, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// send starts a request. If the host refuses it, the refusal is the step's result.
func (j *Journal) send(ctx context.Context, p *pendingCall, in *abi.HTTPStartInput) error {
	s := p.step
	p.wasCancelled = s.result != nil && s.result.CancelledAt > 0
	j.begin(s)
	live := &liveRequest{ended: step{call: s.call, position: s.position, hash: s.hash, summary: s.summary}}
	c := j.host.Caller
	c.Record = func(t *bus.Tx, _ any) error {
		if live.isStored { // this is a redirect, or a model's next try
			return nil
		}
		t.After(func() { live.isStored = true })
		return j.flush(t)
	}
	c.Unrepeatable = s.Kind == write
	// Only the start ends with the guest's call. The request itself may outlive that, so that its result is known.
	sending, cancel := context.WithCancel(model.WithTrace(j.ctx, &live.trace))
	sending = egress.WithObserver(sending, func(end egress.End) {
		j.requestEnded(live, in.Body, end)
		cancel()
	})
	unlink := context.AfterFunc(ctx, cancel)
	started, err := ops.Typed[abi.HTTPStartResult](sending, j.host.Ops, c, opRequest, *in)
	unlink()
	if err == nil {
		live.id = started.RequestID
		p.live = live
		return nil
	}
	cancel()
	refusal, err := j.refusalOf(err)
	s.result = &result{Error: refusal, Refused: refusal != nil, Unseen: refusal == nil}
	j.unsaved.add(s, wholeStep)
	return err
}

// requestEnded runs on the request's goroutine, before the guest can see the end of the response.
func (j *Journal) requestEnded(live *liveRequest, body []byte, end egress.End) {
	s := &live.ended
	head := end.Response
	r := &result{
		Status: head.Status, Headers: head.Headers, URL: head.URL, Redirected: head.Redirected, Error: end.Err,
		Connected: end.Connected, DurationMs: time.Now().UnixMilli() - s.StartedMs, Notes: live.trace.Notes,
		Converted: end.Method != s.Method,
	}
	if end.Err != nil {
		r.CancelledAt = int(live.cancelledAt.Load())
		r.Unseen = r.CancelledAt == 0 && (live.abandoned.Load() || j.ctx.Err() != nil)
	}
	if s.IsModelCall && r.Status != 0 && r.Status < http.StatusBadRequest {
		r.ModelFailed = model.EndsInError(head.Body)
	}
	s.result = r
	s.response = head.Body
	if live.trace.Sent != nil {
		s.sent = encodeDelta(body, live.trace.Sent)
	}
	if live.isStored {
		live.isSaved = j.host.Ops.Bus.Write(context.WithoutCancel(j.ctx), func(t *bus.Tx) error {
			t.Journals().PutResult(j.record.ID, s.resultRow())
			return nil
		}) == nil
	}
}

// settle takes over the result of a request that is over.
func (j *Journal) settle(p *pendingCall) {
	s := p.step
	s.result = p.live.ended.result
	if !p.live.isSaved {
		s.response = p.live.ended.response
		s.sent = p.live.ended.sent
		j.unsaved.add(s, resultOfStep)
	}
	if j.unsaved.steps[s]&wholeStep == 0 {
		s.request = nil
	}
	j.matcher.noteResult(s)
	p.live = nil
}

// takePart takes what has arrived of a live response, for the guest to read.
func (j *Journal) takePart(p *pendingCall) {
	part, err := j.host.Requests.Read(p.live.id)
	p.failure, _ = errors.AsType[*abi.Error](err) // a request has no other kind of error
	p.part = part
	p.arrived += len(part.Body)
	p.isReady = true
	j.bytes += int64(len(part.Body))
	if part.Done || p.failure != nil {
		j.settle(p)
	}
}

// useRequest implements http_read and http_cancel. It checks the grant and audits as the dispatcher does.
func (j *Journal) useRequest(ctx context.Context, r ops.Request, id string) (result any, err error) {
	if j.host != nil && len(j.host.Caller.Grant.HTTP) == 0 {
		return j.host.Ops.Do(ctx, j.host.Caller, r) // which refuses it
	}
	if r.Operation().Name == "http_cancel" {
		j.cancelRequest(id)
		result = abi.Empty{}
	} else {
		result, err = j.readRequest(ctx, id)
	}
	if j.host != nil {
		j.host.Ops.Note(j.host.Caller, r, result, err)
	}
	return result, err
}

func (j *Journal) readRequest(ctx context.Context, id string) (abi.HTTPReadResult, error) {
	p, err := j.findPending(id)
	if err == nil && p.step.Op != opRequest {
		err = abi.Errorf(abi.ErrInvalid, "request %s is a question; call answer", id).With("field", "requestId")
	}
	if err == nil {
		_, err = j.wait(ctx, &abi.WaitInput{RequestIDs: []string{id}})
	}
	if err != nil {
		return abi.HTTPReadResult{}, err
	}
	part := p.part
	p.part.Body = nil
	p.isReady = p.failure != nil // an error comes after all that has arrived before it
	switch {
	case part.Done:
		j.removePending(p)
	case p.failure != nil && len(part.Body) == 0 && (p.hasHead || part.Status == 0):
		j.removePending(p)
		return abi.HTTPReadResult{}, p.failure
	}
	p.hasHead = part.Status != 0
	return part, nil
}

func (j *Journal) cancelRequest(id string) {
	p, _ := j.findPending(id)
	if p == nil || p.step.Op != opRequest {
		return
	}
	j.removePending(p)
	if p.live != nil {
		p.live.cancelledAt.Store(int64(len(j.steps)))
		j.abort(p)
	}
}

// abort ends a live request, and waits for its result.
func (j *Journal) abort(p *pendingCall) {
	j.host.Requests.Cancel(p.live.id)
	j.settle(p)
}
