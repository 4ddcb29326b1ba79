package mcpserver

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	// streamlessLease is the lease of a client that holds no stream open, and so renews its lease only by its calls.
	streamlessLease = 30 * time.Minute
	// Clients that die do not end their MCP sessions, so the oldest sessions and endpoints are evicted.
	maxSessionsPerEndpoint = 16
	maxEndpointsPerAgent   = 8
	endpointIdleTimeout    = 24 * time.Hour
	// statelessSince is the first revision of MCP that has no sessions.
	statelessSince = "2026-07-28"
)

// HTTP serves MCP's streamable HTTP transport to callers that the API has identified.
type HTTP struct {
	options Options
	service assistant.Service

	mu        sync.Mutex
	endpoints []*endpoint
}

// endpoint serves one credential with one choice of tools. Each endpoint has its own MCP sessions,
// so a session's id is of no use with another token.
type endpoint struct {
	*server
	key                 endpointKey
	stateful, stateless http.Handler

	// HTTP.mu guards the remaining fields.
	requests, streams int
	lastUsed          time.Time
	// abandoned marks the MCP sessions whose stream has ended, and which have had no request since.
	abandoned map[string]bool
}

type endpointKey struct{ agentID, tokenID, sets string }

// NewHTTP returns a handler that serves until the service's host shuts down.
func NewHTTP(options Options, service assistant.Service) *HTTP {
	return &HTTP{options: options, service: service}
}

// Serve answers one request. If it returns an error, it has written nothing.
func (h *HTTP) Serve(w http.ResponseWriter, r *http.Request, c bus.Caller) error {
	sets, err := ParseSets(r.URL.Query().Get("tools"))
	if err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err).With("field", "tools")
	}
	if err := h.service.Dispatcher.Admits(r.Context(), c); err != nil {
		return err
	}
	stream := r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen"
	e := h.beginRequest(c, sets, stream)
	defer h.endRequest(e, stream)
	if stream {
		ctx, cancel := h.service.Dispatcher.UntilClosing(r.Context())
		defer cancel()
		// An open stream keeps the session alive. The stream is closed if the caller loses access.
		go func() {
			defer cancel()
			e.runHeartbeats(ctx, func() bool { return h.service.Dispatcher.Admits(ctx, c) == nil })
		}()
		r = r.WithContext(ctx)
	}
	if r.Header.Get("Mcp-Protocol-Version") >= statelessSince {
		e.stateless.ServeHTTP(w, r)
	} else {
		h.serveStateful(w, r, e, stream)
	}
	return nil
}

// serveStateful answers a request in a revision of MCP that has sessions.
func (h *HTTP) serveStateful(w http.ResponseWriter, r *http.Request, e *endpoint, stream bool) {
	sessionID := r.Header.Get("Mcp-Session-Id")
	countBefore := len(e.statefulSessions())
	h.setAbandoned(e, sessionID, false)
	e.stateful.ServeHTTP(w, r)
	if stream {
		h.setAbandoned(e, sessionID, true)
	}
	sessions := e.statefulSessions()
	if len(sessions) > maxSessionsPerEndpoint {
		go sessions[0].Close() // Close waits for the session's calls
	}
	endedSession := r.Method == http.MethodDelete && len(sessions) < countBefore
	if endedSession && !h.isConnected(e.key.agentID) {
		_ = e.assistant.Leave(context.WithoutCancel(r.Context())) // if this fails, the assistant's session lapses later
	}
}

// statefulSessions returns the endpoint's MCP sessions that have an id, oldest first.
func (e *endpoint) statefulSessions() []*mcp.ServerSession {
	return slices.DeleteFunc(slices.Collect(e.mcp.Sessions()), func(s *mcp.ServerSession) bool { return s.ID() == "" })
}

