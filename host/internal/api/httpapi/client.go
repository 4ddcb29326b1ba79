package httpapi

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
)

// Client is how commands reach a host. They use the same routes on a serving
// host and on a host in their own process, so the two cannot behave differently.
type Client struct {
	// agentID is the agent that the operator acts as.
	agentID    string
	url, token string
	transport  http.RoundTripper
}

// Remote returns a client of a serving host. It uses no proxy.
func Remote(url, token, agentID string) *Client {
	return &Client{agentID: agentID, url: url, token: token, transport: &http.Transport{}}
}

// Local returns a client of a host in this process.
func Local(services api.Services, reconciler *reconcile.Reconciler, agentID string) *Client {
	token := rand.Text()
	routes := API{Services: services, Reconciler: reconciler, Token: token}.Handler()
	return &Client{agentID: agentID, url: "http://local", token: token, transport: inProcess{routes}}
}

// Empty returns a client for a bus that does not exist. Every list is empty, and everything else is not found.
func Empty() *Client {
	return &Client{url: "http://local", transport: inProcess{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			respond(w, http.StatusOK, abi.Empty{})
		} else {
			refuse(w, abi.Errorf(abi.ErrNotFound, "there is no bus"))
		}
	})}}
}

type inProcess struct{ handler http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	p.handler.ServeHTTP(response, r)
	return response.Result(), nil
}

// UnansweredError means that no response came, though the host may have carried out the request.
type UnansweredError struct{ error }

func (e UnansweredError) Unwrap() error { return e.error }

// Do sends a request and decodes the answer into result, unless that is nil. A
// refusal is an *abi.Error, or from a route on runs a runs.Problem.
func (c *Client) Do(ctx context.Context, method, path string, body []byte, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set(agentHeader, c.agentID)
	var answer []byte
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		answer, err = io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
	}
	failure, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil && response.StatusCode < http.StatusMultipleChoices && result == nil:
		return nil
	case err == nil && response.StatusCode < http.StatusMultipleChoices:
		return json.Unmarshal(answer, result)
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil && failure.Op == "dial":
		return abi.Errorf(abi.ErrUnavailable, "the host at %s is not listening: %v", c.url, err)
	case err != nil:
		return UnansweredError{abi.Errorf(abi.ErrUnavailable,
			"the host at %s did not answer, so the request may or may not have been done: %v", c.url, err)}
	}
	return decodeRefusal(response.Status, answer)
}

func decodeRefusal(status string, answer []byte) error {
	var refusal Refusal
	if json.Unmarshal(answer, &refusal) == nil && refusal.Error != nil {
		return refusal.Error
	}
	var problem runs.Problem
	if json.Unmarshal(answer, &problem) == nil && problem.ErrorCode != "" {
		return problem
	}
	return abi.Errorf(abi.ErrInternal, "the host answered %s", status)
}

// Call performs an operation on JSON input.
func (c *Client) Call(ctx context.Context, op string, input []byte, result any) error {
	return c.Do(ctx, http.MethodPost, "/v1/ops/"+url.PathEscape(op), input, result)
}

// Op performs an operation on Go values.
func Op[Out any](ctx context.Context, c *Client, op string, in any) (out Out, err error) {
	err = c.Call(ctx, op, shape.Encode(in), &out)
	return out, err
}

// SendDirect implements ask.Client.
func (c *Client) SendDirect(ctx context.Context, in abi.SendDirectInput) (abi.SendResult, error) {
	return Op[abi.SendResult](ctx, c, "send_direct", in)
}

// Poll implements ask.Client.
func (c *Client) Poll(ctx context.Context, in abi.PollInput) (abi.PollResult, error) {
	return Op[abi.PollResult](ctx, c, "poll", in)
}

// Ack implements ask.Client.
func (c *Client) Ack(ctx context.Context, in abi.AckInput) (abi.AckResult, error) {
	return Op[abi.AckResult](ctx, c, "ack", in)
}

// Cancel performs the operation cancel.
func (c *Client) Cancel(ctx context.Context, in abi.CancelInput) (abi.CancelResult, error) {
	return Op[abi.CancelResult](ctx, c, "cancel", in)
}
