package macp

import (
	"encoding/json"
	"fmt"
)

var tools = map[string]func(*Context, json.RawMessage) (any, error){}

// OnTool registers the handler for a tool that the manifest declares. The arguments and the result are converted
// with encoding/json. The handler's effects commit before the caller gets the result. An error goes to the caller,
// and nothing is retried.
func OnTool[Arguments, Result any](name string, fn func(c *Context, arguments Arguments) (Result, error)) {
	tools[name] = func(c *Context, raw json.RawMessage) (any, error) {
		var arguments Arguments
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return nil, err
		}
		return fn(c, arguments)
	}
}

// handleTool implements on_tool.
func handleTool(input []byte) ([]byte, error) {
	var in wireToolCall
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	handler := tools[in.Name]
	if handler == nil {
		return nil, fmt.Errorf("macp: OnTool was never called for %q", in.Name)
	}
	c := Context{written: changes{}, caller: in.Caller}
	result, err := handler(&c, in.Arguments)
	if err != nil {
		return toolFailure(err), nil
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return toolFailure(err), nil
	}
	return encode(&wireToolOutput{Result: encoded, Effects: c.effects}), nil
}

// toolFailure returns the output that passes err to the tool's caller.
func toolFailure(err error) []byte { return encode(&wireToolOutput{Error: new(err.Error())}) }
