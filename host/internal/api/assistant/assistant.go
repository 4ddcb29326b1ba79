package assistant

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// DefaultLease is how long an assistant's session lasts after the last request from its process.
const DefaultLease = 90 * time.Second

// Transport carries a request to a Service, in this process or in a serving host.
type Transport func(context.Context, Request) Answer

// Assistant is the client of a Service. It keeps one assistant's identity, and the notes that its model has not seen yet.
// It is safe for concurrent use.
type Assistant struct {
	transport Transport

	mu       sync.Mutex
	identity Identity
	joined   bool
	// pending collects notes and lost claims until the next Call, since no model sees the answer to a heartbeat.
	pending     Notice
	tools       []abi.Tool
	toolsDigest string
}

// New returns an assistant that has not joined the bus yet.
func New(transport Transport, identity Identity) *Assistant {
	return &Assistant{transport: transport, identity: identity}
}

// Identity returns the assistant's identity, with the ids that the service last assigned.
func (a *Assistant) Identity() Identity {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.identity
}

// SetLease sets the lease's duration, from the next request on.
func (a *Assistant) SetLease(duration time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.identity.LeaseMs = duration.Milliseconds()
}

// NameAfter derives the assistant's id from its MCP client's name, unless it already has an id or a stem.
func (a *Assistant) NameAfter(clientName string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.identity.AgentID == "" && a.identity.Stem == "" {
		a.identity.Stem = Stem(clientName)
	}
}

// Join starts the session, unless the assistant has joined before. Call joins too, if necessary.
func (a *Assistant) Join(ctx context.Context) error {
	a.mu.Lock()
	done := a.joined && !a.identity.Shared
	a.mu.Unlock()
	if done {
		return nil
	}
	return a.send(ctx, Request{Join: true}).err()
}

// Heartbeat renews the lease, and refreshes the list of the plugins' tools.
func (a *Assistant) Heartbeat(ctx context.Context) error {
	if id := a.Identity(); id.AgentID == "" {
		return nil
	}
	return a.send(ctx, Request{}).err()
}

// Tools returns the plugins' tools as of the last heartbeat, and a digest of them.
func (a *Assistant) Tools() (tools []abi.Tool, digest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tools, a.toolsDigest
}

// Call performs an operation and fetches the notice. If op is empty, it only fetches the notice.
func (a *Assistant) Call(ctx context.Context, op string, input []byte) Answer {
	answer := a.send(ctx, Request{Op: op, Input: input, WantNotice: true})
	if ctx.Err() != nil {
		return answer // nobody will read this answer, so keep the pending notes for the next call
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	answer.Notice.Notes = a.pending.Notes
	answer.Notice.LostClaims = a.pending.LostClaims
	a.pending = Notice{}
	return answer
}

// Leave ends the session and releases its claims, unless the session now belongs to another process.
func (a *Assistant) Leave(ctx context.Context) error {
	if id := a.Identity(); id.AgentID == "" && id.Stem == "" {
		return nil
	}
	return a.send(ctx, Request{Leave: true}).err()
}

// send adds the identity to a request, sends it, and records what the answer says about the assistant.
func (a *Assistant) send(ctx context.Context, r Request) Answer {
	a.mu.Lock()
	r.Identity = a.identity
	r.ToolsDigest = a.toolsDigest
	if r.WantNotice && (!a.joined || r.Shared) {
		r.Join = true
	}
	a.mu.Unlock()

	answer := a.transport(ctx, r)

	a.mu.Lock()
	defer a.mu.Unlock()
	if answer.AgentID != "" && !r.Shared {
		a.identity.AgentID = answer.AgentID
		a.identity.SessionID = answer.SessionID
		a.joined = true
	}
	if answer.ToolsDigest != "" && answer.ToolsDigest != r.ToolsDigest {
		a.tools = answer.Tools
		a.toolsDigest = answer.ToolsDigest
	}
	a.pending.Notes = appendMissing(a.pending.Notes, answer.Notice.Notes)
	a.pending.LostClaims = appendMissing(a.pending.LostClaims, answer.Notice.LostClaims)
	return answer
}

// appendMissing appends the items of more that old lacks. It may modify more.
func appendMissing(old, more []string) []string {
	return append(old, slices.DeleteFunc(more, func(s string) bool { return slices.Contains(old, s) })...)
}

// Stem derives the start of an agent id from the name of an MCP client, such as "claude" from "claude-code".
func Stem(clientName string) string {
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	words := strings.FieldsFunc(strings.ToLower(clientName), isSeparator)
	if strings.HasPrefix(strings.Join(words, " "), "visual studio code") {
		return "vscode"
	}
	for _, word := range words {
		if word != "mcp" && word != "client" {
			return word[:min(len(word), 32)]
		}
	}
	return "assistant"
}
