package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/shape"
)

// ToolsAndHooks is what running plugins add to the host.
type ToolsAndHooks interface {
	// Tools lists the tools, sorted by name.
	Tools() []Tool
	// CallTool takes a name from Tools.
	CallTool(ctx context.Context, c bus.Caller, call ToolCall) (json.RawMessage, error)
	// Hooks lists the hooks of a name, in the order in which they run.
	Hooks(name string) []Hook
	// Decide runs a hook. If that fails, the error is an ErrUnavailable or ErrNoHook.
	Decide(ctx context.Context, plugin string, in abi.HookInput) (abi.HookOutput, error)
	// Observe queues a call of a hook, and does not wait for it.
	Observe(plugin string, in abi.HookInput)
}

// Hook is one plugin's handler for a hook.
type Hook struct {
	Plugin   string
	Priority int
	// Caller identifies the plugin, and has its grant.
	Caller bus.Caller
	// absent marks a placeholder for a guard that is not running. Its caller has nothing but the grant.
	absent bool
}

// SortHooks sorts hooks into the order in which they run.
func SortHooks(hooks []Hook) {
	slices.SortFunc(hooks, func(a, b Hook) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Plugin, b.Plugin))
	})
}

func (d Dispatcher) hooks(name string) []Hook {
	if d.ToolsAndHooks == nil {
		return nil
	}
	return d.ToolsAndHooks.Hooks(name)
}

func (h Hook) sees(e abi.SendEvent) bool {
	if e.Input.ChannelID != "" {
		return glob.Covers(h.Caller.Grant.Intercept.Channels, e.Input.ChannelID)
	}
	agents := h.Caller.Grant.Intercept.Agents
	return glob.Covers(agents, e.From) || glob.Covers(agents, e.Input.DestinationAgentID)
}

func sendEvent(c bus.Caller, r Request) abi.SendEvent {
	e := abi.SendEvent{From: c.AgentID, Op: r.op.Name, Input: abi.Outgoing{DestinationAgentID: r.Recipient(), Draft: *r.draft()}}
	if channel := channelOf(r.input); channel != nil {
		e.Input.ChannelID = cmp.Or(*channel, c.DefaultChannel)
	}
	return e
}

// Screen runs the message_sending hooks on a send, and updates the request's content with their changes.
// It returns an ErrForbidden if a hook cancels the send. It does nothing for any other request.
func (d Dispatcher) Screen(ctx context.Context, c bus.Caller, r Request) error {
	if !r.Sends() {
		return nil
	}
	hooks, err := d.decidingHooks(ctx, abi.HookMessageSending)
	if hooks == nil {
		return err
	}
	e := sendEvent(c, r)
	for _, h := range hooks {
		if !h.sees(e) {
			continue
		}
		out, err := d.decide(ctx, h, abi.HookInput{Name: abi.HookMessageSending, Event: shape.Encode(e)})
		subject := e.From + " → " + e.Input.DestinationAgentID + e.Input.ChannelID
		switch {
		case err != nil:
			return err
		case out.Cancel:
			return d.refusedBy(h, abi.HookMessageSending, subject, "cancelled the message", out.Reason)
		case out.Content != nil:
			d.auditHook(h, abi.HookMessageSending, subject, "changed the content")
			e.Input.Content = *out.Content
			if refusal, bad := errors.AsType[*abi.Error](Invalid(shape.Check(&e.Input))); bad {
				refusal.Message = "as plugin " + h.Plugin + " changed it, " + refusal.Message
				return refusal.With("hook", h.Plugin)
			}
		}
	}
	r.draft().Content = e.Input.Content
	return nil
}

func (d Dispatcher) auditHook(h Hook, hook, subject, action string) {
	d.Audit.Add(h.Caller, audit.Event{Kind: audit.Hook, Op: hook, Subject: subject, Outcome: action})
}

// refusedBy audits a hook's refusal, and returns the error for the caller.
func (d Dispatcher) refusedBy(h Hook, hook, subject, action, reason string) error {
	d.auditHook(h, hook, subject, action)
	return abi.Errorf(abi.ErrForbidden, "plugin %s %s: %.1000s", h.Plugin, action, cmp.Or(reason, "it gave no reason")).
		With("hook", h.Plugin)
}

// Sent notifies the message_sent hooks once t commits, if the request sent a message.
func (d Dispatcher) Sent(t *bus.Tx, c bus.Caller, r Request, result any) {
	sent, isSend := result.(abi.SendResult)
	if !isSend || t.Replayed || sent.RecipientAgentIDs == nil && sent.RejectedAgentIDs != nil {
		return
	}
	for _, h := range d.hooks(abi.HookMessageSent) {
		if e := sendEvent(c, r); h.sees(e) {
			e.MessageID = sent.MessageID
			t.After(func() {
				d.ToolsAndHooks.Observe(h.Plugin, abi.HookInput{Name: abi.HookMessageSent, Event: shape.Encode(e)})
			})
		}
	}
}
