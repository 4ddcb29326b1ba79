// Package mcpserver is the MCP entry point. It offers the operations and the plugins' tools as MCP tools,
// over standard input and output or over HTTP.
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

// Options holds the settings that both transports need.
type Options struct {
	Version string
	// Dir is the folder against which relative paths are resolved.
	Dir string
	// Lease is how long an assistant's session lasts after its client has gone.
	Lease time.Duration
	Log   *slog.Logger
}

// server offers tools to one assistant.
type server struct {
	Options
	mcp       *mcp.Server
	assistant *assistant.Assistant
	// sets names the tool sets that the user has chosen.
	sets []string
	// builtins also holds the tools of the other sets, so that a call to one of them gets a helpful error.
	builtins []tool
	// The calls in progress are cancelled when lifetime ends.
	lifetime context.Context

	mu            sync.Mutex
	plugins       []tool
	pluginsDigest string
}

func newServer(lifetime context.Context, options Options, a *assistant.Assistant, sets []string, c bus.Caller) *server {
	s := &server{Options: options, assistant: a, sets: sets, builtins: builtinTools(c), lifetime: lifetime}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "macp-host", Version: options.Version}, &mcp.ServerOptions{
		Instructions: greeting(sets),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	s.mcp.AddReceivingMiddleware(s.intercept)
	for _, t := range s.builtins {
		s.offer(t)
	}
	return s
}

// offer adds a tool to the list that the client sees, if its set was chosen.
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

// intercept is middleware that joins the bus on the client's first request, and handles tool calls itself.
func (s *server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch method {
		case "tools/call":
			s.assistant.NameAfter(clientName(request))
			// The SDK would answer an unknown tool name with a protocol error, which no model sees.
			return s.call(ctx, request.(*mcp.CallToolRequest))
		case "initialize", "tools/list", "subscriptions/listen":
			s.assistant.NameAfter(clientName(request))
			if err := s.assistant.Join(ctx); err != nil {
				s.Log.Warn("cannot join the bus; the next call tries again", "error", err)
			}
			s.heartbeat(ctx)
		case "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read":
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has only tools"}
		}
		return next(ctx, method, request)
	}
}

func clientName(request mcp.Request) string {
	var client *mcp.Implementation
	if params, ok := request.GetParams().(*mcp.InitializeParams); ok {
		client = params.ClientInfo
	} else if withInfo, ok := request.(interface{ ClientInfo() *mcp.Implementation }); ok {
		client = withInfo.ClientInfo()
	}
	if client == nil {
		return ""
	}
	return client.Name
}

// runHeartbeats keeps the session alive and the list of tools current, until ctx ends or keepGoing returns false.
func (s *server) runHeartbeats(ctx context.Context, keepGoing func() bool) {
	ticker := time.NewTicker(min(time.Second, s.Lease/6))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.heartbeat(ctx)
		if !keepGoing() {
			return
		}
	}
}

func (s *server) heartbeat(ctx context.Context) {
	if err := s.assistant.Heartbeat(ctx); err != nil {
		s.Log.Debug("a heartbeat failed", "error", err)
	}
	s.syncPluginTools()
}

// syncPluginTools makes the MCP server's list match the plugins' tools as of the last heartbeat.
func (s *server) syncPluginTools() {
	s.mu.Lock()
	defer s.mu.Unlock()
	offered, digest := s.assistant.Tools()
	if digest == s.pluginsDigest || !slices.Contains(s.sets, setPlugins) {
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
	s.plugins = tools
	s.pluginsDigest = digest
}
