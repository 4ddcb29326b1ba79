package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// tool is an operation of the host, or a tool of another plugin.
type tool struct {
	description, schema string
	run                 func(arguments string) (any, error)
}

// toolbox holds tools by the names that the model knows.
type toolbox map[string]tool

func isPluginTool(name string) bool { return strings.Contains(name, ".") }

// functionName converts a tool's name for the API, which allows no dots and at most 64 characters.
func functionName(name string) string {
	name = strings.ReplaceAll(name, ".", "__")
	return name[:min(len(name), 64)]
}

// checkTools reports an unknown operation in config.tools, or two tools whose converted names clash.
func checkTools(names []string) error {
	taken := map[string]string{}
	for _, name := range names {
		if _, known := operations[name]; !known && !isPluginTool(name) {
			choices := strings.Join(slices.Sorted(maps.Keys(operations)), ", ")
			return fmt.Errorf("config.tools: %q is not ENTRY.TOOL, or one of %s", name, choices)
		}
		if other, clash := taken[functionName(name)]; clash {
			return fmt.Errorf("config.tools: the model could not tell %q from %q", name, other)
		}
		taken[functionName(name)] = name
	}
	return nil
}

// findTools resolves the names in config.tools. It runs for each message, because other plugins may start later or
// be reloaded.
func findTools(names []string) (toolbox, error) {
	var offered macp.ListToolsResult
	if slices.ContainsFunc(names, isPluginTool) {
		var err error
		offered, err = macp.ListTools()
		if err != nil && !errors.Is(err, macp.ErrForbidden) {
			return nil, err
		}
	}
	tools := toolbox{}
	for _, name := range names {
		if operation, known := operations[name]; known {
			tools[name] = operation
			continue
		}
		i := slices.IndexFunc(offered.Tools, func(t macp.Tool) bool { return t.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the tool %s is not on offer; its plugin must be running, "+
				"and in macp.yaml this plugin's entry needs permissions: {tools: [%[1]q]}", name)
		}
		tools[functionName(name)] = pluginTool(offered.Tools[i])
	}
	return tools, nil
}

func pluginTool(t macp.Tool) tool {
	return tool{
		description: t.Description,
		schema:      cmp.Or(string(t.InputSchema), `{"type":"object","properties":{}}`),
		run: func(arguments string) (any, error) {
			called, err := macp.CallTool(macp.CallToolInput{Name: t.Name, Arguments: json.RawMessage(arguments)})
			return called.Result, err
		},
	}
}

// withInput adapts an operation to the JSON arguments that a model gives.
func withInput[In, Out any](operation func(In) (Out, error)) func(string) (any, error) {
	return func(arguments string) (any, error) {
		arguments, err := withoutConversation(arguments)
		if err != nil {
			return nil, err
		}
		var in In
		decoder := json.NewDecoder(strings.NewReader(arguments))
		decoder.DisallowUnknownFields() // a misspelt filter must not widen an operation
		if err := decoder.Decode(&in); err != nil {
			return nil, err
		}
		return operation(in)
	}
}

// withoutConversation drops the field with which a model could write into another customer's conversation.
func withoutConversation(arguments string) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &fields); err != nil {
		return "", errors.New("the arguments must be an object")
	}
	// encoding/json matches a field's name in any case.
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return strings.EqualFold(name, "conversation") })
	return marshal(fields)
}

func withoutInput[Out any](operation func() (Out, error)) func(string) (any, error) {
	return func(string) (any, error) { return operation() }
}

// definitions describes the tools for the API. The list is sorted, so that a provider can cache the start of the
// prompt.
func (tools toolbox) definitions() (list []any) {
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		function := map[string]any{
			"name":        name,
			"description": tools[name].description,
			"parameters":  json.RawMessage(tools[name].schema),
		}
		list = append(list, map[string]any{"type": "function", "function": function})
	}
	return list
}

// run calls a tool, and returns the text for the model. An error goes to the model too, which may be able to fix
// its call.
func (tools toolbox) run(call toolCall) string {
	text, err := tools.try(call.Function.Name, cmp.Or(call.Function.Arguments, "{}"))
	if err != nil {
		text = "Error: " + err.Error()
	}
	return truncate(text, maxTextBytes)
}

func (tools toolbox) try(name, arguments string) (string, error) {
	t, offered := tools[name]
	if !offered {
		return "", fmt.Errorf("there is no tool named %q", name)
	}
	if !json.Valid([]byte(arguments)) {
		return "", errors.New("the arguments are not valid JSON")
	}
	result, err := t.run(arguments)
	if err != nil {
		return "", err
	}
	if file, ok := result.(macp.ReadFileResult); ok { // a model cannot read base64
		return fmt.Sprintf("The file has %d bytes. From the offset on:\n%s", file.Size, file.Content), nil
	}
	return marshal(result)
}
