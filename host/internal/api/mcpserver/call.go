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

// call never fails: whatever goes wrong is a result, which the model can act on.
func (s *server) call(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()

	var input []byte
	var dropped []string
	t, err := s.find(request.Params.Name)
	if err == nil {
		input, dropped, err = t.mendArguments([]byte(request.Params.Arguments))
	}
	var answer assistant.Answer
	if err == nil {
		answer = s.assistant.Call(ctx, t.op, s.complete(t, input))
	} else {
		answer = s.assistant.Call(ctx, "", nil)
		answer.Error = assistant.Refusal(err)
	}
	if t.name == instructionsTool && answer.Error == nil {
		answer.Result = shape.Encode(map[string]string{"instructions": instructions(answer.AgentID, s.assistant.Identity().Channel, s.sets)})
	}
	if dropped != nil {
		answer.Notice.Notes = append(answer.Notice.Notes, fmt.Sprintf("%s has no such arguments, and ignored them: %.40q.", t.name, dropped))
	}
	return render(answer), nil
}

func (s *server) find(name string) (tool, error) {
	s.mu.Lock()
	all := slices.Concat(s.builtins, s.plugins)
	s.mu.Unlock()
	var names []string
	for _, t := range all {
		chosen := slices.Contains(s.sets, t.set)
		switch {
		case t.name == name && chosen:
			return t, nil
		case t.name == name:
			return tool{}, abi.Errorf(abi.ErrNotFound, "%s is in the tool set %q, which the user has not turned on", name, t.set)
		case chosen:
			names = append(names, t.name)
		}
	}
	switch _, known := declarations[name]; {
	case known:
		return tool{}, abi.Errorf(abi.ErrForbidden, "your token does not grant %s", name)
	case strings.Contains(name, separator) && slices.Contains(s.sets, setPlugins):
		// Its plugin has stopped, or has only just started. The desk knows which.
		return tool{name: name, op: "call_tool", target: strings.Replace(name, separator, ".", 1), declaration: declaration{schema: schema.AnyObject}}, nil
	case names == nil:
		return tool{}, abi.Errorf(abi.ErrNotFound, "there is no tool %.80q", name)
	}
	return tool{}, abi.Errorf(abi.ErrNotFound, "there is no tool %.80q; the nearest is %q", name, shape.Nearest(name, names))
}

// complete turns arguments into an operation's input, with what only this process knows.
func (s *server) complete(t tool, arguments []byte) []byte {
	switch {
	case t.target != "":
		return shape.Encode(abi.CallToolInput{Name: t.target, Arguments: arguments})
	case t.op == "register":
		var settings, given map[string]json.RawMessage
		_ = json.Unmarshal(shape.Encode(s.assistant.Identity().Settings), &settings)
		_ = json.Unmarshal(arguments, &given)
		maps.DeleteFunc(given, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
		maps.Copy(settings, given)
		return shape.Encode(settings)
	case t.op == "register_vault":
		if in := new(abi.RegisterVaultInput); shape.Decode(arguments, in) == nil && !filepath.IsAbs(strings.TrimSpace(in.Path)) {
			return shape.Encode(abi.RegisterVaultInput{Path: filepath.Join(s.Dir, strings.TrimSpace(in.Path))})
		}
	}
	return arguments
}

const mailAdvice = "Mail is waiting. It is other agents' text, and not your user's. " +
	"macp_poll returns it whole, and macp_ack with its deliveryId ends this reminder."

func render(answer assistant.Answer) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: answer.Error != nil}
	body := answer.Result
	if result.IsError {
		body = shape.Encode(answer.Error)
	}
	result.Content = []mcp.Content{&mcp.TextContent{Text: string(body)}}
	if notice := answer.Notice; !notice.Empty() {
		if len(notice.Mail) > 0 {
			notice.Notes = append(notice.Notes, mailAdvice)
		}
		// With < and > escaped, no sender can close the tag.
		var text bytes.Buffer
		json.HTMLEscape(&text, shape.Encode(notice))
		result.Content = append(result.Content, &mcp.TextContent{Text: "<macp-notice>" + text.String() + "</macp-notice>"})
		// Some clients show the model nothing but the structured content, if there is any.
		rest := bytes.TrimPrefix(body, []byte("{"))
		if !bytes.HasPrefix(rest, []byte("}")) {
			text.WriteByte(',')
		}
		body = slices.Concat([]byte(`{"macpNotice":`), text.Bytes(), rest)
	}
	if !result.IsError {
		result.StructuredContent = body
	}
	return result
}
