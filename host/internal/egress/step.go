package egress

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Step is a link of the chain that every request passes through.
type Step interface {
	// Admit accepts or refuses a request before any step sends it. The guest
	// waits for it in http_start, so what it stores is durable before the request leaves.
	Admit(r *Request) error
	// Send passes an admitted request on to next. It may wait, change a copy of
	// the request, wrap the response, or answer without calling next.
	Send(r *Request, next Sender) (*http.Response, error)
}

// Screen is a Step that also sees the requests which the chain does not admit.
type Screen interface {
	Step
	// Answer is asked before any step admits a request. If it returns a response, nothing is admitted or sent.
	Answer(r *Request) *http.Response
	// Refused reports that a step has refused a request.
	Refused(r *Request, refusal *abi.Error)
}

// Sender is the rest of the chain.
type Sender func(*Request) (*http.Response, error)

// Request is one HTTP request of a plugin. Each redirect is a new Request.
type Request struct {
	// HTTP has the method, URL, headers and context. Read the body through GetBody, which leaves it for later steps.
	HTTP *http.Request
	// Origin is that of the URL.
	Origin Origin
	// Caller is the plugin's agent, with its grant and the turn that makes the request.
	Caller bus.Caller

	exchange *exchange
	// step is the index of the step that is handling the request.
	step int
}

// Line returns the method and the URL. It leaves out a user name, which could be made to look like another host.
func (r *Request) Line() string {
	return r.HTTP.Method + " " + r.Origin.String() + r.HTTP.URL.RequestURI()
}

// OnFinish has fn called once when the request is over, with its status and size or its error. Call it from Admit.
func (r *Request) OnFinish(fn func(outcome string)) {
	r.exchange.onFinish = append(r.exchange.onFinish, finisher{r.step, fn})
}

// EndTry tells the later steps the outcome of a request that Send is going to repeat. Readmit must come before the repeat.
func (r *Request) EndTry(outcome string) { r.exchange.finishFrom(r.step+1, outcome) }

// Readmit has the later steps admit the request again, so that a repeat is counted and audited like any request.
func (r *Request) Readmit() error { return r.exchange.admitFrom(r.step+1, r.HTTP, r.Origin) }

// FollowsRedirect reports whether the host goes on to another address after a response.
func (r *Request) FollowsRedirect(response *http.Response) bool {
	return !r.exchange.manualRedirects && response.Header.Get("Location") != "" &&
		slices.Contains([]int{301, 302, 303, 307, 308}, response.StatusCode)
}

// Explain turns an error of the rest of the chain into one that has no secret in it.
func (r *Request) Explain(err error) *abi.Error { return r.exchange.explain(err) }

// WithBody returns a copy of the request that has another context and body.
func (r *Request) WithBody(ctx context.Context, body []byte) *Request {
	changed := r.HTTP.Clone(ctx)
	changed.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	changed.Body, _ = changed.GetBody()
	changed.ContentLength = int64(len(body))
	return r.with(changed)
}

// with returns a copy of the request that has another HTTP request.
func (r *Request) with(changed *http.Request) *Request {
	next := *r
	next.HTTP = changed
	return &next
}

// ReadBody reads and closes a response's body, for a step that needs all of it.
func ReadBody(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if len(body) > maxResponseBytes {
		return nil, responseTooLarge()
	}
	return body, err
}
