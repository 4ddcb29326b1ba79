package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// toolCall is the work of a turn that handles a call of a tool. It is not stored: its caller waits for it.
type toolCall struct {
	abi.ToolCall
	conversation store.Conversation
	key          bus.ToolKey
	// callerCtx ends when the caller stops waiting.
	callerCtx context.Context
	// awaits lists the agents that could take the call, and then the one that has. Scheduler.mu guards it.
	awaits []string
	// refusal is why its effects did not commit.
	refusal error

	// done is closed when result and err are set.
	done   chan struct{}
	result json.RawMessage
	err    error
}

func (call *toolCall) pending(*bus.Tx) (bool, error) {
	call.refusal = nil
	return true, nil
}

func (*toolCall) complete(*bus.Tx) error { return nil }

func (*toolCall) postpone(*bus.Tx, int, time.Time) error {
	return errors.New("a tool call cannot be postponed")
}

func (call *toolCall) giveUp(_ *bus.Tx, _ int, cause error) error {
	call.refusal = cause
	return nil
}

// takeToolCall takes a call that is waiting, unless the agent has one already.
func (a *agent) takeToolCall() {
	if a.toolCall != nil {
		return
	}
	select {
	case a.toolCall = <-a.toolCalls:
	default:
	}
}

// handleToolCall calls on_tool, and answers the caller once the effects have committed.
func (a *agent) handleToolCall(c bus.Caller, request *toolCall) {
	a.scheduler.assign(request, c.AgentID)
	defer close(request.done)
	defer a.scheduler.stopWaiting(request) // before this agent can call its caller

	// The call may have waited through a reload.
	name := a.spec.EntryID + "." + request.Name
	i := slices.IndexFunc(a.spec.Tools, func(t ops.Tool) bool { return t.Name == name })
	if i < 0 || a.spec.Tools[i].Schema.Check("arguments", request.Arguments) != nil {
		request.err = abi.Errorf(abi.ErrUnavailable, "tool %s changed while the call waited; list_tools shows it as it is now", name)
		return
	}
	turn := &turn{id: store.TurnID{Tool: request.Name}, kind: toolTurn, work: request, attempt: 1, conversation: request.conversation}
	result, err := a.callTool(c, request, turn)
	switch {
	case err == nil && result == nil:
		request.result = []byte("null")
	case err == nil:
		request.result = result
	case bus.StoreFailed(err):
		request.err = err
	case a.ctx.Err() != nil || errors.Is(err, runtime.ErrNoMemory) || errors.Is(err, journal.ErrStore):
		request.err = abi.Errorf(abi.ErrUnavailable, "tool %s was cut short by the host, and its effects did not commit", name)
	default:
		failure := abi.Errorf(abi.ErrToolFailed, "tool %s failed: %.4000s", name, err)
		if turn.journal != nil {
			failure = turn.journal.DescribeToolFailure(failure)
		}
		request.err = failure
	}
}

func (a *agent) callTool(c bus.Caller, request *toolCall, tool *turn) (json.RawMessage, error) {
	turns := []*turn{tool}
	tool.identity.Journal = store.Journal{
		Kind: store.ToolTurn, Key: request.key.String(), Subject: request.Name, ParentID: request.key.TurnID,
	}
	if request.key.TurnID == "" {
		tool.identity.Key = bus.ToolKey{Call: bus.NewID()}.String()
	}
	// A call goes on after its caller's timeout, but not after its caller's turn was cancelled.
	ctx, stop := context.WithCancelCause(a.ctx)
	defer stop(nil)
	defer context.AfterFunc(request.callerCtx, func() {
		if cause := context.Cause(request.callerCtx); errors.Is(cause, errCancelled) {
			stop(cause)
		}
	})()
	var output abi.ToolOutput
	call := call{export: abi.ExportTool, turns: turns, input: request.ToolCall, output: &output}
	call.answered = func() ([]*turn, error) {
		if !a.guest.handles(abi.ExportTool) {
			return nil, errors.New("it has no on_tool")
		}
		tool.outcome = outcome{effects: parseEffects(output.Effects), err: failure(output.Error)}
		if len(tool.outcome.effectsToCommit()) == 0 && !tool.hasToStore() {
			return nil, tool.outcome.err
		}
		return turns, nil
	}
	err := a.execute(ctx, c, call)
	if err == nil {
		return output.Result, request.refusal
	}
	if tool.hasToStore() && ctx.Err() == nil && !a.guest.storeFailed {
		tool.outcome = outcome{err: err}
		_ = a.commit(c, turns) // the caller is told of the first failure
	}
	return nil, err
}

// readStoredOutput answers a call of a tool that has succeeded before, and whose caller has not stored the result.
func (w *worker) readStoredOutput(ctx context.Context, tool *turn, out any) error {
	return w.bus.Read(ctx, func(t *bus.Tx) error {
		_, output, err := t.Journals().Payloads(tool.journal.ID())
		if err != nil {
			return err
		}
		return shape.DecodeKnown(output, out)
	})
}
