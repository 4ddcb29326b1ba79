// Package assistant holds the rules for agents that a model drives, one tool call at a time. An assistant's session lasts
// only while its process renews a lease. A busy assistant does not poll, so every answer also tells it of urgent mail.
//
// An Assistant is the client and a Service is the server. A Service keeps nothing in memory, so a process may use a
// serving host for one call and the database file for the next.
package assistant

import (
	"context"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

// Plugins tells a Service which plugins are running.
type Plugins interface {
	// Serving reports whether a host is serving the bus.
	Serving() bool
	// Serves reports whether the agent's plugin is running.
	Serves(agentID string) bool
}

// Service answers the requests of assistants.
type Service struct {
	Dispatcher ops.Dispatcher
	Plugins    Plugins
}

// Do answers a request. The caller's rights come from c, but its agent id and session come from the request.
func (s Service) Do(ctx context.Context, c bus.Caller, r Request) Answer {
	c.AgentID = r.AgentID
	c.SessionID = ""
	c.DefaultChannel = r.Channel
	h := &handler{Service: s, request: r, claimed: c}
	if err := h.run(ctx); err != nil {
		h.answer.Error = AsError(err)
	}
	return h.answer
}

// handler holds the state of one request while it is being answered.
type handler struct {
	Service
	request Request
	// claimed is the caller as the request names it, with no session.
	claimed bus.Caller
	// caller is the same caller, with the agent id and the session that its lease has.
	caller bus.Caller
	answer Answer
}

func (h *handler) run(ctx context.Context) (err error) {
	if h.request.Leave {
		return h.Dispatcher.Bus.Write(ctx, h.leave)
	}
	if err := h.ensureSession(ctx); err != nil {
		return err
	}
	h.answer.AgentID = h.caller.AgentID
	h.answer.SessionID = h.caller.SessionID
	if h.request.Op == "" && !h.request.WantNotice {
		return h.listTools(ctx)
	}

	var result any
	if h.request.Op != "" {
		result, err = h.perform(ctx)
		if err == nil {
			h.answer.Result = shape.Encode(result)
		}
	}
	// The operation is over, so a failure to build the notice must not make it seem to have failed.
	_ = h.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
		h.noteIfNoHost(t, err)
		return errors.Join(h.noteStoppedRecipients(t, result), h.addMail(t, result))
	})
	return err
}

// perform runs the request's operation.
func (h *handler) perform(ctx context.Context) (any, error) {
	operation, err := ops.Parse(h.request.Op, h.request.Input)
	if err != nil {
		h.Dispatcher.Note(h.caller, operation, nil, err)
		return nil, err
	}
	if messageID := operation.Cancels(); messageID != "" && h.caller.IsOperator() {
		if err := h.checkAuthor(ctx, messageID); err != nil {
			return nil, err
		}
	}
	if scope, channel := operation.MemoryChannel(); channel != nil && strings.TrimSpace(*channel) == "" {
		// An agent that has left the default channel can still ask for its other memories, so it gets no default then.
		member, err := h.isInDefaultChannel(ctx)
		if err != nil {
			return nil, err
		}
		if member || scope == abi.ScopeChannel {
			*channel = h.request.Channel
		}
	}
	return h.Dispatcher.Do(ctx, h.caller, operation)
}

// checkAuthor holds an assistant to its own messages. It has the operator's rights, but other agents' text can sway its model.
func (h *handler) checkAuthor(ctx context.Context, messageID string) error {
	return h.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
		authored, err := t.Authored(h.caller.AgentID, messageID)
		if err == nil && !authored {
			return abi.Errorf(abi.ErrNotFound, "no message %s from this agent reached anyone", messageID).With("messageId", messageID)
		}
		return err
	})
}

func (h *handler) isInDefaultChannel(ctx context.Context) (bool, error) {
	var channels []string
	err := h.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		channels, err = t.Channels().OfAgent(h.caller.AgentID)
		return err
	})
	return slices.Contains(channels, h.request.Channel), err
}

// listTools answers a heartbeat with the digest of the plugins' tools, and with the tools themselves if they have changed.
func (h *handler) listTools(ctx context.Context) (err error) {
	var list abi.ListToolsResult
	if h.caller.IsOperator() || len(h.caller.Grant.Tools) > 0 {
		list, err = ops.Typed[abi.ListToolsResult](ctx, h.Dispatcher, h.caller, "list_tools", abi.Empty{})
		if err != nil {
			return err
		}
	}
	digest := fnv.New128a()
	digest.Write(shape.Encode(list))
	h.answer.ToolsDigest = hex.EncodeToString(digest.Sum(nil))
	if h.answer.ToolsDigest != h.request.ToolsDigest {
		h.answer.Tools = list.Tools
	}
	return nil
}
