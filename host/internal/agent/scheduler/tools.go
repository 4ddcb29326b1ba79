package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// toolCall is a caller that waits. An agent has one call at a time, so a tool
// takes its turn among the agent's mail and timers.
type toolCall struct {
	abi.ToolCall
	// awaits lists the agents that could take it, and then the one that has. Scheduler.mu guards it.
	awaits []string
	// done is closed when result and err are set.
	done   chan struct{}
	result json.RawMessage
	err    error
}

// CallTool implements ops.Extensions.
func (s *Scheduler) CallTool(ctx context.Context, c bus.Caller, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	result, _, err := s.TryTool(ctx, c, tool, arguments)
	return result, err
}

// TryTool is CallTool, and reports whether an agent took the call.
func (s *Scheduler) TryTool(ctx context.Context, c bus.Caller, tool string, arguments json.RawMessage) (_ json.RawMessage, taken bool, _ error) {
	entryID, name, _ := strings.Cut(tool, ".")
	call := &toolCall{ToolCall: abi.ToolCall{Name: name, Arguments: arguments, Caller: c.AgentID}, done: make(chan struct{})}
	defer s.stopWaiting(call)
	// Whether its plugin still runs is looked at again now and then.
	for !taken {
		calls, err := s.startWaiting(entryID, call, c.Call != nil)
		if err != nil {
			return nil, false, err
		}
		select {
		case calls <- call:
			taken = true
		case <-time.After(s.timing.Retry):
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

func (s *Scheduler) startWaiting(entryID string, call *toolCall, byPlugin bool) (chan<- *toolCall, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.offers[entryID]
	if call.awaits = nil; o != nil {
		call.awaits = slices.DeleteFunc(slices.Clone(o.agentIDs), func(id string) bool { return !s.runs(id) })
	}
	if len(call.awaits) == 0 {
		return nil, abi.Errorf(abi.ErrUnavailable, "plugin %s has stopped", entryID)
	}
	if byPlugin {
		if s.waiting[call.Caller] = call; s.stuck(call.Caller, map[string]bool{}) {
			delete(s.waiting, call.Caller)
			return nil, abi.Errorf(abi.ErrWrongState, "calling %s.%s would be a cycle: plugin %[1]s is waiting for %[3]s", entryID, call.Name, call.Caller).With("cycle", entryID)
		}
	}
	return o.calls, nil
}

// stuck reports whether every agent that could end this one's wait is waiting in turn.
func (s *Scheduler) stuck(agentID string, seen map[string]bool) bool {
	call := s.waiting[agentID]
	if call == nil || seen[agentID] {
		return call != nil
	}
	seen[agentID] = true
	return !slices.ContainsFunc(call.awaits, func(other string) bool { return !s.stuck(other, seen) })
}

func (s *Scheduler) stopWaiting(call *toolCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[call.Caller] == call {
		delete(s.waiting, call.Caller)
	}
}

// serve calls on_tool, commits its effects, and answers.
func (a *agent) serve(c bus.Caller, call *toolCall) {
	s := a.scheduler
	s.mu.Lock()
	call.awaits = []string{c.AgentID}
	s.mu.Unlock()
	defer close(call.done)
	defer s.stopWaiting(call) // before this agent can call its caller

	// The call may have waited through a reload.
	tool := a.spec.EntryID + "." + call.Name
	i := slices.IndexFunc(a.spec.Tools, func(t ops.Tool) bool { return t.Name == tool })
	if i < 0 || a.spec.Tools[i].Schema.Check("arguments", call.Arguments) != nil {
		call.err = abi.Errorf(abi.ErrUnavailable, "tool %s changed while the call waited; list_tools shows it as it is now", tool)
		return
	}
	var out abi.ToolOutput
	c.Turn = store.TurnID{Tool: call.Name}
	err := a.guest.run(a.ctx, c, abi.ExportTool, call.ToolCall, &out)
	switch {
	case err != nil:
	case !a.guest.handles(abi.ExportTool):
		err = errors.New("it has no on_tool")
	case out.Error != nil:
		err = errors.New(*out.Error)
	case len(out.Effects) > 0:
		effects := parseEffects(out.Effects)
		var refusal error
		err = a.commit(c, []step{{effects: effects, run: func(t *bus.Tx, _ *streak) (_ bool, err error) {
			refusal, err = a.applyEffects(t, c, effects, func() error { return nil })
			return false, err
		}}})
		err = cmp.Or(err, refusal)
	}
	switch {
	case err == nil && out.Result == nil:
		call.result = []byte("null")
	case err == nil:
		call.result = out.Result
	case bus.StoreFailed(err):
		call.err = err
	case a.ctx.Err() != nil || errors.Is(err, runtime.ErrNoMemory):
		call.err = abi.Errorf(abi.ErrUnavailable, "tool %s was cut short by the host, and its effects did not commit", tool)
	default:
		call.err = abi.Errorf(abi.ErrToolFailed, "tool %s failed: %.4000s", tool, err)
	}
}
