package macptest

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// CallTool calls a tool as the agent "tester". If result is not nil, the tool's result is decoded into it.
func (h *Host) CallTool(name string, arguments, result any) Result {
	h.t.Helper()
	var out struct {
		Result  json.RawMessage
		Effects []Effect
		Error   *string
	}
	h.conversation = macp.Conversation{From: "tester"}
	h.turn = turn{id: macp.NewID()}
	err := h.call("on_tool", map[string]any{"name": name, "arguments": arguments, "caller": "tester"}, &out)
	if out.Error != nil {
		err = errors.New(*out.Error)
	} else if err == nil && result != nil {
		h.must(json.Unmarshal(out.Result, result))
	}
	return h.commit(out.Effects, err)
}

// Decision describes what a hook decided.
type Decision struct {
	// Err is the hook's error, other than a refusal.
	Err     error
	Refused bool
	Reason  string
	// Content and Params are as the hook left them.
	Content string
	Params  json.RawMessage
}

// Sending runs the message_sending hook.
func (h *Host) Sending(e macp.SendEvent) Decision {
	h.t.Helper()
	return h.hook(macp.HookMessageSending, e, Decision{Content: e.Input.Content})
}

// Sent runs the message_sent hook.
func (h *Host) Sent(e macp.SendEvent) error {
	h.t.Helper()
	return h.hook(macp.HookMessageSent, e, Decision{}).Err
}

// BeforeToolCall runs the before_tool_call hook.
func (h *Host) BeforeToolCall(e macp.ToolEvent) Decision {
	h.t.Helper()
	return h.hook(macp.HookBeforeToolCall, e, Decision{Params: e.Params})
}

func (h *Host) hook(name string, event any, d Decision) Decision {
	h.t.Helper()
	out := struct {
		*Decision
		Cancel, Block bool
	}{Decision: &d}
	d.Params = slices.Clone(d.Params) // decoding must not overwrite the caller's event
	d.Err = h.call("on_hook", map[string]any{"name": name, "event": event}, &out)
	d.Refused = out.Cancel || out.Block
	return d
}
