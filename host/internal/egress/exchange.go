package egress

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// exchange takes one request of a guest, and the redirects that it leads to, through the chain.
type exchange struct {
	client *Client
	steps  []Step
	caller bus.Caller
	// manualRedirects hands a redirect to the guest, and does not follow it.
	manualRedirects bool

	// current is the admitted request that is in progress.
	current *Request
	// spellings is what to mask in responses and errors.
	spellings []spelling
	// sentSecret reports that a request of this exchange has carried a secret.
	sentSecret bool
}

// admit has every step accept a request, which then becomes the current one.
func (x *exchange) admit(outgoing *http.Request) error {
	if x.current != nil {
		x.current.finish(statusLine(outgoing.Response)) // it was answered, even if its redirect is refused
	}
	origin, ok := originOf(outgoing.URL)
	if !ok {
		return refuseURL(outgoing, invalid("url", "must be http or https, with a host in ASCII"))
	}
	r := &Request{HTTP: outgoing, Origin: origin, Caller: x.caller, exchange: x}
	for _, step := range x.steps {
		if err := step.Admit(r); err != nil {
			r.finish(x.explain(err).Message)
			return err
		}
	}
	x.current = r
	return nil
}

// do sends the current request and follows its redirects.
func (x *exchange) do() (*http.Response, error) {
	client := http.Client{Transport: x, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case x.manualRedirects:
			return http.ErrUseLastResponse
		case len(via) > maxRedirects:
			return errors.New("there were too many redirects")
		}
		return x.admit(next)
	}}
	return client.Do(x.current.HTTP)
}

// RoundTrip implements http.RoundTripper, for the request that was admitted last.
func (x *exchange) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	return x.sendFrom(0, x.current.with(outgoing))
}

func (x *exchange) sendFrom(step int, r *Request) (*http.Response, error) {
	if step == len(x.steps) {
		return x.client.send(r)
	}
	return x.steps[step].Send(r, func(r *Request) (*http.Response, error) { return x.sendFrom(step+1, r) })
}

// mask hides the secrets in a text.
func (x *exchange) mask(text string) string {
	return (&masker{secrets: x.spellings}).mask(text)
}

// explain turns any failure into an error that the guest may see.
func (x *exchange) explain(err error) *abi.Error {
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		return refusal
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, context.Canceled) {
		return abi.Errorf(abi.ErrUnavailable, "the request was cancelled")
	}
	return abi.Errorf(abi.ErrUnavailable, "the request failed: %s", x.mask(err.Error()))
}

func statusLine(r *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(r.StatusCode, " ", http.StatusText(r.StatusCode)))
}
