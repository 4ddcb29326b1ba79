package egress

import (
	"net/http"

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
	onFinish []func(outcome string)
}

// Line returns the method and the URL. It leaves out a user name, which could be made to look like another host.
func (r *Request) Line() string {
	return r.HTTP.Method + " " + r.Origin.String() + r.HTTP.URL.RequestURI()
}

// OnFinish has fn called once when the request is over, with its status and size or its error. Call it from Admit.
func (r *Request) OnFinish(fn func(outcome string)) { r.onFinish = append(r.onFinish, fn) }

func (r *Request) finish(outcome string) {
	for _, fn := range r.onFinish {
		fn(outcome)
	}
	r.onFinish = nil
}

// with returns a copy of the request that has another HTTP request.
func (r *Request) with(changed *http.Request) *Request {
	next := *r
	next.HTTP = changed
	return &next
}
