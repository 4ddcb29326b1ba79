package assistant

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// DefaultLease is how long a session outlives its process.
const DefaultLease = 90 * time.Second

// Transport takes a request to a Desk.
type Transport func(context.Context, Request) Answer

// Assistant is the side of the process: who it is, and what it has yet to be told.
type Assistant struct {
	door Transport

	mu       sync.Mutex
	identity Identity
	joined   bool
	// untold comes from heartbeats, which no model sees.
	untold      Notice
	tools       []abi.Tool
	toolsDigest string
}

// New returns one that has not joined.
func New(door Transport, identity Identity) *Assistant {
	return &Assistant{door: door, identity: identity}
}

// Identity has the ids that it was last given.
func (a *Assistant) Identity() Identity {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.identity
}

// SetLease takes effect at the next request.
func (a *Assistant) SetLease(term time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.identity.LeaseMs = term.Milliseconds()
}

// NameAfter lets one that has no id take it from its client's name.
func (a *Assistant) NameAfter(clientName string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.identity.AgentID == "" && a.identity.Stem == "" {
		a.identity.Stem = Stem(clientName)
	}
}

// Join starts the session, the first time. Call does so too.
func (a *Assistant) Join(ctx context.Context) error {
	a.mu.Lock()
	done := a.joined && !a.identity.Shared
	a.mu.Unlock()
	if done {
		return nil
	}
	return a.ask(ctx, Request{Join: true}).err()
}

// Beat shows life, and learns the plugins' tools.
func (a *Assistant) Beat(ctx context.Context) error {
	if id := a.Identity(); id.AgentID == "" {
		return nil
	}
	return a.ask(ctx, Request{}).err()
}

// Tools returns the plugins' tools as of the last heartbeat, and a digest of them.
func (a *Assistant) Tools() (tools []abi.Tool, digest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tools, a.toolsDigest
}

// Call does an operation, or with none only fetches the notice.
func (a *Assistant) Call(ctx context.Context, op string, input []byte) Answer {
	answer := a.ask(ctx, Request{Op: op, Input: input, News: true})
	if ctx.Err() != nil {
		return answer // which nobody will read
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	answer.Notice.Notes, answer.Notice.LostClaims = a.untold.Notes, a.untold.LostClaims
	a.untold = Notice{}
	return answer
}

// Leave ends the session and releases its claims, unless the session is another process's by now.
func (a *Assistant) Leave(ctx context.Context) error {
	if id := a.Identity(); id.AgentID == "" && id.Stem == "" {
		return nil
	}
	return a.ask(ctx, Request{Leave: true}).err()
}

func (a *Assistant) ask(ctx context.Context, r Request) Answer {
	a.mu.Lock()
	r.Identity, r.ToolsDigest = a.identity, a.toolsDigest
	r.Join = r.Join || r.News && (!a.joined || r.Shared)
	a.mu.Unlock()

	answer := a.door(ctx, r)

	a.mu.Lock()
	defer a.mu.Unlock()
	if answer.AgentID != "" && !r.Shared {
		a.identity.AgentID, a.identity.SessionID, a.joined = answer.AgentID, answer.SessionID, true
	}
	if answer.ToolsDigest != "" && answer.ToolsDigest != r.ToolsDigest {
		a.tools, a.toolsDigest = answer.Tools, answer.ToolsDigest
	}
	a.untold.Notes, a.untold.LostClaims = merge(a.untold.Notes, answer.Notice.Notes), merge(a.untold.LostClaims, answer.Notice.LostClaims)
	return answer
}

func merge(old, more []string) []string {
	return append(old, slices.DeleteFunc(more, func(s string) bool { return slices.Contains(old, s) })...)
}

func (a Answer) err() error {
	if a.Error == nil {
		return nil
	}
	return a.Error
}
