// Package mockmodel is a scripted stand-in for OpenAI's chat completions and
// Anthropic's messages, for tests. It listens on loopback, and streams if the
// request asks for that.
package mockmodel

import (
	"encoding/json"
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

// Server answers each request with the next turn of its script. A request that
// the real API would refuse, or one past the script's end, fails the test.
type Server struct {
	// URL is the API's base URL, and Origin is the origin that a plugin must be granted.
	URL, Origin string

	t        testing.TB
	mu       sync.Mutex
	script   []Turn
	requests []Request
}

// New starts a server that ends with the test.
func New(t testing.TB, script ...Turn) *Server {
	s := &Server{t: t, script: script}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL + "/v1"
	s.Origin = listener.URL
	return s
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
	request, err := parseRequest(r, body)
	n, turn := s.nextTurn(request, err)
	if turn.After != nil && !s.hold(r, n, turn.After) {
		return
	}
	openAI := completion{turn, request, n}
	var answer response = openAI
	if r.URL.Path == anthropicPath {
		answer = anthropicMessage{openAI}
	}
	switch {
	case turn.Status != 0:
		openAI.fail(w)
	case request.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		answer.stream(w)
	case !turn.Stall:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer.body())
	}
	if turn.Stall {
		s.hold(r, n, nil)
	}
}

// nextTurn records a request, and returns its index and its turn. An invalid request gets an error as its turn.
func (s *Server) nextTurn(request Request, problem error) (n int, turn Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n = len(s.requests)
	s.requests = append(s.requests, request)
	if problem == nil && n >= len(s.script) {
		problem = fmt.Errorf("the script has only %d turns", len(s.script))
	}
	if problem != nil {
		s.t.Errorf("the model's request %d: %v", n, problem)
		return n, Turn{Status: http.StatusBadRequest, Text: problem.Error()}
	}
	return n, s.script[n]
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
