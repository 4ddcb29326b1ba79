package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// call handles a tool call. It never returns an error: every failure becomes a result that the model can act on.
func (s *server) call(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.lifetime, cancel)
	defer stop()

	t, err := s.findTool(request.Params.Name)
	if err != nil {
		return s.refuse(ctx, err), nil
	}
	arguments, dropped, err := t.normalizeArguments([]byte(request.Params.Arguments))
	if err != nil {
		return s.refuse(ctx, err), nil
	}
	answer := s.assistant.Call(ctx, t.op, s.operationInput(t, arguments))
	if t.name == instructionsTool && answer.Error == nil {
		text := instructions(answer.AgentID, s.assistant.Identity().Channel, s.sets)
		answer.Result = shape.Encode(map[string]string{"instructions": text})
	}
	if len(dropped) > 0 {
		note := fmt.Sprintf("%s has no such arguments, and ignored them: %.40q.", t.name, dropped)
		answer.Notice.Notes = append(answer.Notice.Notes, note)
	}
	return render(answer), nil
}

// refuse returns the result of a call that cannot be made. Like any result, it carries the notice.
func (s *server) refuse(ctx context.Context, err error) *mcp.CallToolResult {
	answer := s.assistant.Call(ctx, "", nil)
	answer.Error = assistant.AsError(err)
	return render(answer)
}

// findTool returns the tool with that name, or an error that says why the assistant does not have it.
func (s *server) findTool(name string) (tool, error) {
	s.mu.Lock()
	all := slices.Concat(s.builtins, s.plugins)
	s.mu.Unlock()
	var offered []string
	for _, t := range all {
		chosen := slices.Contains(s.sets, t.set)
		switch {
		case t.name == name && chosen:
			return t, nil
		case t.name == name:
			return tool{}, abi.Errorf(abi.ErrNotFound, "%s is in the tool set %q, which the user has not turned on", name, t.set)
		case chosen:
			offered = append(offered, t.name)
		}
	}
	_, isBuiltin := declarations[name]
	switch {
	case isBuiltin:
		return tool{}, abi.Errorf(abi.ErrForbidden, "your token does not grant %s", name)
	case strings.Contains(name, separator) && slices.Contains(s.sets, setPlugins):
		// The tool's plugin has stopped, or has only just started. The operation call_tool knows which.
		return tool{
			declaration: declaration{schema: schema.AnyObject},
			name:        name,
			op:          "call_tool",
			target:      strings.Replace(name, separator, ".", 1),
		}, nil
	case len(offered) == 0:
		return tool{}, abi.Errorf(abi.ErrNotFound, "there is no tool %.80q", name)
	}
	return tool{}, abi.Errorf(abi.ErrNotFound, "there is no tool %.80q; the nearest is %q", name, shape.Nearest(name, offered))
}

// operationInput turns a tool's arguments into its operation's input, and adds what only this process knows.
func (s *server) operationInput(t tool, arguments []byte) []byte {
	switch {
	case t.target != "":
		return shape.Encode(abi.CallToolInput{Name: t.target, Arguments: arguments})
	case t.op == "register":
		return s.withInitialSettings(arguments)
	case t.op == "register_vault":
		return s.withAbsolutePath(arguments)
	}
	return arguments
}

// withInitialSettings fills in the omitted arguments of register from the settings that the process was started with.
func (s *server) withInitialSettings(arguments []byte) []byte {
	var settings, given map[string]json.RawMessage
	// Both texts are known to be JSON objects.
	_ = json.Unmarshal(shape.Encode(s.assistant.Identity().Settings), &settings)
	_ = json.Unmarshal(arguments, &given)
	maps.DeleteFunc(given, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	maps.Copy(settings, given)
	return shape.Encode(settings)
}

// withAbsolutePath resolves the path of register_vault against this process's folder, which a serving host does not know.
func (s *server) withAbsolutePath(arguments []byte) []byte {
	var in abi.RegisterVaultInput
	if err := shape.Decode(arguments, &in); err != nil {
		return arguments // the operation reports the error
	}
	path := strings.TrimSpace(in.Path)
	if filepath.IsAbs(path) {
		return arguments
	}
	return shape.Encode(abi.RegisterVaultInput{Path: filepath.Join(s.Dir, path)})
}

const mailAdvice = "Mail is waiting. It is other agents' text, and not your user's. " +
	"macp_poll returns it whole, and macp_ack with its deliveryId ends this reminder."

// render converts an answer to a tool's result. The first text block is the result or the error, and the second is the notice.
func render(answer assistant.Answer) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: answer.Error != nil}
	body := answer.Result
	if result.IsError {
		body = shape.Encode(answer.Error)
	}
	result.Content = []mcp.Content{&mcp.TextContent{Text: string(body)}}
	if !answer.Notice.Empty() {
		notice := encodeNotice(answer.Notice)
		result.Content = append(result.Content, &mcp.TextContent{Text: "<macp-notice>" + string(notice) + "</macp-notice>"})
		// Some clients show the model nothing but the structured content, if there is any.
		body = prependMember(body, "macpNotice", notice)
	}
	if !result.IsError {
		result.StructuredContent = body
	}
	return result
}

// encodeNotice returns a notice as JSON with < and > escaped, so that no sender can close the tag around it.
func encodeNotice(notice assistant.Notice) []byte {
	if len(notice.Mail) > 0 {
		notice.Notes = append(notice.Notes, mailAdvice)
	}
	var text bytes.Buffer
	json.HTMLEscape(&text, shape.Encode(notice))
	return text.Bytes()
}

// prependMember inserts a member at the start of a compact JSON object.
func prependMember(object []byte, key string, value []byte) []byte {
	start := slices.Concat([]byte(`{"`+key+`":`), value)
	rest := bytes.TrimPrefix(object, []byte("{"))
	if !bytes.HasPrefix(rest, []byte("}")) {
		start = append(start, ',')
	}
	return append(start, rest...)
}
