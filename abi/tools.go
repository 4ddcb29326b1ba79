package abi

import "encoding/json"

// Tool is a function that a plugin offers to other agents.
type Tool struct {
	// `list_tools` gives the full name, as `PLUGIN.TOOL`.
	Name        string `json:"name" check:"required,name"`
	Description string `json:"description,omitzero" check:"max=4096"`
	// A JSON Schema for the tool's arguments. By default any object.
	InputSchema json.RawMessage `json:"inputSchema,omitzero" check:"max=65536"`
}

// ListToolsResult is the result of list_tools.
type ListToolsResult struct {
	// Sorted by name.
	Tools []Tool `json:"tools"`
}

// CallToolInput is the input of call_tool.
type CallToolInput struct {
	// The name from `list_tools`. The plugin's name may be left out if only one plugin offers the tool.
	Name string `json:"name" check:"required,max=513"`
	// An object. By default `{}`.
	Arguments json.RawMessage `json:"arguments,omitzero" check:"max=1048576"`
	// How long to wait for the result. A tool that has started keeps running after the timeout.
	TimeoutMs int64 `json:"timeoutMs,omitzero" check:"min=1,max=86400000,default=300000"`
}

// CallToolResult is the result of call_tool.
type CallToolResult struct {
	Result json.RawMessage `json:"result"`
}

// ToolCall is the input of on_tool.
type ToolCall struct {
	// The tool's name in the manifest.
	Name string `json:"name"`
	// The host has checked the arguments against the tool's schema.
	Arguments json.RawMessage `json:"arguments"`
	// The id of the calling agent.
	Caller string `json:"caller"`
}

// ToolOutput is the output of on_tool.
type ToolOutput struct {
	// By default null.
	Result json.RawMessage `json:"result,omitzero"`
	// These effects commit before the caller gets the result.
	Effects []Effect `json:"effects,omitzero" check:"items=1000"`
	// Why the tool failed. The caller gets this text, and no effect commits.
	Error *string `json:"error,omitzero"`
}
