// Package mockmodel is a scripted stand-in for a model, for tests. It serves OpenAI's chat completions and Responses,
// Anthropic's messages and Gemini's generateContent. It listens on loopback, and streams if the request asks for that.
package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/macp-host/macp-host/internal/testenv"
)

// Turn is the answer to one request.
type Turn struct {
	// Text is what the model says, or the error's message if Status is set.
	Text  string
	Calls []Call
	// Thinking is the model's reasoning: a signed block for Anthropic, an item that the answer
	// is paired with for Responses, reasoning_content for DeepSeek, and a part of the content for Mistral.
	Thinking string
	// CutOff ends the answer at the limit on tokens, halfway through the arguments of its last call if it has one.
	CutOff bool
	// BreakOff drops the connection in the middle of the body.
	BreakOff bool
	// Status, if set, makes the answer an error.
	Status     int
	RetryAfter string
	// Stall makes the answer never finish. A stream gets Text and Calls first.
	Stall bool
	// After, if set, holds the answer back until the channel is closed.
	After <-chan struct{}
}

// Call is the model's call of a tool. Arguments need not be valid JSON.
type Call struct{ Name, Arguments string }

// Provider is who serves chat completions. Each has rules and fields of its own.
type Provider int

// The providers.
const (
	OpenAI Provider = iota
	// Gemini signs the first call of each answer, and wants the signatures of the current exchange back.
	Gemini
	// DeepSeek wants the reasoning_content of every answer back, if the request has tools.
	DeepSeek
	// Mistral refuses a user's message right after a tool's, and its content is a list if the turn has Thinking.
	Mistral
)

// Options changes how a server behaves.
type Options struct {
	Provider Provider
	// ContextWindow, if set, is how many bytes of text and arguments the messages of a prompt may have.
	ContextWindow int
	// Answer, if set, takes the place of the script. It is called for one request at a time.
	Answer func(Request) Turn
}

// Server answers each request with the next turn of its script. A request that
// the real API would refuse, or one past the script's end, fails the test.
// The exception is a refusal that a client may recover from: see Refusals.
type Server struct {
	// URL is the API's base URL, and Origin is the origin that a plugin must be granted.
	URL, Origin string

	t        testing.TB
	mu       sync.Mutex
	script   []Turn
	requests []Request
	options  Options
	refusals []string
	// items has the items of the Responses API that were sent, by their ids.
	items map[string]storedItem
}

// New starts a server that ends with the test.
func New(t testing.TB, script ...Turn) *Server {
	s := &Server{t: t, script: script, items: map[string]storedItem{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL + "/v1"
	s.Origin = listener.URL
	return s
}

// Configure sets the options for later requests, and returns the server.
func (s *Server) Configure(options Options) *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = options
	return s
}

// Refusals returns the errors that requests got for passing the context window, for missing or invalid reasoning or
// signatures, or for Mistral's order of roles. Such a request takes no turn, and is not among the Requests.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// Add appends turns to the script.
func (s *Server) Add(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, turns...)
}

// Requests returns the requests received so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await waits for request n, counted from 0, and returns it.
func (s *Server) Await(n int) Request {
	s.t.Helper()
	testenv.Until(s.t, fmt.Sprint("the model gets request ", n), func() bool { return len(s.Requests()) > n })
	return s.Requests()[n]
}

// AwaitHangUp waits until the client gives up a request that stalls or is held back.
func (s *Server) AwaitHangUp(n int) {
	s.t.Helper()
	testenv.Until(s.t, fmt.Sprint("the client gives up request ", n), func() bool { return s.Await(n).hungUp })
}

// response renders a turn for one of the APIs, either in one body or as a stream.
type response interface {
	body() object
	stream(http.ResponseWriter)
}

// ServeHTTP answers a request. Calling it directly, as macptest does, needs no network.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := s.nextTurn(r, body)
	if c.After != nil && !s.hold(r, c.requestIndex, c.After) {
		return
	}
	answer := s.responseFor(c)
	switch {
	case c.Status != 0:
		c.fail(w)
	case c.BreakOff:
		w.Header().Set("Content-Length", "1000") // the server closes a connection whose body is shorter
		fmt.Fprint(w, "{")
	case c.request.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		answer.stream(w)
	case !c.Stall:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer.body())
	}
	if c.Stall {
		s.hold(r, c.requestIndex, nil)
	}
}

func (s *Server) responseFor(c completion) response {
	switch c.request.api {
	case anthropicAPI:
		return anthropicMessage{c}
	case geminiAPI:
		return geminiCandidate{c}
	case responsesAPI:
		return s.newItemList(c)
	}
	return c
}

// nextTurn records a request, and returns its answer. An invalid request gets an error as its turn.
func (s *Server) nextTurn(r *http.Request, body []byte) completion {
	s.mu.Lock()
	defer s.mu.Unlock()
	request, problem := s.parseRequest(r, body)
	n := len(s.requests)
	c := completion{request: request, requestIndex: n, provider: s.options.Provider}
	if reason, ok := errors.AsType[refusal](problem); ok {
		s.refusals = append(s.refusals, string(reason))
		c.Turn = Turn{Status: http.StatusBadRequest, Text: string(reason)}
		return c
	}
	s.requests = append(s.requests, request)
	if s.options.Answer != nil && problem == nil {
		c.Turn = s.options.Answer(request)
		return c
	}
	if problem == nil && n >= len(s.script) {
		problem = fmt.Errorf("the script has only %d turns", len(s.script))
	}
	if problem != nil {
		s.t.Errorf("the model's request %d: %v", n, problem)
		c.Turn = Turn{Status: http.StatusBadRequest, Text: problem.Error()}
		return c
	}
	c.Turn = s.script[n]
	if c.CutOff && len(c.Calls) > 0 {
		c.Calls = slices.Clone(c.Calls)
		last := &c.Calls[len(c.Calls)-1]
		last.Arguments = last.Arguments[:len(last.Arguments)/2]
	}
	return c
}

// hold waits until release is closed, the client hangs up or the test ends.
func (s *Server) hold(r *http.Request, n int, release <-chan struct{}) (released bool) {
	select {
	case <-release:
		return true
	case <-r.Context().Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests[n].hungUp = true
	case <-s.t.Context().Done():
	}
	return false
}
