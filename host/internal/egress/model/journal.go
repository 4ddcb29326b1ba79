package model

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// This file has what a turn's journal needs to know about model calls.

// otherEndpoints has the ends of paths that compute an answer and change nothing, beside those of the APIs that the host manages.
var otherEndpoints = []string{
	"/completions", "/embeddings", "/moderations", "/rerank", // OpenAI, and those who copy it
	"/messages/count_tokens",                   // Anthropic
	"/api/chat", "/api/generate", "/api/embed", // Ollama
}

// modelInPath has the ends of paths that name their model themselves: Gemini's and Bedrock's.
var modelInPath = []string{":embedContent", ":batchEmbedContents", ":countTokens", "/converse", "/converse-stream"}

func endsInOneOf(path string, ends []string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(path, end) })
}

// IsEndpoint reports whether a POST goes to a model. The path alone could be that of any other API, so the body has to fit too.
func IsEndpoint(address *url.URL, body []byte) bool {
	switch {
	case endsInOneOf(address.Path, modelInPath) && strings.Contains(address.Path, "/model"):
		return true
	case endsInOneOf(address.Path, otherEndpoints) && parse(body).text("model") != "":
		return true
	}
	return parseCall(address, body) != nil
}

// EndsInError reports whether a response with a good status has an error in it.
func EndsInError(response []byte) bool { return errorIn(parseEvents(response)) != nil }

// UsageOf returns the tokens that a response from an address reports.
func UsageOf(address string, response []byte) Usage {
	path, _, _ := strings.Cut(address, "?")
	if a := apiOf(path); a != nil {
		return a.usageOf(parseEvents(response))
	}
	return Usage{}
}

// Trace receives what the host has made of a model call, before the call's response is returned.
type Trace struct {
	// Sent is the last prompt, if the host has changed it.
	Sent  []byte
	Notes []Note
}

type traceKey struct{}

// WithTrace returns a context for a request.
func WithTrace(ctx context.Context, trace *Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

func (p *prompt) trace(ctx context.Context) {
	trace, _ := ctx.Value(traceKey{}).(*Trace)
	if trace == nil || p == nil {
		return
	}
	trace.Notes = p.notes
	if p.isChanged() {
		trace.Sent = p.encode()
	}
}

// Replay takes a call that has succeeded in an earlier attempt, as if it had been made now with the same notes.
func (s *Session) Replay(ctx context.Context, address string, body, response []byte, notes []Note) {
	parsed, err := url.Parse(address)
	if err != nil {
		return
	}
	request := parseCall(parsed, body)
	if request == nil {
		return
	}
	if s.options.Steering != nil {
		s.options.Steering.Restore(notes)
	}
	c := &call{session: s, request: request, lessons: s.lessonsFor(request)}
	p, _ := c.prepare(ctx, notes) // the memory only fills in a prompt, and this one is not sent
	s.succeed(c, &try{prompt: p, events: parseEvents(response)})
	if s.options.Begin != nil {
		s.options.Begin()(true)
	}
}
