package macp

import (
	"bytes"
	"errors"
	"fmt"
)

var (
	onSending      func(*SendEvent) error
	onSent         func(SendEvent) error
	beforeToolCall func(*ToolEvent) error
)

// OnSending registers the message_sending hook. The hook may change e.Input.Content, or return [Refuse] to cancel
// the send. After any other error the message is not sent, but the sender may try again.
func OnSending(fn func(e *SendEvent) error) { onSending = fn }

// OnSent registers the message_sent hook. The hook runs after the commit, at most once.
func OnSent(fn func(e SendEvent) error) { onSent = fn }

// BeforeToolCall registers the before_tool_call hook. The hook may replace e.Params, or return [Refuse] to block
// the call. After any other error the call fails as unavailable.
func BeforeToolCall(fn func(e *ToolEvent) error) { beforeToolCall = fn }

// Refuse returns the error with which a hook cancels a send or blocks a tool call. The refusal is final.
func Refuse(reason string) error { return refusal(reason) }

type refusal string

func (r refusal) Error() string { return string(r) }

// InHook reports whether this instance runs only hooks. If so, the [OnStart] function must not write.
func InHook() bool { return instance.ForHooks }

// handleHook implements on_hook.
func handleHook(input []byte) ([]byte, error) {
	var in wireHookInput
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	out, err := runHook(in)
	if reason, ok := errors.AsType[refusal](err); ok && in.Name != HookMessageSent {
		return encode(&wireHookOutput{
			Cancel: in.Name == HookMessageSending,
			Block:  in.Name == HookBeforeToolCall,
			Reason: string(reason),
		}), nil
	}
	return encode(&out), err
}

func runHook(in wireHookInput) (out wireHookOutput, err error) {
	var send SendEvent
	var call ToolEvent
	if err := errors.Join(decode(in.Event, &send), decode(in.Event, &call)); err != nil {
		return out, err
	}
	switch {
	case in.Name == HookMessageSending && onSending != nil:
		content := send.Input.Content
		err = onSending(&send)
		if send.Input.Content != content {
			out.Content = &send.Input.Content
		}
	case in.Name == HookMessageSent && onSent != nil:
		err = onSent(send)
	case in.Name == HookBeforeToolCall && beforeToolCall != nil:
		params := bytes.Clone(call.Params)
		err = beforeToolCall(&call)
		if !bytes.Equal(call.Params, params) {
			out.Params = call.Params
		}
	default:
		err = fmt.Errorf("macp: the manifest has the hook %s, and no handler was named for it", in.Name)
	}
	return out, err
}
