package ops

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// Tool is a function that a plugin offers. Its name has the form "triage.classify".
type Tool struct {
	Name, Description string
	Schema            *schema.Schema
}

// Listing is the tool as list_tools shows it.
func (t Tool) Listing() abi.Tool {
	return abi.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema.Text()}
}

func bareName(tool string) string { return tool[strings.IndexByte(tool, '.')+1:] }

// coversTool matches the globs against the tool's full name, and against its name without the plugin.
func coversTool(globs []string, tool string) bool {
	return glob.Covers(globs, tool) || glob.Covers(globs, bareName(tool))
}

// toolsOf lists the tools that the caller may call.
func (d Dispatcher) toolsOf(ctx context.Context, c bus.Caller) (tools []Tool, err error) {
	if err := d.Admits(ctx, c); err != nil || d.ToolsAndHooks == nil {
		return nil, err
	}
	return slices.DeleteFunc(d.ToolsAndHooks.Tools(),
		func(t Tool) bool { return !c.IsOperator() && !coversTool(c.Grant.Tools, t.Name) }), nil
}

func listTools(ctx context.Context, d Dispatcher, c bus.Caller, _ *abi.Empty) (result abi.ListToolsResult, err error) {
	tools, err := d.toolsOf(ctx, c)
	for _, t := range tools {
		result.Tools = append(result.Tools, t.Listing())
	}
	return result, err
}

func callTool(parent context.Context, d Dispatcher, c bus.Caller, in *abi.CallToolInput) (result abi.CallToolResult, err error) {
	timeout := time.Duration(in.TimeoutMs) * time.Millisecond
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	tool, err := d.findTool(parent, c, in.Name)
	if err != nil {
		return result, err
	}
	e := abi.ToolEvent{Caller: c.AgentID, Tool: tool.Name, Params: in.Arguments}
	if e.Params == nil || string(e.Params) == "null" {
		e.Params = []byte("{}")
	}
	result.Result, err = d.runTool(ctx, c, tool, e)
	if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
		err = abi.Errorf(abi.ErrUnavailable, "tool %s gave no result in %v; if its call has begun, that goes on", tool.Name, timeout)
	}
	return result, err
}

func (d Dispatcher) runTool(ctx context.Context, c bus.Caller, tool Tool, e abi.ToolEvent) (json.RawMessage, error) {
	if err := d.screenCall(ctx, tool, &e); err != nil {
		return nil, err
	}
	// The tool may send to its caller, who then needs a session. A plugin always has one.
	if c.Call == nil {
		if err := d.register(ctx, c); err != nil {
			return nil, err
		}
	}
	// The tool's turn is in a conversation with its caller, as if the call were a message.
	var name string
	if c.Conversation != "" {
		err := d.Bus.Read(ctx, func(t *bus.Tx) (err error) {
			name, err = t.OpaqueName(c.AgentID, c.Conversation)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return d.ToolsAndHooks.CallTool(ctx, c, ToolCall{Tool: tool.Name, Arguments: e.Params, Conversation: name, Key: c.ToolKey})
}

// ToolCall is a call that has passed the grant and the hooks.
type ToolCall struct {
	// Tool is the tool's full name.
	Tool      string
	Arguments json.RawMessage
	// Conversation names the caller's conversation, as a message from its turn would.
	Conversation string
	Key          bus.ToolKey
}

func (d Dispatcher) findTool(ctx context.Context, c bus.Caller, name string) (Tool, error) {
	tools, err := d.toolsOf(ctx, c)
	if err != nil {
		return Tool{}, err
	}
	tools = slices.DeleteFunc(tools, func(t Tool) bool { return t.Name != name && bareName(t.Name) != name })
	switch {
	case len(tools) == 1:
		return tools[0], nil
	case len(tools) > 1:
		return Tool{}, abi.Errorf(abi.ErrInvalid, "name %q could be %s or %s; give it in full", name, tools[0].Name, tools[1].Name).
			With("field", "name")
	case !c.IsOperator() && !coversTool(c.Grant.Tools, name):
		return Tool{}, missingGrant("tools", "tool %q is not granted", name)
	}
	return Tool{}, abi.Errorf(abi.ErrNotFound, "no running plugin has a tool %q; list_tools lists them", name).With("field", "name")
}

// screenCall runs the before_tool_call hooks. It checks the arguments first, and again after each hook that changes them.
func (d Dispatcher) screenCall(ctx context.Context, tool Tool, e *abi.ToolEvent) error {
	if err := tool.checkArguments("arguments", e.Params); err != nil {
		return err
	}
	hooks, err := d.decidingHooks(ctx, abi.HookBeforeToolCall)
	if err != nil {
		return err
	}
	for _, h := range hooks {
		if !coversTool(h.Caller.Grant.Intercept.Tools, tool.Name) {
			continue
		}
		out, err := d.decide(ctx, h, abi.HookInput{Name: abi.HookBeforeToolCall, Event: shape.Encode(e)})
		subject := e.Caller + " → " + tool.Name
		switch {
		case err != nil:
			return err
		case out.Block:
			return d.refusedBy(h, abi.HookBeforeToolCall, subject, "blocked the call", out.Reason)
		case out.Params != nil && string(out.Params) != "null":
			d.auditHook(h, abi.HookBeforeToolCall, subject, "changed the arguments")
			e.Params = out.Params
			if err := tool.checkArguments("as plugin "+h.Plugin+" changed them, arguments", e.Params); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkArguments calls the arguments subject in its errors.
func (t Tool) checkArguments(subject string, arguments json.RawMessage) error {
	if arguments[0] != '{' {
		return abi.Errorf(abi.ErrInvalid, "%s must be an object", subject).With("field", "arguments")
	}
	if err := t.Schema.Check(subject, arguments); err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err).With("field", "arguments")
	}
	return nil
}
