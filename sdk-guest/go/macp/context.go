package macp

import (
	"encoding/json"
	"errors"
	"time"
)

// Effect is an operation's input that a [Context] can carry, such as
// [SendDirectInput] or [JoinChannelInput].
type Effect interface {
	effect() (op string, input []byte)
}

// Context collects what one handler does. The host commits it all together
// after the handler returns nil; if it refuses any of it, none of it happens
// and the handler counts as failed.
type Context struct {
	// message is nil for a timer, a tool or a run, and caller is set for a tool.
	message *Message
	caller  string
	effects []wireEffect
	// written is this handler's changes to state, and earlier those of the
	// handlers before it in the batch, which the host has yet to commit.
	written, earlier changes
	// unsure reports an optional change to state, which the host may yet skip.
	unsure bool
}

// Do adds any effect.
func (c *Context) Do(e Effect) { c.add(e, false) }

// Try adds an effect that is skipped if the host refuses it. This handler's own
// reads see such a change to state. Other handlers see it only once it has committed.
func (c *Context) Try(e Effect) { c.add(e, true) }

func (c *Context) add(e Effect, optional bool) {
	if c.noteState(e) && optional {
		c.unsure = true
	}
	op, input := e.effect()
	c.effects = append(c.effects, wireEffect{Op: op, Input: input, Optional: optional})
}

// Reply answers the message in hand, directly to its sender. It needs no
// grant. A notice from the host cannot be answered, and Reply then does nothing.
func (c *Context) Reply(content string, options ...Option) error {
	switch {
	case c.message == nil:
		return errors.New("macp: a timer, a tool or a run has no message to reply to; use Send with InReplyTo")
	case content == "":
		return Permanent(errors.New("macp: a reply cannot be empty"))
	case c.message.From.AgentID != HostAgentID:
		in := SendDirectInput{DestinationAgentID: c.message.From.AgentID, Draft: Draft{Content: content, ReplyTo: c.message.MessageID}}
		in.apply(options)
		c.Do(in)
	}
	return nil
}

// Send writes to an agent, and returns the id that an answer will have in
// ReplyTo. It needs the direct grant, unless it is [InReplyTo] that agent.
func (c *Context) Send(agentID, content string, options ...Option) (messageID string) {
	in := SendDirectInput{DestinationAgentID: agentID, Draft: Draft{Content: content, MessageID: NewID()}}
	in.apply(options)
	c.Do(in)
	return in.MessageID
}

// Broadcast writes to a channel that the agent is in, and returns the message's id.
func (c *Context) Broadcast(channelID, content string, options ...Option) (messageID string) {
	in := SendChannelInput{ChannelID: channelID, Draft: Draft{Content: content, MessageID: NewID()}}
	in.apply(options)
	c.Do(in)
	return in.MessageID
}

// Schedule sets a durable timer, or replaces the one of that name. Data goes
// through encoding/json, and may be nil.
func (c *Context) Schedule(name string, after time.Duration, data any) error {
	encoded, err := json.Marshal(data)
	if err == nil {
		c.Do(ScheduleInput{Name: name, AfterMs: max(after, 0).Milliseconds(), Data: encoded})
	}
	return err
}

// Unschedule removes a timer.
func (c *Context) Unschedule(name string) { c.Do(UnscheduleInput{Name: name}) }
