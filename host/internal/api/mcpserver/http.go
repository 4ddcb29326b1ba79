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
	// quietLease is for a client that holds no stream open, and so shows life only by its calls.
	quietLease = 30 * time.Minute
	// Clients that die do not end their MCP sessions, so the oldest make room.
	maxSessions         = 16
	maxEndpointsOfAgent = 8
	endpointLinger      = 24 * time.Hour
	// statelessSince is the first revision of MCP that has no sessions.
	statelessSince = "2026-07-28"
)

// HTTP serves MCP's streamable HTTP transport to callers that the API has identified.
type HTTP struct {
	options Options
	desk    assistant.Service

	mu        sync.Mutex
	endpoints []*endpoint
}

// endpoint serves one credential with one choice of tools. Each has its own MCP
// sessions, so the id of one is of no use with another's token.
type endpoint struct {
	*server
	key                 endpointKey
	stateful, stateless http.Handler
	// HTTP.mu guards these.
	requests, streams int
	used              time.Time
	// deserted has the MCP sessions whose stream has ended, with no request since.
	deserted map[string]bool
}

type endpointKey struct{ agentID, tokenID, sets string }

// NewHTTP returns one that serves until the desk's host shuts down.
func NewHTTP(options Options, desk assistant.Service) *HTTP {
	return &HTTP{options: options, desk: desk}
}

// Serve answers one request. If it returns an error, it has written nothing.
func (h *HTTP) Serve(w http.ResponseWriter, r *http.Request, c bus.Caller) error {
	sets, err := ParseSets(r.URL.Query().Get("tools"))
	if err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err).With("field", "tools")
	}
	if err := h.desk.Dispatcher.Admits(r.Context(), c); err != nil {
		return err
	}
	stream := r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen"
	e := h.enter(c, sets, stream)
	defer h.count(e, stream, -1)
	if stream {
		ctx, end := h.desk.Dispatcher.UntilClosing(r.Context())
		defer end()
		go func() {
			defer end()
			e.pulse(ctx, func() bool { return h.desk.Dispatcher.Admits(ctx, c) == nil })
		}()
		r = r.WithContext(ctx)
	}
	if r.Header.Get("Mcp-Protocol-Version") >= statelessSince {
		e.stateless.ServeHTTP(w, r)
		return nil
	}
	session, before := r.Header.Get("Mcp-Session-Id"), len(e.sessions())
	h.mark(e, session, false)
	e.stateful.ServeHTTP(w, r)
	if stream {
		h.mark(e, session, true)
	}
	after := e.sessions()
	if len(after) > maxSessions {
		go after[0].Close() // it waits for the session's calls
	}
	if r.Method == http.MethodDelete && len(after) < before && !h.connected(c.AgentID) {
		_ = e.assistant.Leave(context.WithoutCancel(r.Context())) // or else it lapses
	}
	return nil
}

func (e *endpoint) sessions() []*mcp.ServerSession {
	return slices.DeleteFunc(slices.Collect(e.mcp.Sessions()), func(s *mcp.ServerSession) bool { return s.ID() == "" })
}

func (h *HTTP) mark(e *endpoint, session string, deserted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	marks := map[string]bool{}
	for _, s := range e.sessions() {
		marks[s.ID()] = e.deserted[s.ID()]
	}
	marks[session], e.deserted = deserted, marks
}

// connected leaves out the clients that have gone without a word, as most do.
func (h *HTTP) connected(agentID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.endpoints, func(e *endpoint) bool {
		return e.key.agentID == agentID && slices.ContainsFunc(slices.Collect(e.mcp.Sessions()), func(s *mcp.ServerSession) bool { return !e.deserted[s.ID()] })
	})
}

func (h *HTTP) enter(c bus.Caller, sets []string, stream bool) *endpoint {
	key := endpointKey{agentID: c.AgentID, sets: strings.Join(sets, ",")}
	if c.Token != nil {
		key.tokenID = c.Token.ID
	}
	h.mu.Lock()
	i := slices.IndexFunc(h.endpoints, func(e *endpoint) bool { return e.key == key })
	if i < 0 {
		h.makeRoom(c.AgentID)
		i, h.endpoints = len(h.endpoints), append(h.endpoints, h.newEndpoint(key, c, sets))
	}
	e := h.endpoints[i]
	e.used = time.Now()
	h.mu.Unlock()
	h.count(e, stream, 1)
	return e
}

// count notes a request's start or end. The end of a stream leaves the lease short, since its client may have died.
func (h *HTTP) count(e *endpoint, stream bool, change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e.requests += change; stream {
		e.streams += change
	}
	if e.streams > 0 {
		e.assistant.SetLease(h.options.Lease)
	} else if change > 0 {
		e.assistant.SetLease(max(quietLease, h.options.Lease))
	}
}

// makeRoom forgets the endpoints that are long idle, and an agent's least used if it has too many.
func (h *HTTP) makeRoom(agentID string) {
	slices.SortFunc(h.endpoints, func(a, b *endpoint) int { return b.used.Compare(a.used) })
	own := 0
	h.endpoints = slices.DeleteFunc(h.endpoints, func(e *endpoint) bool {
		crowded := false
		if e.key.agentID == agentID {
			own++
			crowded = own >= maxEndpointsOfAgent
		}
		if !crowded && (e.requests > 0 || time.Since(e.used) < endpointLinger) {
			return false
		}
		for session := range e.mcp.Sessions() {
			go session.Close() // it waits for the session's calls
		}
		return true
	})
}

func (h *HTTP) newEndpoint(key endpointKey, c bus.Caller, sets []string) *endpoint {
	// The lease's id is the agent's, so that a host that has restarted takes it up.
	identity := assistant.Identity{LeaseID: "http:" + c.AgentID, AgentID: c.AgentID, Shared: true, Channel: c.DefaultChannel}
	_ = shape.Check(&identity.Settings) // for the defaults
	a := assistant.New(func(ctx context.Context, r assistant.Request) assistant.Answer { return h.desk.Do(ctx, c, r) }, identity)
	e := &endpoint{server: newServer(context.Background(), h.options, a, sets, c), key: key}
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return e.mcp }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessageBytes,
			DisableLocalhostProtection: true, // it would refuse a proxy, and a rebound page has no token
		})
	}
	e.stateful, e.stateless = handler(false), handler(true)
	return e
}
