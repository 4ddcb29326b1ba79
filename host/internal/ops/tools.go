package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// Tool has a name such as "triage.classify".
type Tool struct {
	Name, Description string
	Schema            *schema.Schema
}

// Listing is the tool as list_tools shows it.
func (t Tool) Listing() abi.Tool {
	return abi.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema.Text()}
}

func bareName(tool string) string { return tool[strings.IndexByte(tool, '.')+1:] }

// coversTool holds a glob with no dot against the tool's own name too.
func coversTool(globs []string, tool string) bool {
	return glob.Covers(globs, tool) || glob.Covers(globs, bareName(tool))
}

// toolsOf lists those that the caller may call.
func (d Dispatcher) toolsOf(ctx context.Context, c bus.Caller) (tools []Tool, err error) {
	if err := d.Admits(ctx, c); err != nil || d.Extensions == nil {
		return nil, err
	}
	return slices.DeleteFunc(d.Extensions.Tools(), func(t Tool) bool { return !c.IsOperator() && !coversTool(c.Grant.Tools, t.Name) }), nil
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
	if err = d.screenCall(ctx, tool, &e); err == nil && c.Call == nil {
		err = d.register(ctx, c) // the tool may write to its caller
	}
	if err == nil {
		result.Result, err = d.Extensions.CallTool(ctx, c, tool.Name, e.Params)
	}
	if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
		err = abi.Errorf(abi.ErrUnavailable, "tool %s gave no result in %v; if its call has begun, that goes on", tool.Name, timeout)
	}
	return result, err
}

func (d Dispatcher) findTool(ctx context.Context, c bus.Caller, name string) (Tool, error) {
	tools, err := d.toolsOf(ctx, c)
	tools = slices.DeleteFunc(tools, func(t Tool) bool { return t.Name != name && bareName(t.Name) != name })
	switch {
	case err != nil:
		return Tool{}, err
	case len(tools) == 1:
		return tools[0], nil
	case len(tools) > 1:
		return Tool{}, abi.Errorf(abi.ErrInvalid, "name %q could be %s or %s; give it in full", name, tools[0].Name, tools[1].Name).With("field", "name")
	case !c.IsOperator() && !coversTool(c.Grant.Tools, name):
		return Tool{}, missing("tools", "tool %q is not granted", name)
	}
	return Tool{}, abi.Errorf(abi.ErrNotFound, "no running plugin has a tool %q; list_tools lists them", name).With("field", "name")
}

// screenCall checks the arguments, and again after each hook that changes them.
func (d Dispatcher) screenCall(ctx context.Context, tool Tool, e *abi.ToolEvent) error {
	check := func(subject string) error {
		if e.Params[0] != '{' {
			return abi.Errorf(abi.ErrInvalid, "%s must be an object", subject).With("field", "arguments")
		} else if err := tool.Schema.Check(subject, e.Params); err != nil {
			return abi.Errorf(abi.ErrInvalid, "%v", err).With("field", "arguments")
		}
		return nil
	}
	if err := check("arguments"); err != nil {
		return err
	}
	hooks, err := d.decidingHooks(ctx, abi.HookBeforeToolCall)
	for _, h := range hooks {
		if err != nil || !coversTool(h.Caller.Grant.Intercept.Tools, tool.Name) {
			continue
		}
		var out abi.HookOutput
		out, err = d.decide(ctx, h, abi.HookInput{Name: abi.HookBeforeToolCall, Event: shape.Encode(e)})
		switch subject := e.Caller + " → " + tool.Name; {
		case err != nil:
		case out.Block:
			err = d.refusedBy(h, abi.HookBeforeToolCall, subject, "blocked the call", out.Reason)
		case out.Params != nil && string(out.Params) != "null":
			d.Audit.Add(h.Caller, audit.Entry{Kind: audit.Hook, Op: abi.HookBeforeToolCall, Subject: subject, Outcome: "changed the arguments"})
			e.Params = out.Params
			err = check("as plugin " + h.Plugin + " changed them, arguments")
		}
	}
	return err
}
