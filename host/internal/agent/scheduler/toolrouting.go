package scheduler

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// CallTool implements ops.ToolsAndHooks.
func (s *Scheduler) CallTool(ctx context.Context, c bus.Caller, call ops.ToolCall) (json.RawMessage, error) {
	result, _, err := s.TryTool(ctx, c, call)
	return result, err
}

// TryTool hands a call to whichever of the plugin's agents is free first, and waits for the result.
// It also reports whether an agent took the call.
func (s *Scheduler) TryTool(ctx context.Context, c bus.Caller, in ops.ToolCall) (result json.RawMessage, taken bool, err error) {
	entryID, name, _ := strings.Cut(in.Tool, ".")
	call := &toolCall{
		ToolCall:     abi.ToolCall{Name: name, Arguments: in.Arguments, Caller: c.AgentID},
		conversation: store.ConversationOf(abi.Conversation{From: c.AgentID, Name: in.Conversation}),
		key:          in.Key,
		callerCtx:    ctx,
		done:         make(chan struct{}),
	}
	// A turn of a pool does not hold up its agent's loop, which takes the tool calls.
	blocksAgent := c.Call != nil && c.Call.Claim == nil
	defer s.stopWaiting(call)
	for !taken {
		toolCalls, err := s.startWaiting(entryID, call, blocksAgent)
		if err != nil {
			return nil, false, err
		}
		select {
		case toolCalls <- call:
			taken = true
		case <-time.After(s.options.Timing.Retry): // to check that the plugin still runs
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
	select {
	case <-call.done:
		return call.result, true, call.err
	case <-ctx.Done():
		return nil, true, ctx.Err()
	}
}

// startWaiting returns the channel on which the entry's agents take calls. It refuses a plugin's call that would deadlock.
func (s *Scheduler) startWaiting(entryID string, call *toolCall, blocksAgent bool) (chan<- *toolCall, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.offers[entryID]
	call.awaits = nil
	if o != nil {
		call.awaits = slices.DeleteFunc(slices.Clone(o.agentIDs), func(id string) bool { return !s.runsHere(id) })
	}
	if len(call.awaits) == 0 {
		return nil, abi.Errorf(abi.ErrUnavailable, "plugin %s has stopped", entryID)
	}
	if !blocksAgent {
		return o.toolCalls, nil
	}
	s.waiting[call.Caller] = call
	if s.deadlocked(call.Caller, map[string]bool{}) {
		delete(s.waiting, call.Caller)
		const format = "calling %s.%s would be a cycle: plugin %[1]s is waiting for %[3]s"
		return nil, abi.Errorf(abi.ErrWrongState, format, entryID, call.Name, call.Caller).With("cycle", entryID)
	}
	return o.toolCalls, nil
}

// deadlocked reports whether every agent that could end this agent's wait is itself deadlocked. The caller holds mu.
func (s *Scheduler) deadlocked(agentID string, seen map[string]bool) bool {
	call := s.waiting[agentID]
	if call == nil {
		return false
	}
	if seen[agentID] {
		return true
	}
	seen[agentID] = true
	for _, other := range call.awaits {
		if !s.deadlocked(other, seen) {
			return false
		}
	}
	return true
}

// assign notes which agent has taken a call.
func (s *Scheduler) assign(call *toolCall, agentID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call.awaits = []string{agentID}
}

func (s *Scheduler) stopWaiting(call *toolCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[call.Caller] == call {
		delete(s.waiting, call.Caller)
	}
}
