// Package mcpserver is the MCP door: the operations and plugins' tools as MCP
// tools, over standard input and output or over HTTP.
package mcpserver

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Options is what both transports need.
type Options struct {
	Version string
	// Dir is where a relative path is from.
	Dir string
	// Lease is how long a session outlives its client.
	Lease time.Duration
	Log   *slog.Logger
}

// server offers tools to one assistant.
type server struct {
	Options
	mcp       *mcp.Server
	assistant *assistant.Assistant
	sets      []string
	// builtins has those of the sets not chosen too.
	builtins []tool
	// open ends the calls that are waiting.
	open context.Context

	mu      sync.Mutex
	plugins []tool
	digest  string
}

func newServer(open context.Context, options Options, a *assistant.Assistant, sets []string, c bus.Caller) *server {
	s := &server{Options: options, assistant: a, sets: sets, builtins: builtins(c), open: open}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "macp-host", Version: options.Version}, &mcp.ServerOptions{
		Instructions: greeting(sets), Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	s.mcp.AddReceivingMiddleware(s.receive)
	for _, t := range s.builtins {
		s.offer(t)
	}
	return s
}

func (s *server) offer(t tool) {
	if !slices.Contains(s.sets, t.set) {
		return
	}
	declared := &mcp.Tool{Name: t.name, Description: t.description, InputSchema: json.RawMessage(t.schema)}
	if t.readOnly {
		declared.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	s.mcp.AddTool(declared, s.call)
}

func (s *server) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch method {
		case "tools/call":
			s.assistant.NameAfter(clientName(request))
			// Not next, which would answer an unknown name with an error that no model sees.
			return s.call(ctx, request.(*mcp.CallToolRequest))
		case "initialize", "tools/list", "subscriptions/listen":
			s.assistant.NameAfter(clientName(request))
			if err := s.assistant.Join(ctx); err != nil {
				s.Log.Warn("cannot join the bus; the next call tries again", "error", err)
			}
			s.beat(ctx)
		case "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read":
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has only tools"}
		}
		return next(ctx, method, request)
	}
}

func clientName(request mcp.Request) string {
	var client *mcp.Implementation
	if first, ok := request.GetParams().(*mcp.InitializeParams); ok {
		client = first.ClientInfo
	} else if later, ok := request.(interface{ ClientInfo() *mcp.Implementation }); ok {
		client = later.ClientInfo()
	}
	if client == nil {
		return ""
	}
	return client.Name
}

// pulse keeps the session, and the list of tools, up to date until ctx ends or alive says no.
func (s *server) pulse(ctx context.Context, alive func() bool) {
	tick := time.NewTicker(min(time.Second, s.Lease/6))
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if s.beat(ctx); !alive() {
			return
		}
	}
}

func (s *server) beat(ctx context.Context) {
	if err := s.assistant.Beat(ctx); err != nil {
		s.Log.Debug("a heartbeat failed", "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offered, digest := s.assistant.Tools()
	if digest == s.digest || !slices.Contains(s.sets, setPlugins) {
		return
	}
	tools := pluginTools(offered)
	for _, old := range s.plugins {
		if !slices.ContainsFunc(tools, func(t tool) bool { return t.name == old.name }) {
			s.mcp.RemoveTools(old.name)
		}
	}
	for _, t := range tools {
		if !slices.Contains(s.plugins, t) {
			s.offer(t)
		}
	}
	s.plugins, s.digest = tools, digest
}
