package macp

import (
	"runtime"
	"time"
)

// Ask sends a question at once, and returns the first reply from that agent. A timeout of 0 stands for 30 days.
//
// The wait may take days: the host ends the call meanwhile, and replays the handler when the answer has come.
// The error is [ErrNoAnswer] if the agent fails or the time runs out. Asking anyone but the sender of the
// current message needs the direct grant. Of the options, those for the type, the priority, JSON, the
// conversation and the message to reply to apply.
func (c *Context) Ask(agentID, content string, timeout time.Duration, options ...Option) (Message, error) {
	var draft Draft
	draft.apply(options)
	asked, err := Ask(AskInput{
		AgentID: agentID, Content: content, TimeoutMs: (timeout + time.Millisecond - 1).Milliseconds(),
		ContentType: draft.ContentType, Type: draft.Type, Priority: draft.Priority,
		Conversation: draft.Conversation, ReplyTo: draft.ReplyTo,
	})
	if err != nil {
		return Message{}, err
	}
	// A guest has one thread, which Answer blocks. Other goroutines first get to send their own questions and requests.
	for range 8 {
		runtime.Gosched()
	}
	result, err := Answer(AnswerInput{RequestID: asked.RequestID})
	return result.Answer, err
}

// IdempotencyKey returns a key for a request's Idempotency-Key header, which is the same in every attempt at this turn.
// The same name gives the same key. With an empty name, each call gives the turn's next key.
func (c *Context) IdempotencyKey(name string) (string, error) {
	result, err := IdempotencyKey(IdempotencyKeyInput{Name: name})
	return result.Key, err
}
