package macp

import (
	"encoding/json"
	"errors"
	"time"
)

// Effect is the input of an operation that can be added to a [Context], such as [SendDirectInput] or
// [JoinChannelInput].
type Effect interface {
	effect() (op string, input []byte)
}

// Context collects the effects of one handler. The host commits them together after the handler returns nil. If the
// host refuses any effect, none of them happens and the handler counts as failed.
type Context struct {
	// message is nil in the handler of a timer, a tool or a run.
	message *Message
	// caller is set only in the handler of a tool.
	caller  string
	effects []wireEffect
	// written holds this handler's changes to state.
	written changes
	// earlier holds the changes of the previous handlers in the batch, which the host has yet to commit.
	earlier changes
	// conversation is set only for a message of a concurrent plugin.
	conversation *Conversation
	// conversationWritten holds this handler's changes to the conversation's state.
	conversationWritten changes
	// endsBatch reports whether the next handler could read a change of this one only once the host has committed it.
	endsBatch bool
}

// Do adds any effect.
func (c *Context) Do(e Effect) { c.add(e, false) }

// Try adds an effect that the host skips if it refuses it. If the effect changes state, this handler's own reads
// see the change at once, and other handlers see it only after it has committed.
func (c *Context) Try(e Effect) { c.add(e, true) }

func (c *Context) add(e Effect, optional bool) {
	changesState := c.recordStateChange(e)
	changesConversation := c.recordConversationChange(e)
	if changesState && optional || changesConversation {
		c.endsBatch = true
	}
	op, input := e.effect()
	c.effects = append(c.effects, wireEffect{Op: op, Input: input, Optional: optional})
}

// Reply answers the current message with a direct message to its sender. It needs no grant. If the message is a
// notice from the host, Reply does nothing.
func (c *Context) Reply(content string, options ...Option) error {
	switch {
	case c.message == nil:
		return errors.New("macp: a timer, a tool or a run has no message to reply to; use Send with InReplyTo")
	case content == "":
		return Permanent(errors.New("macp: a reply cannot be empty"))
	case c.message.From.AgentID != HostAgentID:
		in := SendDirectInput{
			DestinationAgentID: c.message.From.AgentID,
			Draft:              Draft{Content: content, ReplyTo: c.message.MessageID},
		}
		in.apply(options)
		c.Do(in)
	}
	return nil
}

// Send sends a direct message to an agent. It returns the message's id, which an answer will have in ReplyTo. Send
// needs the direct grant, unless the message is [InReplyTo] a message from that agent.
func (c *Context) Send(agentID, content string, options ...Option) (messageID string) {
	in := SendDirectInput{DestinationAgentID: agentID, Draft: Draft{Content: content, MessageID: NewID()}}
	in.apply(options)
	c.Do(in)
	return in.MessageID
}

// Broadcast sends a message to a channel that the agent has joined, and returns the message's id.
func (c *Context) Broadcast(channelID, content string, options ...Option) (messageID string) {
	in := SendChannelInput{ChannelID: channelID, Draft: Draft{Content: content, MessageID: NewID()}}
	in.apply(options)
	c.Do(in)
	return in.MessageID
}

// Cancel cancels a message that the plugin has sent. Its turn stops or never starts, and the plugin gets a reply of
// type [TypeCancelled].
func (c *Context) Cancel(messageID string) { c.Do(CancelInput{MessageID: messageID}) }

// Schedule sets a durable timer, or replaces the timer with that name. The data is encoded with encoding/json, and
// may be nil.
func (c *Context) Schedule(name string, after time.Duration, data any) error {
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	c.Do(ScheduleInput{Name: name, AfterMs: max(after, 0).Milliseconds(), Data: encoded})
	return nil
}

// Unschedule removes a timer.
func (c *Context) Unschedule(name string) { c.Do(UnscheduleInput{Name: name}) }

// Caller returns the id of the agent that called the tool or sent the current message. It is empty in the handler
// of a timer or a run.
func (c *Context) Caller() string {
	if c.message != nil {
		return c.message.From.AgentID
	}
	return c.caller
}