// setAbandoned marks or unmarks an MCP session, and drops the marks of the sessions that have ended.
func (h *HTTP) setAbandoned(e *endpoint, sessionID string, abandoned bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	marks := map[string]bool{}
	for _, s := range e.statefulSessions() {
		marks[s.ID()] = e.abandoned[s.ID()]
	}
	marks[sessionID] = abandoned
	e.abandoned = marks
}

// isConnected reports whether an agent has an MCP session that is not abandoned. Most clients leave without ending theirs.
func (h *HTTP) isConnected(agentID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range h.endpoints {
		if e.key.agentID != agentID {
			continue
		}
		for session := range e.mcp.Sessions() {
			if !e.abandoned[session.ID()] {
				return true
			}
		}
	}
	return false
}

// beginRequest returns the caller's endpoint, which it creates if necessary, and counts a request on it.
func (h *HTTP) beginRequest(c bus.Caller, sets []string, stream bool) *endpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.endpointForLocked(c, sets)
	e.lastUsed = time.Now()
	e.requests++
	if stream {
		e.streams++
	}
	if e.streams > 0 {
		e.assistant.SetLease(h.options.Lease)
	} else {
		e.assistant.SetLease(max(streamlessLease, h.options.Lease))
	}
	return e
}

// endRequest does not change the lease. After a stream ends the lease stays short, since the client may have died.
func (h *HTTP) endRequest(e *endpoint, stream bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.requests--
	if stream {
		e.streams--
	}
}

func (h *HTTP) endpointForLocked(c bus.Caller, sets []string) *endpoint {
	key := endpointKey{agentID: c.AgentID, sets: strings.Join(sets, ",")}
	if c.Token != nil {
		key.tokenID = c.Token.ID
	}
	for _, e := range h.endpoints {
		if e.key == key {
			return e
		}
	}
	h.evictLocked(c.AgentID)
	e := h.newEndpoint(key, c, sets)
	h.endpoints = append(h.endpoints, e)
	return e
}

// evictLocked makes room for a new endpoint of an agent. It removes every endpoint that has been idle for long,
// and the agent's least recently used endpoints if the agent is at its limit.
func (h *HTTP) evictLocked(agentID string) {
	slices.SortFunc(h.endpoints, func(a, b *endpoint) int { return b.lastUsed.Compare(a.lastUsed) })
	ofAgent := 0
	h.endpoints = slices.DeleteFunc(h.endpoints, func(e *endpoint) bool {
		overLimit := false
		if e.key.agentID == agentID {
			ofAgent++
			overLimit = ofAgent >= maxEndpointsPerAgent
		}
		idle := e.requests == 0 && time.Since(e.lastUsed) >= endpointIdleTimeout
		if !overLimit && !idle {
			return false
		}
		for session := range e.mcp.Sessions() {
			go session.Close() // Close waits for the session's calls
		}
		return true
	})
}

func (h *HTTP) newEndpoint(key endpointKey, c bus.Caller, sets []string) *endpoint {
	// The lease's id is derived from the agent's, so that a restarted host continues the same lease.
	identity := assistant.Identity{LeaseID: "http:" + c.AgentID, AgentID: c.AgentID, Shared: true, Channel: c.DefaultChannel}
	_ = shape.Check(&identity.Settings) // this fills in the defaults
	transport := func(ctx context.Context, r assistant.Request) assistant.Answer { return h.service.Do(ctx, c, r) }
	a := assistant.New(transport, identity)
	e := &endpoint{server: newServer(context.Background(), h.options, a, sets, c), key: key}
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return e.mcp }, &mcp.StreamableHTTPOptions{
			Stateless:                    stateless,
			PropagateRequestCancellation: true,
			MaxRequestBodyBytes:          maxMessageBytes,
			// The protection would refuse a reverse proxy. It is not needed, since a page that rebinds DNS has no token.
			DisableLocalhostProtection: true,
		})
	}
	e.stateful = handler(false)
	e.stateless = handler(true)
	return e
}
