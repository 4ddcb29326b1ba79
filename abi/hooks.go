package abi

import "encoding/json"

// The hooks that a plugin may have.
const (
	// This hook gets a SendEvent, and may change the content or cancel the send.
	HookMessageSending = "message_sending"
	// This hook gets a SendEvent after the commit.
	HookMessageSent = "message_sent"
	// This hook gets a ToolEvent, and may change the parameters or block the call.
	HookBeforeToolCall = "before_tool_call"
)

// Hook asks the host to call the plugin for the sends or tool calls that its `intercept` grant covers.
type Hook struct {
	Name string `json:"name" check:"required,enum=message_sending|message_sent|before_tool_call"`
	// Hooks with a higher priority run first. Ties are ordered by the plugin's name.
	Priority int `json:"priority,omitzero" check:"min=-1000000,max=1000000"`
}

// Intercept selects what a plugin's hooks may see and change.
type Intercept struct {
	// Globs of channels. The hooks see the messages sent to these channels.
	Channels []string `json:"channels,omitzero" check:"items=256,name"`
	// Globs of agents. The hooks see the direct messages from and to these agents.
	Agents []string `json:"agents,omitzero" check:"items=256,name"`
	// Globs of tools. The hooks see the calls to these tools.
	Tools []string `json:"tools,omitzero" check:"items=256,name"`
}

// HookInput is the input of on_hook.
type HookInput struct {
	Name string `json:"name"`
	// A SendEvent, or for `before_tool_call` a ToolEvent.
	Event json.RawMessage `json:"event"`
}

// SendEvent describes a send to a hook.
type SendEvent struct {
	// The sender's id.
	From string `json:"from"`
	// `send_direct` or `send_channel`.
	Op    string   `json:"op"`
	Input Outgoing `json:"input"`
	// Set only in `message_sent`.
	MessageID string `json:"messageId,omitzero"`
}

// Outgoing is the input of send_direct or send_channel, with its defaults filled in.
type Outgoing struct {
	DestinationAgentID string `json:"destinationAgentId,omitzero"`
	ChannelID          string `json:"channelId,omitzero"`
	Draft
}

// ToolEvent describes a tool call to a hook.
type ToolEvent struct {
	Caller string `json:"caller"`
	// The tool's full name, as `PLUGIN.TOOL`.
	Tool   string          `json:"tool"`
	Params json.RawMessage `json:"params"`
}

// HookOutput is the output of on_hook. An empty output changes nothing.
type HookOutput struct {
	// For `message_sending`: the new content.
	Content *string `json:"content,omitzero"`
	// For `message_sending`: the message is not sent.
	Cancel bool `json:"cancel,omitzero"`
	// For `before_tool_call`: the new arguments.
	Params json.RawMessage `json:"params,omitzero"`
	// For `before_tool_call`: the tool is not called.
	Block bool `json:"block,omitzero"`
	// Why the hook cancelled the send or blocked the call. The sender or caller gets this text.
	Reason string `json:"reason,omitzero"`
}
