// Package assistant holds the rules for agents that a model drives, one tool
// call at a time. Their sessions last only while their process shows life, and
// since they do not poll when busy, every answer tells them of urgent mail.
//
// A Desk keeps nothing in memory. So a process may go to a serving host for one
// call and to the file for the next.
package assistant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

// Identity is who an assistant is, and how it registers.
type Identity struct {
	// LeaseID tells its process from another with the same ids.
	LeaseID string `json:"leaseId"`
	LeaseMs int64  `json:"leaseMs"`
	// With a Stem, it is STEM-N whenever AgentID is empty or another's.
	AgentID   string `json:"agentId"`
	Stem      string `json:"stem"`
	SessionID string `json:"sessionId"`
	// Shared has it use a session that the agent has already, and not replace it.
	Shared   bool              `json:"shared"`
	Channel  string            `json:"channel"`
	Settings abi.RegisterInput `json:"settings"`
}

// Request is a sign of life, and perhaps more.
type Request struct {
	Identity `json:"identity"`
	// Join starts a session if the lease has none. Leave ends it.
	Join  bool `json:"join"`
	Leave bool `json:"leave"`
	// Op is empty for a heartbeat.
	Op    string `json:"op"`
	Input []byte `json:"input"`
	// News asks for urgent mail without an operation.
	News bool `json:"news"`
	// ToolsDigest is that of the plugins' tools that it knows.
	ToolsDigest string `json:"toolsDigest"`
}

// Answer has no AgentID if the assistant has no session.
type Answer struct {
	AgentID   string          `json:"agentId"`
	SessionID string          `json:"sessionId"`
	Result    json.RawMessage `json:"result,omitzero"`
	Error     *abi.Error      `json:"error,omitzero"`
	Notice    Notice          `json:"notice"`
	// A heartbeat gets ToolsDigest, and Tools unless it knows them.
	ToolsDigest string     `json:"toolsDigest"`
	Tools       []abi.Tool `json:"tools"`
}

// Host is what a Desk needs to know of plugins.
type Host interface {
	Serving() bool
	Serves(agentID string) bool
}

// Service answers assistants.
type Service struct {
	Dispatcher ops.Dispatcher
	Host       Host
}

// Do answers a request. Of the caller it takes only the grant and the token.
func (d Service) Do(ctx context.Context, c bus.Caller, r Request) Answer {
	c.AgentID, c.SessionID, c.DefaultChannel = r.AgentID, "", r.Channel
	v := &visit{Service: d, Request: r, given: c}
	if err := v.run(ctx); err != nil {
		v.answer.Error = Refusal(err)
	}
	return v.answer
}

// Refusal gives any error the protocol's form.
func Refusal(err error) *abi.Error {
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		return refusal
	}
	return abi.Errorf(abi.ErrUnavailable, "%v", err)
}

// visit is one request at the desk.
type visit struct {
	Service
	Request
	// caller is given with the lease's agent and session.
	given, caller bus.Caller
	answer        Answer
}

func (v *visit) run(ctx context.Context) (err error) {
	if v.Leave {
		return v.Dispatcher.Bus.Write(ctx, v.leave)
	}
	if err := v.attend(ctx); err != nil {
		return err
	}
	v.answer.AgentID, v.answer.SessionID = v.caller.AgentID, v.caller.SessionID
	if v.Op == "" && !v.News {
		return v.listTools(ctx)
	}
	var result any
	if v.Op != "" {
		if result, err = v.operate(ctx); err == nil {
			v.answer.Result = shape.Encode(result)
		}
	}
	// The operation is done, and must not seem to have failed for want of news.
	_ = v.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
		return errors.Join(v.noteAbsent(t, result, err), v.peek(t, result))
	})
	return err
}

func (v *visit) operate(ctx context.Context) (any, error) {
	request, err := ops.Parse(v.Op, v.Input)
	if err != nil {
		v.Dispatcher.Note(v.caller, request, nil, err)
		return nil, err
	}
	if scope, channel := request.MemoryChannel(); channel != nil && strings.TrimSpace(*channel) == "" {
		// An agent that has left the default channel can still ask for its other memories.
		err = v.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
			channels, err := t.Channels().OfAgent(v.caller.AgentID)
			if scope == abi.ScopeChannel || slices.Contains(channels, v.Channel) {
				*channel = v.Channel
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return v.Dispatcher.Do(ctx, v.caller, request)
}

func (v *visit) listTools(ctx context.Context) (err error) {
	var list abi.ListToolsResult
	if v.caller.IsOperator() || len(v.caller.Grant.Tools) > 0 {
		if list, err = ops.Typed[abi.ListToolsResult](ctx, v.Dispatcher, v.caller, "list_tools", abi.Empty{}); err != nil {
			return err
		}
	}
	digest := fnv.New128a()
	digest.Write(shape.Encode(list))
	if v.answer.ToolsDigest = fmt.Sprintf("%x", digest.Sum(nil)); v.answer.ToolsDigest != v.ToolsDigest {
		v.answer.Tools = list.Tools
	}
	return nil
}
