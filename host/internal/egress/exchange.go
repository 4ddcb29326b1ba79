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

	// current is the request that is in progress.
	current *Request
	// answer is a Screen's response to the current request, which is then not sent.
	answer *http.Response
	// onFinish holds the steps' callbacks for the current request, in the order of the steps.
	onFinish []finisher
	// spellings is what to mask in responses and errors.
	spellings []spelling
	// sentSecret reports that a request of this exchange has carried a secret.
	sentSecret bool
}

// finisher is a callback that a step has passed to OnFinish.
type finisher struct {
	step int
	fn   func(outcome string)
}

// admit has every step accept a request, which then becomes the current one.
func (x *exchange) admit(outgoing *http.Request) error {
	if x.current != nil {
		x.finishFrom(0, statusLine(outgoing.Response)) // it was answered, even if its redirect is refused
	}
	origin, ok := originOf(outgoing.URL)
	if !ok {
		return refuseURL(outgoing, invalid("url", "must be http or https, with a host in ASCII"))
	}
	x.current = &Request{HTTP: outgoing, Origin: origin, Caller: x.caller, exchange: x}
	for _, screen := range x.screens() {
		x.answer = screen.Answer(x.current) //nolint:bodyclose // whoever reads the response closes it
		if x.answer != nil {
			return nil
		}
	}
	err := x.admitFrom(0, outgoing, origin)
	if err != nil {
		for _, screen := range x.screens() {
			screen.Refused(x.current, x.explain(err))
		}
	}
	return err
}

func (x *exchange) screens() (screens []Screen) {
	for _, step := range x.steps {
		if screen, ok := step.(Screen); ok {
			screens = append(screens, screen)
		}
	}
	return screens
}

func (x *exchange) admitFrom(first int, outgoing *http.Request, origin Origin) error {
	for step := first; step < len(x.steps); step++ {
		err := x.steps[step].Admit(&Request{HTTP: outgoing, Origin: origin, Caller: x.caller, exchange: x, step: step})
		if err != nil {
			x.finishFrom(first, x.explain(err).Message)
			return err
		}
	}
	return nil
}

// finishFrom tells a step, and those after it, that the current request is over.
func (x *exchange) finishFrom(first int, outcome string) {
	var earlier []finisher
	for _, f := range x.onFinish {
		if f.step < first {
			earlier = append(earlier, f)
		} else {
			f.fn(outcome)
		}
	}
	x.onFinish = earlier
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
	if x.answer != nil {
		return x.answer, nil
	}
	return x.sendFrom(0, x.current.with(outgoing))
}

func (x *exchange) sendFrom(step int, r *Request) (*http.Response, error) {
	if step == len(x.steps) {
		return x.client.send(r)
	}
	own := *r
	own.step = step
	return x.steps[step].Send(&own, func(r *Request) (*http.Response, error) { return x.sendFrom(step+1, r) })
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
